package lake

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// projection makes a view look as if its table had never had the hidden columns. A nil one leaves everything as it is.
type projection struct {
	whole *schema.Schema
	// positions and names are those of the columns that are shown.
	positions []int
	names     []string
	keyless   bool
}

// schema takes any version of the table's schema, since a column keeps its position in all.
func (p *projection) schema(s *schema.Schema) *schema.Schema {
	if p == nil {
		return s
	}
	shown := &schema.Schema{}
	for _, i := range p.positions {
		if i < len(s.Columns) {
			shown.Columns = append(shown.Columns, s.Columns[i])
		}
	}
	return shown
}

// history leaves out the versions that differ only in hidden columns.
func (p *projection) history(versions []lakefmt.SchemaVersion) []lakefmt.SchemaVersion {
	if p == nil {
		return versions
	}
	for i := range versions {
		versions[i].Schema = p.schema(versions[i].Schema)
	}
	return slices.CompactFunc(versions, func(a, b lakefmt.SchemaVersion) bool { return a.Schema.Equal(b.Schema) })
}

// status keeps only the codes of the notices, since their words may name a hidden column or quote its values.
func (p *projection) status(s lakefmt.Status) lakefmt.Status {
	if p == nil {
		return s
	}
	for i := range s.Notices {
		s.Notices[i].Subject, s.Notices[i].Message = "", "The details may concern hidden columns: ask with a token that reads the whole table."
	}
	if s.LastAudit != nil {
		s.LastAudit = new(p.audit(*s.LastAudit))
	}
	return s
}

// audit drops the detail, which may name columns.
func (p *projection) audit(record lakefmt.Audit) lakefmt.Audit {
	if p != nil {
		record.Detail = ""
	}
	return record
}

// cutter cuts the hidden columns out of rows, for one goroutine.
type cutter struct {
	*projection
	values []schema.Value
}

// cut reuses dst, and keeps an absent row absent.
func (c *cutter) cut(dst, row schema.Row) (_ schema.Row, err error) {
	if row == nil {
		return nil, nil
	}
	if c.values, err = c.whole.Split(row, c.values); err != nil {
		return nil, fmt.Errorf("%w: %w", lakefmt.ErrCorrupt, err)
	}
	dst = slices.Grow(dst[:0], len(row)+1)
	for _, i := range c.positions {
		dst = dst.AppendValue(c.whole.Columns[i].Type.Kind, c.values[i])
	}
	return dst, nil
}

func (p *projection) changes(changes iter.Seq2[*lakefmt.Change, error]) iter.Seq2[*lakefmt.Change, error] {
	if p == nil {
		return changes
	}
	return stream.Of(func(emit func(*lakefmt.Change) error) error {
		var own lakefmt.Change
		c := cutter{projection: p}
		return stream.Each(changes, func(change *lakefmt.Change) (err error) {
			before, after := own.Before, own.After
			own = *change
			if own.Before, err = c.cut(before, change.Before); err != nil {
				return err
			}
			if own.After, err = c.cut(after, change.After); err != nil {
				return err
			}
			return emit(&own)
		})
	})
}

func (p *projection) records(records iter.Seq2[*lakefmt.Record, error]) iter.Seq2[*lakefmt.Record, error] {
	if p == nil {
		return records
	}
	return stream.Of(func(emit func(*lakefmt.Record) error) error {
		var own lakefmt.Record
		c := cutter{projection: p}
		return stream.Each(records, func(record *lakefmt.Record) (err error) {
			own.Next = record.Next
			if own.Row, err = c.cut(own.Row, record.Row); err != nil {
				return err
			}
			return emit(&own)
		})
	})
}

// rows reads only the columns that are shown.
func (p *projection) rows(ctx context.Context, r read.Reader, q lakefmt.RowQuery) iter.Seq2[*lakefmt.Record, error] {
	if p == nil {
		return r.Rows(ctx, q)
	}
	for _, name := range q.Columns {
		if !slices.Contains(p.names, name) {
			return failed[*lakefmt.Record](lakefmt.Errorf(lakefmt.ErrInvalid, "the table has no column %.100q: see its schema", name))
		}
	}
	if q.Columns == nil {
		q.Columns = p.names
	}
	if p.keyless {
		return p.records(numbered(ctx, r, q))
	}
	return p.records(r.Rows(ctx, q))
}

// numbered gives each place a count within its file group for a key. In a table with no key, the record key
// is a hash of the whole row, against which a cursor's holder could test guesses at a hidden value.
func numbered(ctx context.Context, r read.Reader, q lakefmt.RowQuery) iter.Seq2[*lakefmt.Record, error] {
	from := q.Resume.Group
	passed, _ := binary.Uvarint(q.Resume.Key) // none is zero
	q.Resume.Key = nil
	return stream.Of(func(emit func(*lakefmt.Record) error) error {
		var (
			own   lakefmt.Record
			count uint64
		)
		return stream.Each(r.Rows(ctx, q), func(record *lakefmt.Record) error {
			if record.Next.Group != own.Next.Group {
				count = 0
			}
			count++
			key := binary.AppendUvarint(own.Next.Key[:0], count)
			own = *record
			own.Next.Key = key
			if own.Next.Group == from && count <= passed {
				return nil
			}
			return emit(&own)
		})
	})
}

// fileQuery translates a query's positions, and the bounds that it hears of.
func (p *projection) fileQuery(q lakefmt.FileQuery) (lakefmt.FileQuery, error) {
	if p == nil {
		return q, nil
	}
	q.Columns = slices.Clone(q.Columns)
	for n, i := range q.Columns {
		if i < 0 || i >= len(p.positions) {
			return q, lakefmt.Errorf(lakefmt.ErrInvalid, "there is no column at position %d: the schema has %d", i, len(p.positions))
		}
		q.Columns[n] = p.positions[i]
	}
	q.Withheld = nil
	for i := range p.whole.Columns {
		if !slices.Contains(p.positions, i) {
			q.Withheld = append(q.Withheld, i)
		}
	}
	if keep := q.Keep; keep != nil {
		q.Keep = func(bounds []lakefmt.Bounds) (_ []bool, err error) {
			c, shown := cutter{projection: p}, make([]lakefmt.Bounds, len(bounds))
			for i, b := range bounds {
				if shown[i].Lower, err = c.cut(nil, b.Lower); err != nil {
					return nil, err
				}
				if shown[i].Upper, err = c.cut(nil, b.Upper); err != nil {
					return nil, err
				}
			}
			return keep(shown)
		}
	}
	return q, nil
}

func failed[T any](err error) iter.Seq2[T, error] {
	return stream.Of(func(func(T) error) error { return err })
}
