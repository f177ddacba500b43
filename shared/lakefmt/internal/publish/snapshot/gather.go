package snapshot

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Gather returns the details of some parts as one snapshot would store them, and the length of their frame. Their masks follow that.
func (r Reader) Gather(ctx context.Context, parts []*state.Part) (content []byte, length int64, _ error) {
	details, err := r.Details(ctx, parts)
	if err != nil {
		return nil, 0, err
	}
	var masks []byte
	for i, stored := range details {
		var mask []byte
		if stored.Mask != nil {
			if mask, err = r.Blobs.Read(ctx, stored.Positions); err != nil {
				return nil, 0, err
			}
		}
		details[i] = new(*stored)
		details[i].Positions, masks = blob.Ref{Offset: int64(len(masks)), Length: int64(len(mask))}, append(masks, mask...)
	}
	content, err = frame.AppendJSON(nil, frame.Small, details)
	return append(content, masks...), int64(len(content)), err
}
