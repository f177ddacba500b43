// Package source presents a table's rows and changes as relations that SQL can scan.
package source

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Rows yields rows, each valid until the next. An error is the last item.
type Rows = iter.Seq2[schema.Row, error]

// Source is a relation. It gives the same rows in the same order however often it is scanned.
type Source struct {
	Schema *schema.Schema
	// Size estimates the number of rows.
	Size func() int64
	// Scan may leave null the columns that are not named.
	Scan func(ctx context.Context, columns []string) Rows
}

// Of returns a source of rows that are at hand.
func Of(s *schema.Schema, rows []schema.Row) Source {
	size := func() int64 { return int64(len(rows)) }
	return Source{s, size, func(context.Context, []string) Rows { return Slice(rows) }}
}

// Slice yields the rows of a slice.
func Slice(rows []schema.Row) Rows {
	return func(yield func(schema.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// Table returns the rows that q selects. q is read at each scan, so a planner can still narrow it.
func Table(view *lake.View, q *lakefmt.RowQuery) Source {
	all := view.Status().Rows
	size := func() int64 {
		if q.Keys != nil {
			return int64(len(q.Keys))
		}
		return all
	}
	return Source{view.Schema(), size, func(ctx context.Context, columns []string) Rows {
		projected := *q
		projected.AsOf, projected.Columns = q.AsOf.Bound(), columns
		return rowsOf(view.Rows(ctx, projected))
	}}
}

// Rest returns the rows that files lack.
func Rest(s *schema.Schema, files *lakefmt.Files) Source {
	if files.Rest == nil {
		return Of(s, nil)
	}
	return Source{s, func() int64 { return files.RestRows }, func(ctx context.Context, _ []string) Rows { return rowsOf(files.Rest(ctx)) }}
}

func rowsOf(records iter.Seq2[*lakefmt.Record, error]) Rows {
	return func(yield func(schema.Row, error) bool) {
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(record.Row, nil) {
				return
			}
		}
	}
}

// Changes returns a range of the feed in the delta format, in which an update is two rows: the old and the new.
// withOrigin adds the columns that say where in its source's log each change was.
func Changes(view *lake.View, q lakefmt.ChangeQuery, withOrigin bool) (Source, error) {
	q.Through = q.Through.Bound()
	return delta(view, withOrigin, func(ctx context.Context) iter.Seq2[*lakefmt.Change, error] { return view.Changes(ctx, q) })
}

// Inserts returns the current rows in the delta format, as a new stream would first see them.
func Inserts(view *lake.View) (Source, error) {
	return delta(view, false, func(ctx context.Context) iter.Seq2[*lakefmt.Change, error] {
		return func(yield func(*lakefmt.Change, error) bool) {
			change := lakefmt.Change{Op: lakefmt.Inserted, Instant: view.Instant(), Version: view.Status().Version}
			for row, err := range Table(view, &lakefmt.RowQuery{AsOf: lakefmt.Latest}).Scan(ctx, nil) {
				change.After = row
				if !yield(&change, err) {
					return
				}
				change.Seq++
			}
		}
	})
}

func delta(view *lake.View, withOrigin bool, changes func(context.Context) iter.Seq2[*lakefmt.Change, error]) (Source, error) {
	s, err := DeltaSchema(view.Schema())
	if err == nil && withOrigin {
		s, err = extended(s, originColumns)
	}
	size := func() int64 { return 1 } // unknown, and mostly far below a table's
	return Source{s, size, func(ctx context.Context, _ []string) Rows {
		return func(yield func(schema.Row, error) bool) {
			var rows []schema.Row
			for change, err := range changes(ctx) {
				if err != nil {
					yield(nil, err)
					return
				}
				rows = AppendDelta(rows[:0], change)
				for _, row := range rows {
					if withOrigin {
						row, err = appendOrigin(row, change.Source)
					}
					if !yield(row, err) || err != nil {
						return
					}
				}
			}
		}
	}}, err
}

var deltaColumns = []schema.Column{
	{Name: "_change_type", Type: schema.Type{Kind: schema.String}},
	{Name: "_commit_version", Type: schema.Type{Kind: schema.Int64}},
	{Name: "_commit_timestamp", Type: schema.Type{Kind: schema.Timestamp, Zoned: true}},
	{Name: "_change_seq", Type: schema.Type{Kind: schema.Int64}},
}

// DeltaSchema adds the delta format's columns to a table's.
func DeltaSchema(table *schema.Schema) (*schema.Schema, error) { return extended(table, deltaColumns) }

func extended(table *schema.Schema, columns []schema.Column) (*schema.Schema, error) {
	for _, column := range columns {
		if table.Index(column.Name) >= 0 {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid,
				"changes have a column %s, and so has the table: give the table's another name", column.Name)
		}
	}
	return &schema.Schema{Columns: slices.Concat(table.Columns, columns)}, nil
}

// AppendDelta adds a change's one or two rows of the delta format. They share no bytes with it.
func AppendDelta(rows []schema.Row, c *lakefmt.Change) []schema.Row {
	stamp := func(image schema.Row, changeType string) schema.Row {
		const stampSize = 40
		row := append(make(schema.Row, 0, len(image)+stampSize), image...)
		return row.AppendString(changeType).AppendInt(int64(c.Version)).AppendInt(c.Instant.Time().UnixMicro()).AppendInt(c.Seq)
	}
	switch c.Op {
	case lakefmt.Inserted:
		return append(rows, stamp(c.After, "insert"))
	case lakefmt.Deleted:
		return append(rows, stamp(c.Before, "delete"))
	default:
		return append(rows, stamp(c.Before, "update_preimage"), stamp(c.After, "update_postimage"))
	}
}
