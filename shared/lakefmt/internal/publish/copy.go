package publish

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// worthLooking is the size of rows from which looking for a file costs far less than making it again.
const worthLooking = 1 << 20

// CopiesAbreast takes the memory to copy some of the job's groups at once, and returns how many, up to most.
// One is copied in any case, and others beside it while the account can spare them.
func (j *Job) CopiesAbreast(ctx context.Context, most int) (width int, _ error) {
	share, weight := account.From(ctx), int64(0)
	for _, file := range j.Files {
		g := j.Reader.State.Group(file.Group)
		slice, _ := g.SliceAt(j.Instant)
		weight = max(weight, datafile.StreamWeight(share.Window(), file.Rows, slice.Base.Bytes))
	}
	if err := share.Hold(ctx, weight); err != nil {
		return 0, err
	}
	// The cdc file is written beside them.
	for width = 1; width < min(most, len(j.Files)+1) && share.TryHold(2*weight); {
		width++
	}
	return width, nil
}

// WriteCopy makes sure that a group of a copy-on-write table has the base file of the job's range, and returns its size.
// A large one that an earlier publisher wrote counts, so a range that touches many groups may take several attempts.
func (j *Job) WriteCopy(ctx context.Context, published state.PublishedFile, records []groupfile.Record) (int64, error) {
	g := j.Reader.State.Group(published.Group)
	file := j.Reader.State.BaseFile(g, j.Instant)
	if j.own == nil && g.Bytes >= worthLooking {
		if object, err := j.Reader.Blobs.Stat(ctx, file.Key()); !errors.Is(err, storage.ErrNotFound) {
			return object.Size, blob.ReadFailure(file.Key(), err)
		}
	}
	for i := range records {
		records[i].Instant = j.Instant
	}
	out := stream.NewBuffer(ctx)
	defer out.Close()
	if err := j.files().WriteBase(out, file, published.Rows, j.files().Updated(ctx, g, published.Base, records)); err != nil {
		return 0, err
	}
	return j.CreateSized(ctx, file.Key(), out)
}
