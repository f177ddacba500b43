package query

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const filesKind = "files"

// Files reads a table's file groups with their stored files, oldest group first.
type Files struct {
	plain
	// after is the ID of the last group that was read.
	after string
}

// OpenFiles needs the table's name or a cursor.
func OpenFiles(ctx context.Context, l *lake.Lake, table, cursor string) (*Files, error) {
	f := new(Files)
	return f, f.open(ctx, l, filesKind, table, cursor, &f.after)
}

// Cursor leads on to the groups that have not been read.
func (f *Files) Cursor() string { return encodeCursor(filesKind, f.name, f.view.ID(), f.after) }

// ReadJSON implements [JSONReader].
func (f *Files) ReadJSON(ctx context.Context, page *Page, _ string, emit func([]byte) error) (err error) {
	send := marshalTo[lakefmt.GroupFiles](emit)
	_, f.more, err = fill(page, f.view.GroupFiles(ctx, f.after), func(group lakefmt.GroupFiles) error {
		f.after = group.FileID
		return send(group)
	})
	return err
}

// Location returns what other engines call the folder of a table, which must exist.
func Location(ctx context.Context, l *lake.Lake, name string) (string, error) {
	table, _, err := open(ctx, l, name)
	if err != nil {
		return "", err
	}
	return table.Location(), nil
}
