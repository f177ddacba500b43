package datafile

import (
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// The overlay is the change sets of the commits that are not published. It gives the rows of the open
// range, which has no files, and stands in for the files that a decided publication has yet to write.

// Unpublished returns the changes of a commit that is not published, with all after images.
func (r Reader) Unpublished(ctx context.Context, commit *state.Commit) ([]changeset.Change, error) {
	if commit.Total() == 0 {
		return nil, nil
	}
	payload, err := r.Blobs.Open(ctx, commit.Changes)
	if err != nil {
		return nil, err
	}
	changes, err := changeset.Decode(payload, commit.Total(), nil)
	if err != nil {
		return nil, blob.Damaged(commit.Changes.Object, err)
	}
	p := r.State.PendingAt(commit.Instant)
	if p == nil || p.Staged.Length == 0 {
		return changes, nil
	}
	rows, err := r.Blobs.Open(ctx, p.Staged)
	if err != nil {
		return nil, err
	}
	return changes, blob.Damaged(p.Staged.Object, changeset.Unstage(changes, rows))
}

// commitRecords is what one commit did to each file group. Records are sorted by key.
type commitRecords map[uint64][]groupfile.Record

// overlayOf decodes a commit once for all groups and all readers, as long as the cache has room.
func (r Reader) overlayOf(ctx context.Context, commit *state.Commit) (commitRecords, error) {
	const name, perRecord = "overlay", 96
	if records, ok := r.Blobs.Cached(name, int64(commit.Version)).(commitRecords); ok {
		return records, nil
	}
	changes, err := r.Unpublished(ctx, commit)
	if err != nil {
		return nil, err
	}
	byGroup, size := commitRecords{}, 0
	for id, file := range changeset.Files(changes, nil) {
		for i, record := range file.Records {
			record.Instant = commit.Instant
			file.Records[i] = detach(record)
			size += perRecord + len(record.Key) + len(record.Row)
		}
		slices.SortFunc(file.Records, byKey)
		byGroup[id] = file.Records
	}
	r.Blobs.Keep(name, int64(commit.Version), byGroup, int64(size))
	return byGroup, nil
}

// overlay returns a group's records in the commits from first through last, a list for each commit, newest first.
func (r Reader) overlay(ctx context.Context, group uint64, first, last lakefmt.Instant) ([][]groupfile.Record, error) {
	commits := r.State.CommitsIn(first, last)
	lists := make([][]groupfile.Record, len(commits))
	return lists, stream.Parallel(ctx, len(commits), blob.Requests, func(ctx context.Context, i int) error {
		records, err := r.overlayOf(ctx, commits[len(commits)-1-i])
		lists[i] = records[group]
		return err
	})
}

// Preload caches the open range's change sets that some slices need. Loading those at once would read each many times.
func (r Reader) Preload(ctx context.Context, inputs []state.Slice) error {
	first, last := lakefmt.Latest, lakefmt.Beginning
	for _, slice := range inputs {
		if slice.Open.First != 0 {
			first, last = min(first, slice.Open.First), max(last, slice.Open.Instant)
		}
	}
	if len(inputs) < 2 || first > last {
		return nil
	}
	_, err := r.overlay(ctx, 0, first, last)
	return err
}

// content is a data file's rows: the bytes of a base file, or else lists of records, newest first.
type content struct {
	base    []byte
	records [][]groupfile.Record
}

// read returns a data file's content. One that a pending publication has not written yet comes from what that will write it from.
func (r Reader) read(ctx context.Context, g *state.Group, file state.File) (content, error) {
	c, err := r.readStored(ctx, g, file)
	p := r.State.PendingAt(file.Instant)
	if _, missing := blob.Missing(err); !missing || p == nil {
		return c, err
	}
	if p.Range.Empty() {
		c.base, err = r.Blobs.Open(ctx, p.Staged)
	} else {
		c.records, err = r.overlay(ctx, g.ID, p.Range.First, p.Range.Last)
	}
	if _, missing := blob.Missing(err); missing {
		// The publisher deletes staged rows once it has finished.
		return r.readStored(ctx, g, file)
	}
	return c, err
}

func (r Reader) readStored(ctx context.Context, g *state.Group, file state.File) (c content, err error) {
	if !file.Log {
		c.base, err = r.Bytes(ctx, file)
		if err == nil && len(c.base) == 0 {
			err = blob.Damaged(file.StoredKey(), errors.New("it is empty"))
		}
		return c, err
	}
	records, _, err := r.readLog(ctx, g, file)
	return content{records: [][]groupfile.Record{records}}, err
}
