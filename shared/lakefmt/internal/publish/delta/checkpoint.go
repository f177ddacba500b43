package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

// checkpointEvery bounds the commits that a reader replays.
const checkpointEvery = 10

// logStart returns the number from which a version's log is read: that of the newest checkpoint, or else 1.
func logStart(v *view.Version) int64 { return max(v.Since, v.Number-(v.Number-1)%checkpointEvery) }

func hasCheckpoint(v *view.Version) bool { return v.Number > 1 && v.Number == logStart(v) }

// Java's readers refuse parquet-go's default page version and string encoding.
var checkpointOptions = []parquet.WriterOption{
	parquet.DataPageVersion(1),
	parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain),
	parquet.Compression(&parquet.Snappy),
	parquet.WriteBufferSize(0),
	parquet.PageBufferSize(32 << 10),
	parquet.SkipPageBounds("add", "stats"),
	parquet.SkipPageBounds("metaData", "schemaString"),
}

// writeCheckpoint does nothing for a version that has none. It keeps no record of removed files, which only a vacuum needs.
func writeCheckpoint(ctx context.Context, job *view.Job, all vectors) error {
	if !hasCheckpoint(&job.Version) {
		return nil
	}
	var body bytes.Buffer
	writer := parquet.NewGenericWriter[action](&body, checkpointOptions...)
	if _, err := writer.Write([]action{{Protocol: ourProtocol}, {Metadata: newMetadata(job.TableID, &job.Version)}}); err != nil {
		return err
	}
	for _, g := range job.Groups {
		for _, f := range g.Files() {
			if _, err := writer.Write([]action{{Add: newAdd(&job.Version, f, all[pathOf(f.Key)])}}); err != nil {
				return err
			}
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	_, err := job.Store.Create(ctx, checkpointKey(job.Number), body.Bytes())
	return err
}

func readCheckpoint(ctx context.Context, store view.Reader, number int64) ([]action, error) {
	key := checkpointKey(number)
	body, err := store.Get(ctx, key)
	if err != nil {
		return nil, blob.ReadFailure(key, err)
	}
	actions, err := view.ReadParquet[action](bytes.NewReader(body))
	return actions, blob.Damaged(key, err)
}

// checkpointRows counts the protocol, the metadata and the files.
func checkpointRows(s *view.Snapshot) int {
	rows := 2
	for _, g := range s.Groups {
		rows += len(g.Files())
	}
	return rows
}

func raiseHint(ctx context.Context, store view.Store, number int64, rows int) error {
	hint := fmt.Appendf(nil, `{"version":%d,"size":%d}`, number-1, rows)
	return store.Raise(ctx, hintKey, hint, func(present []byte) bool { return hinted(present) >= number })
}

// RestoreHint implements [view.Format].
func (Format) RestoreHint(ctx context.Context, store view.Store, v *view.Version) error {
	if logStart(v) == 1 || !v.HasHints {
		return nil
	}
	if err := checkHint(ctx, store, v); !errors.Is(err, lakefmt.ErrCorrupt) {
		return err
	}
	actions, err := readCheckpoint(ctx, store, logStart(v))
	if err != nil {
		return err
	}
	return raiseHint(ctx, store, logStart(v), len(actions))
}

// hinted returns the number whose checkpoint a hint names, or 1 if it is damaged.
func hinted(hint []byte) int64 {
	var last struct{ Version, Size int64 }
	if json.Unmarshal(hint, &last) != nil {
		return 1
	}
	return last.Version + 1
}

// checkHint fails unless readers are led to the version's checkpoint, or a later one.
func checkHint(ctx context.Context, store view.Reader, v *view.Version) error {
	if !v.HasHints {
		key := checkpointKey(logStart(v))
		_, err := store.Stat(ctx, key)
		return blob.ReadFailure(key, err)
	}
	hint, err := store.Get(ctx, hintKey)
	if err == nil && hinted(hint) < logStart(v) {
		return blob.Damaged(hintKey, errors.New("it does not name the newest checkpoint"))
	}
	return blob.ReadFailure(hintKey, err)
}
