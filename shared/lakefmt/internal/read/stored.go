package read

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// groupsAtOnce is how many file groups are looked up in the store side by side.
const groupsAtOnce = 17

// GroupFiles streams the live file groups whose ID is above one, with the stored size of each file.
func (r Reader) GroupFiles(ctx context.Context, afterID string) iter.Seq2[lakefmt.GroupFiles, error] {
	groups := slices.DeleteFunc(slices.Collect(r.State.Live()), func(g *state.Group) bool { return r.State.Table.FileID(g.ID) <= afterID })
	return stream.Of(func(emit func(lakefmt.GroupFiles) error) error {
		for some := range slices.Chunk(groups, groupsAtOnce) {
			found := make([]lakefmt.GroupFiles, len(some))
			err := stream.Parallel(ctx, len(some), len(some), func(ctx context.Context, i int) (err error) {
				found[i], err = r.groupFiles(ctx, some[i])
				return err
			})
			if err == nil {
				err = stream.Each(stream.Values(found), emit)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (r Reader) groupFiles(ctx context.Context, g *state.Group) (lakefmt.GroupFiles, error) {
	group := lakefmt.GroupFiles{Partition: g.Partition, FileID: r.State.Table.FileID(g.ID), Rows: g.Rows, Files: []lakefmt.StoredFile{}}
	for _, file := range r.currentFiles(g) {
		size, err := r.storedSize(ctx, file)
		missing := errors.Is(err, lakefmt.ErrCorrupt)
		if err != nil && !missing {
			return group, err
		}
		group.Files = append(group.Files, lakefmt.StoredFile{Path: file.StoredKey(), Log: file.Log, Instant: file.Instant, Bytes: size, Missing: missing})
	}
	return group, nil
}

func (r Reader) currentFiles(g *state.Group) (files []state.File) {
	slice := g.Current()
	if slice.Base.Instant != 0 {
		files = append(files, r.State.BaseFile(g, slice.Base.Instant))
	}
	for _, log := range slice.Logs {
		files = append(files, r.State.LogFile(g, log.Instant))
	}
	return files
}

func (r Reader) storedSize(ctx context.Context, file state.File) (*int64, error) {
	size, err := datafile.Current(r.Table.Blobs, r.State).Size(ctx, file)
	return size, r.Table.Explain(ctx, err)
}

// Damage returns the damage that this replica has met, or else looks for up to so many of the current files, taken at random.
func (r Reader) Damage(ctx context.Context, sample int) error {
	if err := r.Table.KnownDamage(ctx, r.State); err != nil || sample == 0 {
		return err
	}
	var files []state.File
	for g := range r.State.Live() {
		files = append(files, r.currentFiles(g)...)
	}
	order := rand.Perm(len(files))
	return stream.Parallel(ctx, min(sample, len(files)), blob.Requests, func(ctx context.Context, i int) error {
		_, err := r.storedSize(ctx, files[order[i]])
		return err
	})
}
