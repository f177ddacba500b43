//go:build sql

package worker

import "github.com/cdclake/cdclake/shared/lakefmt/schema"

// The parent and the worker take turns, in gob on the worker's standard input and output.
// The parent sends a Request. The worker sends Messages up to one that is Done, and waits for
// a Relation after each that has Bind, and for a Batch after each that has Pull.

// Limits is the first thing that the parent sends.
type Limits struct {
	// Memory is in bytes, and Threads the most that a statement may ask for.
	Memory  int64
	Threads int
	// Folder has the only files that may be read. Up to Spill bytes that outgrow memory go in SpillFolder.
	Folder, SpillFolder string
	Spill               int64
}

// Request is one statement.
type Request struct {
	SQL string
	// Schema asks for the answer as rows, and Values as the driver's values. With neither it is dropped.
	Schema *schema.Schema
	Values bool
	// Threads is how many run it. Zero is one.
	Threads int
}

// Message is what the worker says while it runs a statement.
type Message struct {
	Bind, Pull *Scan
	Rows       []schema.Row
	Values     [][]any
	Done       bool
	// Failure is DuckDB's error. EncodeFailure is the error for a value that does not fit the request's schema.
	Failure, EncodeFailure string
}

// Scan is one pass of the table function lake_rows(Source) over some columns.
type Scan struct {
	ID, Source int
	Columns    []string
}

// Relation describes a source. It has no Schema if there is no such source.
type Relation struct {
	Schema *schema.Schema
	Size   int64
}

// Batch is a scan's next rows. It has none at the end.
type Batch struct {
	Rows   []schema.Row
	Failed bool
}

// BatchBytes is the size at which rows are sent on.
const BatchBytes = 64 << 10
