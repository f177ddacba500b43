package lake

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/iceberg"
)

// IcebergFolder is where a table's Iceberg metadata lies, below its own folder.
const IcebergFolder = iceberg.Folder

// IcebergMetadata returns the absolute name and the JSON of the newest metadata file, as a catalog serves them.
// It fails with ErrNoTable if the table has not been published as Iceberg.
func (t *Table) IcebergMetadata(ctx context.Context) (location string, metadata []byte, _ error) {
	if err := t.checkWhole(ctx, "its Iceberg files"); err != nil {
		return "", nil, err
	}
	head, err := t.publisher.Observe(ctx)
	if err != nil {
		return "", nil, t.table.Explain(ctx, err)
	}
	version := publish.Shown(t.publisher.Views.Observe(ctx, head), lakefmt.Iceberg)
	switch {
	case !head.Views.Series[lakefmt.Iceberg].On():
		return "", nil, lakefmt.Errorf(lakefmt.ErrNoTable, "table %s is not published as Iceberg: add iceberg to its publish.formats", t.Name())
	case version == nil:
		return "", nil, lakefmt.Errorf(lakefmt.ErrNoTable, "table %s is not published as Iceberg yet: wait for its publish.every, or run cdclake publish", t.Name())
	}
	key := iceberg.MetadataKey(version.Number)
	metadata, err = t.table.Blobs.Get(ctx, key)
	if err == nil && !json.Valid(metadata) {
		return "", nil, t.table.Explain(ctx, blob.Damaged(key, errors.New("it is not JSON")))
	}
	return version.Location + "/" + key, metadata, t.table.Explain(ctx, blob.ReadFailure(key, err))
}
