package iceberg

import (
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The status of an entry.
const (
	existing = iota
	added
	deleted
)

// The content of a file, and of the manifests that list it.
const (
	dataContent = iota
	deletesContent
)

// entry is a record of a manifest.
type entry struct {
	Status       int      `avro:"status"`
	SnapshotID   *int64   `avro:"snapshot_id"`
	Sequence     *int64   `avro:"sequence_number"`
	FileSequence *int64   `avro:"file_sequence_number"`
	File         dataFile `avro:"data_file"`
}

type dataFile struct {
	Content    int               `avro:"content"`
	Path       string            `avro:"file_path"`
	Format     string            `avro:"file_format"`
	Partition  struct{}          `avro:"partition"`
	Rows       int64             `avro:"record_count"`
	Size       int64             `avro:"file_size_in_bytes"`
	Values     *[]metric[int64]  `avro:"value_counts"`
	Nulls      *[]metric[int64]  `avro:"null_value_counts"`
	NaNs       *[]metric[int64]  `avro:"nan_value_counts"`
	Lower      *[]metric[[]byte] `avro:"lower_bounds"`
	Upper      *[]metric[[]byte] `avro:"upper_bounds"`
	SortOrder  *int              `avro:"sort_order_id"`
	Referenced *string           `avro:"referenced_data_file"`
}

// metric is one column's item in a map.
type metric[T any] struct {
	Column int32 `avro:"key"`
	Value  T     `avro:"value"`
}

func existingEntry(sequence int64, file dataFile) entry {
	return entry{Status: existing, SnapshotID: &sequence, Sequence: &sequence, FileSequence: &sequence, File: file}
}

// dataEntry gives counts with all bounds, since ClickHouse skips no file without them.
func dataEntry(v *view.Version, f *view.File) entry {
	var values, nulls, nans []metric[int64]
	var lower, upper []metric[[]byte]
	for i, c := range v.Schema.Columns {
		t, id, column := groupfile.StoredType(c.Type), basefile.FieldID(i), f.Column(i)
		if t.Kind == schema.Unknown || t.Kind == schema.List || column.Nulls < 0 {
			continue
		}
		values, nulls = append(values, metric[int64]{id, f.Rows}), append(nulls, metric[int64]{id, column.Nulls})
		if !column.HasPortableBounds(t) {
			continue
		}
		lower, upper = append(lower, metric[[]byte]{id, bound(t, column.Lower)}), append(upper, metric[[]byte]{id, bound(t, column.Upper)})
		if t.Kind == schema.Float32 || t.Kind == schema.Float64 {
			nans = append(nans, metric[int64]{id, 0})
		}
	}
	return existingEntry(f.Sequence, dataFile{
		Content: dataContent, Path: pathOf(v, f.Key), Format: "PARQUET", Rows: f.Rows, Size: f.Size,
		Values: &values, Nulls: &nulls, NaNs: &nans, Lower: &lower, Upper: &upper,
	})
}

// bound is Parquet's form, except that a decimal takes the fewest bytes.
func bound(t schema.Type, b []byte) []byte {
	for t.Kind == schema.Decimal && len(b) > 1 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	return b
}

// deletesEntry names the base file in both ways that readers look for it. Otherwise they open the deletes for every file.
func deletesEntry(v *view.Version, g *view.Group, key string, size int64) entry {
	base := pathOf(v, g.Base.Key)
	bounds := []metric[[]byte]{{filePathID, []byte(base)}}
	return existingEntry(g.Mask.Sequence, dataFile{
		Content: deletesContent, Path: pathOf(v, key), Format: "PARQUET", Rows: g.Mask.Rows, Size: size,
		Lower: &bounds, Upper: &bounds, Referenced: &base,
	})
}

// subject is what tells a live entry from the others of its content: the data file that it is, or that it masks.
func (e *entry) subject() string {
	if e.File.Referenced != nil {
		return *e.File.Referenced
	}
	return e.File.Path
}
