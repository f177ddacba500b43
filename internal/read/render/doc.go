// Package render writes encoded rows and changes as JSON, CSV and terminal text.
//
// [Rows] and [Changes] are plans, compiled once for a schema, that append to
// the caller's buffer and allocate nothing per row. A plan holds scratch space,
// so it serves one goroutine.
package render
