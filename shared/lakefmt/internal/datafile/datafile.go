// Package datafile reads a file group's rows: its base file, its logs, and then the change sets that are not published.
// A file that is missing or fails its checksum is an error, never a shorter answer.
package datafile

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Reader reads one state's files. It is safe for concurrent use.
type Reader struct {
	Blobs *blob.Store
	State *state.State
	// Schema is the position in State.Schemas that rows are converted to. No file that is read may be newer.
	Schema int
}

// Current returns a reader that gives rows in the state's current schema.
func Current(blobs *blob.Store, s *state.State) Reader { return Reader{blobs, s, len(s.Schemas) - 1} }

// locate calls read with the file's key, and again with that in the attic, where a later state may have put it.
func locate(file state.File, read func(key string) error) error {
	err := read(file.StoredKey())
	if errors.Is(err, storage.ErrNotFound) && !file.InAttic {
		err = read(state.Attic + file.Key())
	}
	if errors.Is(err, storage.ErrBadKey) {
		err = storage.ErrNotFound // The store cannot hold a file under such a key.
	}
	return blob.ReadFailure(file.StoredKey(), err)
}

// Bytes returns a whole file, unchecked.
func (r Reader) Bytes(ctx context.Context, file state.File) (data []byte, err error) {
	err = locate(file, func(key string) (err error) {
		data, err = r.Blobs.Get(ctx, key)
		return err
	})
	return data, err
}

// readAt is Bytes for a range, or as much of it as there is.
func (r Reader) readAt(ctx context.Context, file state.File, offset, length int64) (data []byte, err error) {
	err = locate(file, func(key string) (err error) {
		data, err = r.Blobs.GetRange(ctx, key, offset, length)
		return err
	})
	return data, err
}

// Copy writes a file, unchecked, to an empty buffer, and finishes that.
func (r Reader) Copy(ctx context.Context, out *stream.Buffer, file state.File) error {
	object, err := r.Blobs.Stat(ctx, file.StoredKey())
	if err != nil {
		return blob.ReadFailure(file.StoredKey(), err)
	}
	if _, err := r.Blobs.Each(ctx, blob.Ref{Object: file.StoredKey(), Length: object.Size}, out.Adopt); err != nil {
		return err
	}
	return out.Finish(nil)
}

// unwritten returns the publication that has yet to write a file, if that is why reading it failed.
func (r Reader) unwritten(file state.File, err error) *state.Publication {
	if _, missing := blob.Missing(err); !missing {
		return nil
	}
	return r.State.PendingAt(file.Instant)
}

// Layout returns the layout of an instant's data files.
func (r Reader) Layout(instant lakefmt.Instant) *groupfile.Layout {
	const name, perColumn = "layout", 1 << 10
	version := r.State.Schemas[r.State.SchemaIndex(instant)]
	layout, ok := r.Blobs.Cached(name, int64(version.Version)).(*groupfile.Layout)
	if !ok {
		layout = groupfile.NewLayout(r.State.Table.Name, version.Schema)
		r.Blobs.Keep(name, int64(version.Version), layout, int64(perColumn*len(version.Schema.Columns)))
	}
	return layout
}
