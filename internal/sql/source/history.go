package source

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var (
	moment = schema.Type{Kind: schema.Timestamp, Zoned: true}

	validityColumns = []schema.Column{
		{Name: "_valid_from", Type: moment}, {Name: "_valid_to", Type: moment}, {Name: "_is_current", Type: schema.Type{Kind: schema.Bool}},
	}
	boundaryColumns = []schema.Column{
		{Name: "#opens", Type: schema.Type{Kind: schema.Bool}}, {Name: "#place", Type: schema.Type{Kind: schema.Int64}}, {Name: "#time", Type: moment},
	}
)

// HistorySchema adds the columns of a version's validity to a table's.
func HistorySchema(table *schema.Schema) (*schema.Schema, error) {
	for _, column := range validityColumns {
		if slices.ContainsFunc(table.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, column.Name) }) {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "a history has a column %s, and so has the table: read table_changes instead", column.Name)
		}
	}
	return &schema.Schema{Columns: slices.Concat(table.Columns, validityColumns)}, nil
}

// Boundaries returns the moments at which versions of rows began and ended: a change closes its before image, and opens its after image.
// Each row is the image, then "#opens", its "#place" in order from zero, and its "#time".
func Boundaries(table *schema.Schema, changes func(context.Context) iter.Seq2[*lakefmt.Change, error]) Source {
	s := &schema.Schema{Columns: slices.Concat(table.Columns, boundaryColumns)}
	return Source{s, func() int64 { return 1 }, func(ctx context.Context, _ []string) Rows {
		return func(yield func(schema.Row, error) bool) {
			var row schema.Row
			var place int64
			for change, err := range changes(ctx) {
				if err != nil {
					yield(nil, err)
					return
				}
				micros := DatabaseTime(change)
				give := func(image schema.Row, opens bool) bool {
					row = paging.Append(row[:0], image).AppendBool(opens).AppendInt(place).AppendInt(micros)
					place++
					return yield(row, nil)
				}
				if change.Op != lakefmt.Inserted && !give(change.Before, false) || change.Op != lakefmt.Deleted && !give(change.After, true) {
					return
				}
			}
		}
	}}
}

// DatabaseTime is when the source made a change, or failing that when the lake did. Some connectors give a snapshot the time zero.
func DatabaseTime(c *lakefmt.Change) (micros int64) {
	var origin struct {
		Millis json.Number `json:"ts_ms"`
	}
	if c.Source != nil && json.Unmarshal(c.Source, &origin) == nil {
		if millis, err := origin.Millis.Int64(); err == nil && millis > 0 {
			return 1000 * millis
		}
	}
	return c.Instant.Time().UnixMicro()
}
