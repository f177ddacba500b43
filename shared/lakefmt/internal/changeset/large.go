package changeset

import (
	"context"
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// Large reports whether a piece is one change that is too large to be compressed in memory, which takes two more copies of it.
func Large(ctx context.Context, piece []Change) bool {
	const floor = 4 << 20
	return len(piece) == 1 && int64(Size(piece, Images{})) > max(2*account.From(ctx).Window(), floor)
}

// WriteLarge passes on a frame that holds what Append would encode. It copies no image.
func WriteLarge(write func([]byte), c *Change, images Images) {
	head, before, after := appendHead(nil, c, images)
	frame.WritePlain(write, binary.AppendUvarint(head, uint64(len(before))), before, binary.AppendUvarint(nil, uint64(len(after))), after)
}
