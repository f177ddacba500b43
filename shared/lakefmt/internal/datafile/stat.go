package datafile

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Size returns a file's stored size, or nil if its publication has yet to write it.
func (r Reader) Size(ctx context.Context, file state.File) (*int64, error) {
	var size int64
	err := locate(file, func(key string) error {
		object, err := r.Blobs.Stat(ctx, key)
		size = object.Size
		return err
	})
	switch {
	case r.unwritten(file, err) != nil:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &size, nil
}
