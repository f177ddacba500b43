// Package basefile writes and reads Hudi's base files: Parquet, sorted by record key.
// A file carries its own checksums, so damage to any byte that a read uses is an
// ErrCorrupt, never a wrong row.
package basefile

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Writer builds one file in memory, holding at most one row group unencoded.
type Writer struct{}

// NewWriter starts a file. name is what its _hoodie_file_name column holds.
func NewWriter(layout *hudi.Layout, partition, name string) *Writer { panic("unbuilt") }

// Add copies a row of the layout's schema. Keys must rise in byte order.
func (w *Writer) Add(record *hudi.Record) error { panic("unbuilt") }

// Finish returns the file, which may have no rows.
func (w *Writer) Finish() ([]byte, error) { panic("unbuilt") }

// Scan streams a whole file's rows with keys above after, encoded by s, the schema that wrote it.
// Unless columns is nil, those not marked in it come back null. A record is valid until the next.
func Scan(data []byte, s *schema.Schema, after []byte, columns []bool) iter.Seq2[*hudi.Record, error] {
	panic("unbuilt")
}

// Index is a file's footer and page index. It is safe for concurrent use.
type Index struct{}

// ReadIndex reads a file's footer. Errors of the store pass through.
func ReadIndex(ctx context.Context, store storage.Store, key string, s *schema.Schema) (*Index, error) {
	panic("unbuilt")
}

// Footprint is about the memory that the index holds, in bytes.
func (x *Index) Footprint() int64 { panic("unbuilt") }

// Lookup reads only the ranges that hold keys, which are sorted and distinct. It calls found, in order
// and from the caller's goroutine, for each that is in the file. A record is valid during the call.
func (x *Index) Lookup(ctx context.Context, store storage.Store, key string, keys [][]byte, found func(i int, record *hudi.Record)) error {
	panic("unbuilt")
}
