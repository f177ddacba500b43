package read

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mirror"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Files copies to a folder what it lacks of the rows that a query selects.
func (r Reader) Files(ctx context.Context, folder *mirror.Folder, q lakefmt.FileQuery) (*lakefmt.Files, error) {
	s, err := r.newScan(lakefmt.RowQuery{AsOf: q.AsOf, Partitions: q.Partitions})
	if err != nil {
		return nil, err
	}
	query := &mirror.Query{Folder: folder, Table: r.Table.Name, Now: r.Table.Now(), Reader: r.files(), Fields: mirror.Fields(r.State.Schema())}
	s.columns = make([]bool, len(r.State.Schema().Columns))
	for _, i := range q.Columns {
		if i < 0 || i >= len(s.columns) {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "there is no column at position %d: the schema has %d", i, len(s.columns))
		}
		s.columns[i] = true
	}
	query.Columns = slices.Compact(slices.Sorted(slices.Values(q.Columns)))
	query.Withheld = q.Withheld
	c := &copying{scan: s, copies: make([]*mirror.Slice, len(s.groups))}
	if err := c.run(ctx, query, q.Keep); err != nil {
		c.release()
		return nil, err
	}
	return c.result(), nil
}

// copying is a scan whose groups become files. The copy of one that stays rows is nil.
type copying struct {
	*scan
	copies []*mirror.Slice
}

func (c *copying) run(ctx context.Context, query *mirror.Query, keep func([]lakefmt.Bounds) ([]bool, error)) error {
	ctx, leave, err := c.admit(ctx)
	if err != nil {
		return err
	}
	defer leave()
	err = stream.Parallel(ctx, len(c.groups), blob.Requests/2, func(ctx context.Context, i int) (err error) {
		// A slice from which later changes must be undone serves only this moment, so it is not worth a copy.
		if slice, through := c.source(c.groups[i]); through <= c.moment {
			c.copies[i], err = query.Open(ctx, slice)
		}
		return err
	})
	if err == nil && keep != nil {
		err = c.skip(keep)
	}
	if err != nil {
		return err
	}
	return c.fill(ctx)
}

// skip marks the sections that need not be fetched.
func (c *copying) skip(keep func([]lakefmt.Bounds) ([]bool, error)) error {
	var (
		sections []*mirror.Section
		bounds   []lakefmt.Bounds
	)
	for s := range c.copied() {
		for _, section := range s.Sections {
			if s.Has(section) {
				continue
			}
			b, err := s.Bounds(section)
			if err != nil {
				return err
			}
			sections, bounds = append(sections, section), append(bounds, b)
		}
	}
	if sections == nil {
		return nil
	}
	kept, err := keep(bounds)
	for i := 0; err == nil && i < len(sections); i++ {
		sections[i].Skip = !kept[i]
	}
	return err
}

// fill works on one slice in any case, and on others beside it while the account can spare them.
func (c *copying) fill(ctx context.Context) error {
	var (
		lacking  []int
		heaviest int64
	)
	for i, s := range c.copies {
		if s != nil && s.Weight() > 0 {
			lacking, heaviest = append(lacking, i), max(heaviest, s.Weight())
		}
	}
	share, width := account.From(ctx), 1
	if err := share.Hold(ctx, heaviest); err != nil {
		return err
	}
	// There are more than cores, since each also waits for the store.
	for width < min(len(lacking), max(2*runtime.GOMAXPROCS(0), blob.Requests/4)) && share.TryHold(heaviest) {
		width++
	}
	defer share.Drop(int64(width) * heaviest)
	var full atomic.Bool
	return stream.Parallel(ctx, len(lacking), width, func(ctx context.Context, i int) error {
		s := &c.copies[lacking[i]]
		if !full.Load() {
			if err := (*s).Fill(ctx); !errors.Is(err, mirror.ErrNoRoom) {
				return err
			}
		}
		full.Store(true)
		(*s).Release()
		*s = nil
		return nil
	})
}

func (c *copying) copied() iter.Seq[*mirror.Slice] {
	return func(yield func(*mirror.Slice) bool) {
		for _, s := range c.copies {
			if s != nil && !yield(s) {
				return
			}
		}
	}
}

func (c *copying) release() {
	for s := range c.copied() {
		s.Release()
	}
}

func (c *copying) result() *lakefmt.Files {
	files := &lakefmt.Files{Release: c.release}
	var rest []*state.Group
	for i, s := range c.copies {
		if s == nil {
			rest, files.RestRows = append(rest, c.groups[i]), files.RestRows+c.groups[i].Rows
			continue
		}
		for _, f := range s.Files() {
			files.Paths, files.Rows, files.Masked = append(files.Paths, f.Path), files.Rows+f.Rows, files.Masked+f.Masked
		}
	}
	if rest != nil {
		c.groups, files.Rest = rest, c.rows
	}
	return files
}
