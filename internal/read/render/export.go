package render

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Export is the content of a file: rows of one schema.
type Export struct {
	Schema *schema.Schema
	// Columns names those that the file takes, in order. With none it takes all.
	Columns []string
	// Read passes on each row, which is valid only during the call.
	Read func(ctx context.Context, emit func(schema.Row) error) error
}

// changeColumns follow a table's own in the Delta format, and in a file of changes.
var changeColumns = []schema.Column{
	{Name: "_change_type", Type: schema.Type{Kind: schema.String}},
	{Name: "_commit_version", Type: schema.Type{Kind: schema.Int64}},
	{Name: "_commit_timestamp", Type: schema.Type{Kind: schema.Timestamp, Zoned: true}},
	{Name: "_change_seq", Type: schema.Type{Kind: schema.Int64}},
}

func checkChangeColumns(s *schema.Schema) error {
	for _, column := range changeColumns {
		if s.Index(column.Name) >= 0 {
			return lakefmt.Errorf(lakefmt.ErrInvalid,
				"this format adds a column %s, and the table has one of that name: use native or debezium", column.Name)
		}
	}
	return nil
}

// FlatChanges turns changes into encoded rows with the columns of the Delta format.
type FlatChanges struct {
	Schema *schema.Schema
	row    schema.Row
}

// NewFlatChanges plans for the changes of a table with a schema.
func NewFlatChanges(s *schema.Schema) (*FlatChanges, error) {
	return &FlatChanges{Schema: &schema.Schema{Columns: slices.Concat(s.Columns, changeColumns)}}, checkChangeColumns(s)
}

// Emit passes on a change's row, or an update's two.
func (f *FlatChanges) Emit(c *lakefmt.Change, emit func(schema.Row) error) error {
	switch c.Op {
	case lakefmt.Inserted:
		return emit(f.flat(c.After, "insert", c))
	case lakefmt.Deleted:
		return emit(f.flat(c.Before, "delete", c))
	}
	if err := emit(f.flat(c.Before, "update_preimage", c)); err != nil {
		return err
	}
	return emit(f.flat(c.After, "update_postimage", c))
}

func (f *FlatChanges) flat(image schema.Row, changeType string, c *lakefmt.Change) schema.Row {
	const microsPerMilli = 1000
	f.row = paging.Append(f.row[:0], image).AppendString(changeType)
	f.row = f.row.AppendInt(int64(c.Version)).AppendInt(int64(c.Instant) * microsPerMilli).AppendInt(c.Seq)
	return f.row
}
