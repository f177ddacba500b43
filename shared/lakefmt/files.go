package lakefmt

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// FileQuery selects rows for a query engine that scans Parquet files.
type FileQuery struct {
	// AsOf and Partitions are as in a RowQuery.
	AsOf       Instant
	Partitions []string
	// Columns has the positions in the schema of those that the engine reads.
	Columns []int
	// Withheld has the positions of those whose values no file may hold. Of the rest, a file may have more than was asked for.
	Withheld []int
	// Keep, if not nil, says which stretches of base files may hold a row that the engine wants. It hears only
	// of those that would have to be fetched.
	Keep func([]Bounds) ([]bool, error)
}

// Bounds is two rows that enclose some others, column by column. A column that is null in them may have any value.
type Bounds struct{ Lower, Upper schema.Row }

// LiveColumn is the last column of each of the [Files]. It is false in a row that has been changed or deleted since.
const LiveColumn = "live"

// Files is the answer to a [FileQuery]: the live rows of some local Parquet files, and then the Rest.
//
// The column at position i of the schema is named ci in the files, and reading one that the query left out may fail.
// A time of day is a count of microseconds, JSON is a string, and negative infinity is the negation of infinity.
type Files struct {
	Paths []string
	// Positions is set if the view hides columns. The column at position i is then named after Positions[i].
	Positions []int
	// Rows counts all rows in the files, and Masked those that are not live.
	Rows, Masked int64
	// Rest streams the rows that are in none of them, as when the disk is full. It is nil if there are none. RestRows estimates their number.
	Rest     func(context.Context) iter.Seq2[*Record, error]
	RestRows int64
	// Release must be called once. The files stay as they are until then.
	Release func()
}
