package snapshot

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// laterTimes is how many dates and timestamps have statistics beyond the leading columns. Queries filter by them most often.
const laterTimes = 16

// Describe reads the footer of a base file or a patch file that a schema wrote. It returns nil if the file has no rows.
func (r Reader) Describe(ctx context.Context, key string, written int, sequence int64) (*view.File, error) {
	x, err := r.index(ctx, key, written)
	if err != nil {
		return nil, err
	}
	summary, err := x.ReadSummary(ctx, r.Blobs, key)
	return r.describe(key, written, sequence, summary), blob.ReadFailure(key, err)
}

func (r Reader) describe(key string, written int, sequence int64, summary basefile.Summary) *view.File {
	if summary.Rows == 0 {
		return nil
	}
	file := &view.File{Key: key, Sequence: sequence, Size: summary.Size, Rows: summary.Rows, Chosen: map[int]view.Column{}}
	times := 0
	for i, c := range r.State.Schemas[written].Schema.Columns {
		isTime := c.Type.Kind == schema.Date || c.Type.Kind == schema.Timestamp
		switch column := view.Column(summary.Columns[i]); {
		case i < view.LeadingColumns:
			file.Columns = append(file.Columns, column)
		case arranges(r.State.Config, c.Name):
			file.Chosen[i] = column
		case isTime && times < laterTimes:
			file.Chosen[i] = column
			times++
		}
	}
	return file
}

// arranges reports whether a column decides which file a row is in, so that its bounds let readers skip files.
func arranges(config *lakefmt.Config, name string) bool {
	partitions := func(f lakefmt.PartitionField) bool { return f.Name == name || f.Source == name }
	return slices.Contains(config.Key, name) || slices.Contains(config.ClusterBy, name) || slices.ContainsFunc(config.Partition, partitions)
}
