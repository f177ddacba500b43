package blob

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Download reads a listed object piece by piece, and returns its CRC-32C. If into is not nil, it is filled and finished.
// An object that has gone, or is now shorter, gives storage.ErrNotFound.
func Download(ctx context.Context, store storage.Store, object storage.Object, into *stream.Buffer) (sum uint32, _ error) {
	share := account.From(ctx)
	piece := min(object.Size, max(min(share.Window()/8, 4<<20), 64<<10))
	share.Count(piece)
	defer share.Drop(piece)
	for offset := int64(0); offset < object.Size; offset += piece {
		length := min(piece, object.Size-offset)
		part, err := store.GetRange(ctx, object.Key, offset, length)
		if err == nil && int64(len(part)) != length {
			err = storage.ErrNotFound
		}
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", object.Key, err)
		}
		sum = frame.Checksum(sum, part)
		if into != nil {
			into.Adopt(part)
		}
	}
	if into == nil {
		return sum, nil
	}
	return sum, into.Finish(nil)
}

// Matches reports whether an object exists with that size and CRC-32C.
func Matches(ctx context.Context, store storage.Store, key string, size int64, sum uint32) (bool, error) {
	var stored uint32
	object, err := store.Stat(ctx, key)
	if err == nil && object.Size == size {
		stored, err = Download(ctx, store, storage.Object{Key: key, Size: size}, nil)
	}
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return err == nil && object.Size == size && stored == sum, err
}

// CarriedKey names the upload that takes the place of an entry's object when a table moves. Each use of the entry has a number.
func CarriedKey(entry lakefmt.Version, use uint64) string { return uploadKey(entry, use) }
