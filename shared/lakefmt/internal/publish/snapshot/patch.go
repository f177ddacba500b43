package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

type records = iter.Seq2[*groupfile.Record, error]

// build writes a change's patch file, and works out its mask.
func (r Reader) build(ctx context.Context, c *change) (err error) {
	s := r.State
	c.has = &Details{Group: c.part.Group}
	written := s.SchemaIndex(c.part.Base)
	files := datafile.Reader{Blobs: r.Blobs, State: s, Schema: c.part.Schema}
	switch {
	case c.old != nil:
		c.has.Base = c.had.Base
	case s.SameTypes(written, c.part.Schema):
		if c.has.Base, err = r.Describe(ctx, s.BaseFile(c.slice.Group, c.part.Base).Key(), written, c.part.From); err != nil {
			return err
		}
	default:
		// The base file has older types, so all rows go in the patch. That is as much
		// work as a compaction, so a file that an interrupted attempt has left is used.
		c.has.Patch, err = r.Describe(ctx, s.Table.PatchKey(&c.part), c.part.Schema, c.part.From)
		if _, missing := blob.Missing(err); missing {
			c.has.Patch, err = r.writePatch(ctx, c, files.Scan(ctx, c.slice))
		}
		return err
	}
	if len(c.slice.Logs) == 0 {
		return nil
	}
	m := &masker{Reader: r, change: c}
	patch, newer := r.Patch(ctx, c.old, c.had, c.part.Schema), files.Newer(ctx, c.slice.Group, c.newLogs())
	// A key that the old patch has is masked already.
	rows := datafile.Overlaid(patch, newer, func(key []byte) error { return m.add(ctx, key) })
	if c.has.Patch, err = r.writePatch(ctx, c, rows); err != nil {
		return err
	}
	return m.finish(ctx)
}

// writePatch returns nil if there are no rows.
func (r Reader) writePatch(ctx context.Context, c *change, rows records) (*view.File, error) {
	key, version := r.State.Table.PatchKey(&c.part), r.State.Schemas[c.part.Schema]
	body := stream.NewBuffer(ctx)
	defer body.Close()
	w := basefile.NewWriter(body, datafile.Current(r.Blobs, r.State).Layout(version.Instant), c.slice.Group.Partition, path.Base(key))
	if err := stream.Each(rows, w.Add); err != nil {
		return nil, err
	}
	if err := w.Finish(); err != nil {
		return nil, err
	}
	summary, err := w.Summary()
	if err != nil || summary.Rows == 0 {
		return nil, err
	}
	timed, cancel := r.Blobs.WithLease(ctx)
	defer cancel()
	switch err := r.Blobs.CreateFrom(timed, key, body); {
	case errors.Is(err, storage.ErrExists):
		// Another publisher has written the same rows, perhaps in other bytes.
		return r.Describe(ctx, key, c.part.Schema, c.part.From)
	case err != nil:
		return nil, fmt.Errorf("write %s: %w", key, err)
	}
	if body.Size() <= smallPatch {
		data := make([]byte, body.Size())
		if _, err := body.ReadAt(data, 0); err != nil {
			return nil, err
		}
		r.Blobs.Remember(key, data)
	}
	return r.describe(key, c.part.Schema, c.part.From, summary), nil
}

// masker finds the positions of keys in a change's base file.
type masker struct {
	Reader
	*change
	keys      [][]byte
	keyBytes  int
	positions []int64
}

// add takes keys in byte order.
func (m *masker) add(ctx context.Context, key []byte) error {
	const batchBytes, perKey = 1 << 20, 48
	if m.has.Base == nil {
		return nil
	}
	m.keys, m.keyBytes = append(m.keys, bytes.Clone(key)), m.keyBytes+perKey+len(key)
	if m.keyBytes < batchBytes {
		return nil
	}
	return m.flush(ctx)
}

func (m *masker) flush(ctx context.Context) error {
	if len(m.keys) == 0 {
		return nil
	}
	key := m.has.Base.Key
	x, err := m.index(ctx, key, m.State.SchemaIndex(m.part.Base))
	if err != nil {
		return err
	}
	found, err := x.Positions(ctx, m.Blobs, key, m.keys)
	m.positions, m.keys, m.keyBytes = append(m.positions, found...), m.keys[:0], 0
	return blob.ReadFailure(key, err)
}

// finish joins the positions with the old mask's. A mask that has not grown keeps its identity, so that no format writes it again.
func (m *masker) finish(ctx context.Context) error {
	if err := m.flush(ctx); err != nil {
		return err
	}
	old, err := m.Positions(ctx, m.had)
	if err != nil {
		return err
	}
	all := slices.Concat(m.positions, old)
	slices.Sort(all)
	switch all = slices.Compact(all); len(all) {
	case 0:
		return nil
	case len(old):
		m.has.Mask = m.had.Mask
	default:
		m.has.Mask = &view.Mask{Group: m.part.Group, Sequence: m.part.From, Rows: int64(len(all))}
	}
	m.mask = encodePositions(all)
	return nil
}
