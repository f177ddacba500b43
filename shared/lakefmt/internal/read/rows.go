package read

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// scan is one row query. It walks the file groups that were alive at its moment by ID,
// and each by key. No table service changes that order for a moment that has passed.
type scan struct {
	Reader
	lakefmt.RowQuery
	moment lakefmt.Instant
	groups []*state.Group
	// keys and columns are nil if all are wanted.
	keys    map[string]bool
	columns []bool
	// selects, if set, tests each row.
	selects func(schema.Row) (bool, error)
}

// Rows streams the rows that a query selects.
func (r Reader) Rows(ctx context.Context, q lakefmt.RowQuery) iter.Seq2[*lakefmt.Record, error] {
	return stream.Of(func(emit func(*lakefmt.Record) error) error {
		s, err := r.newScan(q)
		if err != nil {
			return err
		}
		return stream.Each(s.rows(ctx), emit)
	})
}

func (s *scan) rows(ctx context.Context) iter.Seq2[*lakefmt.Record, error] {
	return stream.Of(func(emit func(*lakefmt.Record) error) error {
		ctx, leave, err := s.admit(ctx)
		if err != nil {
			return err
		}
		defer leave()
		var out lakefmt.Record
		deliver := func(g *state.Group, record *groupfile.Record) error {
			if s.keys != nil && !s.keys[string(record.Key)] {
				return nil
			}
			if s.selects != nil {
				if selected, err := s.selects(record.Row); !selected {
					return err
				}
			}
			out = lakefmt.Record{Row: record.Row, Next: lakefmt.RowPlace{Moment: s.moment, Group: g.ID, Key: record.Key}}
			return emit(&out)
		}
		if s.keys != nil && !s.ReadOptimized {
			if done, err := s.lookUp(ctx, deliver); done || err != nil {
				return err
			}
		}
		return s.walk(ctx, deliver)
	})
}

// Partitions lists the selectors of the partitions that a scan as of an instant would read.
func (r Reader) Partitions(asOf lakefmt.Instant) ([]string, error) {
	s, err := r.newScan(lakefmt.RowQuery{AsOf: asOf})
	if err != nil || len(r.State.Config.Partition) == 0 || s.moment < r.State.Repartitioned() {
		return nil, err
	}
	var selectors []string
	for _, g := range s.groups {
		selectors = append(selectors, keys.Selector(r.State.Config, g.Partition))
	}
	slices.Sort(selectors)
	return slices.Compact(selectors), nil
}

func (r Reader) newScan(q lakefmt.RowQuery) (_ *scan, err error) {
	st, s := r.State, &scan{Reader: r, RowQuery: q}
	s.moment = max(q.AsOf, st.Bounds.Layout)
	if q.AsOf >= st.LastWrite {
		s.moment = st.Instant
	}
	s.moment = cmp.Or(q.Resume.Moment, s.moment)
	if q.AsOf < st.Bounds.Snapshots || s.moment < st.Bounds.Layout {
		return nil, &lakefmt.CleanedError{Asked: min(q.AsOf, s.moment), Earliest: st.Bounds.Snapshots, Setting: "retain.snapshots"}
	}
	if forgotten := st.Forgotten(); s.moment < forgotten {
		return nil, &lakefmt.CleanedError{Asked: s.moment, Earliest: forgotten, Setting: "retain.snapshots"}
	}
	selected, err := s.selectPartitions()
	if err == nil {
		err = s.checkKeysApply()
	}
	if err != nil {
		return nil, err
	}
	for _, g := range st.Groups {
		if g.AliveAt(s.moment) && g.ID >= q.Resume.Group && selected(g.Partition) && !s.isEmpty(g) {
			s.groups = append(s.groups, g)
		}
	}
	if err := s.selectKeys(); err != nil {
		return nil, err
	}
	return s, s.selectColumns()
}

// isEmpty spares reading a base file whose rows are all deleted.
func (s *scan) isEmpty(g *state.Group) bool {
	return g.Rows == 0 && g.Written <= s.moment && !s.ReadOptimized
}

func (s *scan) selectKeys() error {
	if s.Keys == nil {
		return nil
	}
	s.keys = map[string]bool{}
	for _, texts := range s.Keys {
		key, err := keys.Parse(s.State.Config, texts)
		if err != nil {
			return err
		}
		s.keys[string(key)] = true
	}
	return nil
}

func (s *scan) selectColumns() error {
	if s.Columns == nil {
		return nil
	}
	current := s.State.Schema()
	s.columns = make([]bool, len(current.Columns))
	for _, name := range s.Columns {
		i := current.Index(name)
		if i < 0 {
			return lakefmt.Errorf(lakefmt.ErrInvalid, "columns: the table has no column %q; its schema lists those that it has", name)
		}
		s.columns[i] = true
	}
	// Older files lack what a rebuild has derived from other columns.
	if s.moment < s.State.Repartitioned() {
		s.columns = nil
	}
	return nil
}

// after is the key that a group's scan resumes after.
func (s *scan) after(g *state.Group) []byte {
	if g.ID == s.Resume.Group {
		return s.Resume.Key
	}
	return nil
}

// source returns what to read for a group. If that has changes after the moment, through is the last, and
// they must be undone: the slice of the moment is cleaned, or the moment lies inside a published range.
func (s *scan) source(g *state.Group) (slice state.Slice, through lakefmt.Instant) {
	if s.ReadOptimized {
		for _, base := range slices.Backward(g.Bases) {
			if base.Done <= s.moment {
				return state.Slice{Group: g, Base: base}, s.moment
			}
		}
	}
	return g.Covering(s.moment)
}

const firstAppetite = 256 << 10

func (s *scan) walk(ctx context.Context, deliver func(*state.Group, *groupfile.Record) error) error {
	undo, err := s.newUndo(ctx)
	if err != nil {
		return err
	}
	defer undo.close()
	// A consumer is taken to want about as much again as it has had.
	type source struct {
		state.Slice
		appetite int64
	}
	sources, had := make([]source, len(s.groups)), int64(firstAppetite)
	for i, g := range s.groups {
		slice, _ := s.source(g)
		sources[i], had = source{slice, had}, had+slice.Bytes()
	}
	opened := stream.Ahead(ctx, stream.Values(sources), func(in source) int64 { return datafile.Weight(ctx, in.Slice, in.appetite) },
		func(ctx context.Context, in source) (*datafile.Slice, error) {
			return s.files().Load(ctx, in.Slice, in.appetite)
		})
	return stream.Each(opened, func(slice *datafile.Slice) error {
		g := slice.Group
		rows := slice.Rows(ctx, s.after(g), s.columns)
		if _, through := s.source(g); through > s.moment {
			rows = undo.apply(g, rows)
		}
		return stream.Each(rows, func(record *groupfile.Record) error {
			if bytes.Compare(record.Key, s.after(g)) <= 0 {
				return nil
			}
			return deliver(g, record)
		})
	})
}
