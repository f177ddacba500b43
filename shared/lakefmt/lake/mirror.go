package lake

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mirror"
)

// A Mirror keeps local Parquet copies of the columns that were read last, from any tables. It is safe for concurrent use.
type Mirror struct{ folder *mirror.Folder }

// NewMirror keeps up to so many bytes in a folder, which the caller makes and removes.
func NewMirror(folder string, bytes int64) *Mirror { return &Mirror{mirror.NewFolder(folder, bytes)} }

// Files gives rows as files in a mirror. It fetches only the columns that the mirror lacks, and checks all that it fetches.
func (v *View) Files(ctx context.Context, m *Mirror, q lakefmt.FileQuery) (*lakefmt.Files, error) {
	if q.AsOf == lakefmt.Beginning.Bound() {
		q.AsOf = lakefmt.Beginning
	}
	q, err := v.shown.fileQuery(q)
	if err != nil {
		return nil, err
	}
	files, err := v.reader.Files(ctx, m.folder, q)
	if err != nil {
		return nil, v.reader.Table.Explain(ctx, err)
	}
	if v.shown != nil {
		files.Positions = slices.Clone(v.shown.positions)
	}
	if rest := files.Rest; rest != nil {
		files.Rest = func(ctx context.Context) iter.Seq2[*lakefmt.Record, error] {
			return explained(ctx, v, copiedRecords(v.shown.records(rest(ctx))))
		}
	}
	return files, nil
}
