//go:build sql

package matview

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"math"

	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// projection turns a table's rows into those of a stage's source: an identity, a weight, and some columns.
type projection struct {
	table, schema *schema.Schema
	positions     []int
	names         []string
	values        []schema.Value
}

func newProjection(view *lake.View, columns []dataflow.Column) (*projection, error) {
	p := &projection{table: view.Schema(), schema: identities.Clone(), names: []string{}}
	p.schema.Columns = append(p.schema.Columns, schema.Column{Name: "#w", Type: schema.Type{Kind: schema.Int32}})
	for i, column := range columns {
		at := p.table.Index(column.Name)
		if at < 0 {
			return nil, errRefill
		}
		p.positions, p.names = append(p.positions, at), append(p.names, column.Name)
		p.schema.Columns = append(p.schema.Columns, schema.Column{Name: dataflow.StoredName(i), Type: p.table.Columns[at].Type})
	}
	return p, nil
}

func (p *projection) append(dst schema.Row, id string, weight int64, row schema.Row) (_ schema.Row, err error) {
	dst = dst.AppendString(id).AppendInt(weight)
	if len(p.positions) == 0 {
		return dst, nil
	}
	if p.values, err = p.table.Split(row, p.values); err != nil {
		return nil, err
	}
	for _, at := range p.positions {
		dst = dst.AppendValue(p.table.Columns[at].Type.Kind, p.values[at])
	}
	return dst, nil
}

// records gives rows with their record keys as identities.
func (p *projection) records(records iter.Seq2[*lakefmt.Record, error]) source.Rows {
	return func(yield func(schema.Row, error) bool) {
		var row schema.Row
		for record, err := range records {
			if err == nil {
				row, err = p.append(row[:0], string(record.Next.Key), 1, record.Row)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

// budget ends a page.
type budget struct {
	Limits
	changes, bytes, held int64
}

func (b *budget) full() bool { return b.changes >= b.Changes || b.bytes >= b.Bytes }

func (b *budget) add(ctx context.Context, size int) error {
	const perChange, holdEvery = 64, 256 << 10
	b.changes, b.bytes = b.changes+1, b.bytes+int64(size)+perChange
	more := b.bytes - b.held
	if more < holdEvery {
		return nil
	}
	b.held = b.bytes
	return account.From(ctx).Hold(ctx, more)
}

// readPage reads the next changes of a stage's sources, and returns them with the places after them.
// If their result is partly committed, it reads just those that were read before.
func (s *step) readPage(ctx context.Context, stage *dataflow.Stage, from mark) (changes []source.Source, after map[string]place, _ error) {
	b := &budget{Limits: s.limits()}
	if from.Page != nil {
		b.Limits = Limits{Changes: from.Page.Changes, Bytes: math.MaxInt64}
	}
	after = maps.Clone(from.Sources)
	for _, src := range stage.Sources {
		table := s.tableOf(src)
		p, err := newProjection(s.tables[table], src.Columns)
		if err != nil {
			return nil, nil, err
		}
		n := &netter{projection: p, arranged: src.Arranged, known: map[string]int{}}
		before, add := b.changes, func(c *lakefmt.Change) error {
			size, err := n.add(c, after[table].Rows == nil)
			if err != nil {
				return err
			}
			return b.add(ctx, size)
		}
		if after[table], err = s.follow(ctx, table, after[table], b, reading{p.names, src.Arranged, s.Net}, add); err != nil {
			return nil, nil, err
		}
		if _, isInput := s.Goal[table]; isInput && from.Page == nil {
			s.fromInputs += b.changes - before
		}
		changes, s.read = append(changes, source.Of(p.schema, n.rows())), b.changes
	}
	return changes, after, nil
}

// reading says how to follow a table.
type reading struct {
	// columns are those that are read, or nil for all. byKey has the rows of an arrangement come group by group.
	columns []string
	byKey   bool
	net     bool
}

// follow passes on a table's rows, as inserts, or else its changes, until the round's target or a full page. It returns the place after them.
func (s *step) follow(ctx context.Context, table string, at place, b *budget, how reading, add func(*lakefmt.Change) error) (place, error) {
	view, target := s.tables[table], s.targets[table]
	switch {
	case at.reached(target) || b.full():
		return at, nil
	case at.Rows != nil:
		return followRows(ctx, view, at, b, how, add)
	case at.Net != 0:
		target = at.Net
	case how.net && at.Inside == feedPlace{}:
		at.Net = target
	}
	q := lakefmt.ChangeQuery{After: at.After, Through: target, Resume: lakefmt.FeedPlace(at.Inside), Net: at.Net != 0, NoCopy: true}
	for change, err := range view.Changes(ctx, q) {
		if err == nil && b.full() {
			at.Inside = feedPlace{Instant: change.Instant, Seq: change.Seq}
			return at, nil
		} else if err == nil {
			err = add(change)
		}
		if err != nil {
			return at, err
		}
	}
	return place{After: target}, nil
}

// followRows sets the Moment of the place that it starts from, so that the same rows can be read again whatever the compactor does.
func followRows(ctx context.Context, view *lake.View, at place, b *budget, how reading, add func(*lakefmt.Change) error) (place, error) {
	records := view.Rows(ctx, lakefmt.RowQuery{AsOf: at.After.Bound(), Resume: lakefmt.RowPlace(*at.Rows), Columns: how.columns, NoCopy: true})
	// An arrangement stays as it is until the stages after it are filled.
	if how.byKey {
		records = view.ByPrefix(ctx, lakefmt.PrefixQuery{Prefixes: []string{""}, Length: 2 * dataflow.TokenLength, After: string(at.Rows.Key)})
	}
	next := *at.Rows
	next.Key = bytes.Clone(next.Key)
	for record, err := range records {
		if err == nil && b.full() {
			return place{After: at.After, Rows: &next}, nil
		} else if err == nil {
			at.Rows.Moment = record.Next.Moment
			next.Moment, next.Group, next.Key = record.Next.Moment, record.Next.Group, append(next.Key[:0], record.Next.Key...)
			err = add(&lakefmt.Change{Op: lakefmt.Inserted, Key: record.Next.Key, After: record.Row})
		}
		if err != nil {
			return at, err
		}
	}
	return place{After: at.After}, nil
}

// netter keeps each key's first and last image in a page.
type netter struct {
	*projection
	arranged bool
	images   [][2]schema.Row
	known    map[string]int
	scratch  schema.Row
}

// add returns the bytes that it keeps. mayRepeat says whether a key can come twice.
func (n *netter) add(c *lakefmt.Change, mayRepeat bool) (size int, err error) {
	id := dataflow.Token(c.Key)
	if n.arranged {
		id = string(c.Key)
	}
	var images [2]schema.Row
	for i, image := range []schema.Row{c.Before, c.After} {
		if i == 0 && c.Op == lakefmt.Inserted || i == 1 && c.Op == lakefmt.Deleted {
			continue
		}
		if n.scratch, err = n.append(n.scratch[:0], id, int64(2*i-1), image); err != nil {
			return 0, err
		}
		images[i], size = paging.Clone(n.scratch), size+len(n.scratch)
	}
	if at, repeated := n.known[id]; repeated {
		n.images[at][1] = images[1]
		return size, nil
	}
	if mayRepeat {
		n.known[id] = len(n.images)
	}
	n.images = append(n.images, images)
	return size, nil
}

// rows leaves out the keys that end as they began in all columns that are read.
func (n *netter) rows() (rows []schema.Row) {
	for _, images := range n.images {
		if images[0] != nil && images[1] != nil && bytes.Equal(n.columnsOf(images[0]), n.columnsOf(images[1])) {
			continue
		}
		for _, image := range images {
			if image != nil {
				rows = append(rows, image)
			}
		}
	}
	return rows
}

func (p *projection) columnsOf(row schema.Row) schema.Row {
	for i := range 2 {
		_, row, _ = p.schema.Columns[i].Type.Cut(row)
	}
	return row
}
