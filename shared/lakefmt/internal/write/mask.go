package write

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
)

// addOwnMasks adds the process's masks to a commit's settings, which are those of its first request.
// So they also hold for writers that bring none, such as SQL.
func (a *attempt) addOwnMasks(requests []resolve.Request) {
	first := &requests[0]
	config := cmp.Or(first.Config, a.head.Config)
	if config == nil || !slices.ContainsFunc(requests, resolve.Request.HasRecords) {
		return
	}
	if masks := config.Mask.Tightened(a.table.WantedMasks(config)); !maps.Equal(masks, config.Mask) {
		first.Batch = new(*first.Batch)
		first.Config = new(*config)
		first.Config.Mask = masks
	}
}

// discardUnmasked deletes the uploads of a draft that has lost its race to a change of masks. They hold
// values that are masked by now, so they are not left to the cleaner.
func (a *attempt) discardUnmasked(ctx context.Context, d *resolve.Draft, uploads []*part) {
	if now, was := a.head.Config, d.Basis.Config; now == nil || was != nil && maps.Equal(now.Mask, was.Mask) || len(now.Mask) == 0 {
		return
	}
	ctx, cancel := a.table.Blobs.WithLease(context.WithoutCancel(ctx))
	defer cancel()
	for _, p := range uploads {
		a.table.Warn(ctx, "an unused upload may hold values that are now masked, and stays until the cleaner removes it", a.table.Blobs.Delete(ctx, p.ref.Object))
	}
}
