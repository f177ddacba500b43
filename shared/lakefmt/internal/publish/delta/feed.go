package delta

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const changeTypeField = "_change_type"

// Both sizes count encoded rows. One file is in memory at a time, compressed. Its size must not
// depend on the replica, since publishers who race take over each other's files by their numbers.
const (
	pageBytes     = 1 << 20
	feedFileBytes = 8 << 20
)

// writesFeed is false for a table's first version and for one with a new key, whose files readers take for inserts and deletes.
func (c *commit) writesFeed() bool { return hasFeed(&c.Version) && c.Previous != nil && !c.Rekeyed }

// writeFeed stores each key's net change. Delta gives the changes of a version no order, so a key can have only one.
func (c *commit) writeFeed(ctx context.Context) error {
	if !c.writesFeed() || !c.RowsChanged() {
		return nil
	}
	w := &feedWriter{commit: c, share: account.From(ctx)}
	defer w.release()
	for change, err := range c.Source.Changes(ctx, true) {
		if err != nil {
			return err
		}
		before, after := "delete", "insert"
		if change.Op == lakefmt.Updated {
			before, after = "update_preimage", "update_postimage"
		}
		if change.Op != lakefmt.Inserted {
			err = w.add(ctx, before, change.Before)
		}
		if change.Op != lakefmt.Deleted && err == nil {
			err = w.add(ctx, after, change.After)
		}
		if err != nil {
			return err
		}
	}
	return w.flush(ctx)
}

type feedWriter struct {
	*commit
	// encoder is nil between files.
	encoder *columnar.Encoder
	values  []schema.Value
	// held is what the file under way has taken of the share.
	share *account.Share
	held  int64
}

func (w *feedWriter) add(ctx context.Context, changeType string, row schema.Row) (err error) {
	if w.encoder == nil {
		w.encoder = columnar.NewEncoder(feedFields(w.Schema))
	}
	if w.values, err = w.Schema.Split(row, w.values); err != nil {
		return err
	}
	column := 0
	for i, c := range w.Schema.Columns {
		if c.Type.Kind != schema.Unknown {
			w.encoder.Column(column).Add(w.values[i])
			column++
		}
	}
	w.encoder.Column(column).AddText([]byte(changeType))
	w.encoder.EndRow(len(row) + len(changeType))
	if w.encoder.GroupBytes() >= feedFileBytes {
		return w.flush(ctx)
	}
	if w.encoder.PageBytes() < pageBytes {
		return nil
	}
	// A page is in the encoder, and once more in the file that is put together.
	size := 2 * int64(w.encoder.PageBytes())
	if err := w.share.Hold(ctx, size); err != nil {
		return err
	}
	w.held += size
	w.encoder.EndPage()
	return nil
}

func (w *feedWriter) release() {
	if w.encoder != nil {
		w.encoder.Release()
	}
	w.share.Drop(w.held)
	w.encoder, w.held = nil, 0
}

func feedFields(s *schema.Schema) (fields []columnar.Field) {
	for _, c := range s.Columns {
		if c.Type.Kind != schema.Unknown {
			fields = append(fields, columnar.Field{Name: c.Field, Type: groupfile.StoredType(c.Type)})
		}
	}
	return append(fields, columnar.Field{Name: changeTypeField, Type: schema.Type{Kind: schema.String}})
}

func (w *feedWriter) flush(ctx context.Context) error {
	if w.encoder == nil {
		return nil
	}
	defer w.release()
	body, err := w.encoder.AppendFooter(w.encoder.AppendRowGroup([]byte(columnar.Magic), nil), int64(len(columnar.Magic)), "schema")
	if err != nil {
		return err
	}
	key := feedKey(w.Job, len(w.changeFiles))
	size, _, err := view.CreateSized(ctx, w.Store, key, body)
	w.changeFiles = append(w.changeFiles, &changeFile{Path: pathOf(key), Size: size})
	return err
}
