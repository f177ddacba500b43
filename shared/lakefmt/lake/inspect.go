package lake

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Location returns what other engines call the table's folder: an s3:// address or an absolute path.
func (t *Table) Location() string { return storage.Location(t.table.Blobs.Store) }

// GroupFiles streams the file groups whose FileID is above one, in that order. It makes a request for each file.
func (v *View) GroupFiles(ctx context.Context, afterID string) iter.Seq2[lakefmt.GroupFiles, error] {
	return v.reader.GroupFiles(ctx, afterID)
}

// NewestDeadLetters streams the records that are set aside, newest first.
func (v *View) NewestDeadLetters(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] {
	if v.shown != nil {
		return failed[lakefmt.DeadLetter](errPartial(v.reader.Table.Name, "its dead letters"))
	}
	return explained(ctx, v, v.reader.NewestDeadLetters(ctx))
}

// Damage fails with ErrCorrupt if this replica has met damage that is not mended yet, or if the store
// lacks one of a sample of the table's data files. Only Verify finds all damage.
func (v *View) Damage(ctx context.Context, sample int) error { return v.reader.Damage(ctx, sample) }
