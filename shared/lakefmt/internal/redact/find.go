package redact

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Finder tells whether the objects of a state hold anything that a rule would change.
type Finder struct {
	*Rule
	Blobs *blob.Store
	State *state.State
}

var errFound = errors.New("found")

// anyOf reports whether a test holds for some item, and reads no further.
func anyOf[T any](items iter.Seq2[T, error], test func(T) (bool, error)) (bool, error) {
	err := stream.Each(items, func(item T) error {
		found, err := test(item)
		if found {
			return errFound
		}
		return err
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

func (f Finder) inRecords(records iter.Seq2[*groupfile.Record, error], version int) (bool, error) {
	return anyOf(records, func(record *groupfile.Record) (bool, error) {
		redacted, err := f.Record(record, version)
		return redacted != record, err
	})
}

// Files reads in the schema of an instant.
func (f Finder) Files(instant lakefmt.Instant) datafile.Reader {
	return datafile.Reader{Blobs: f.Blobs, State: f.State, Schema: f.State.SchemaIndex(instant)}
}

// InBase reads a group's base file of an instant. For an erasure it decodes only the keys.
func (f Finder) InBase(ctx context.Context, g *state.Group, base state.Base) (bool, error) {
	var columns []bool
	if !f.Masks() {
		columns = make([]bool, len(f.State.SchemaAt(base.Instant).Columns))
	}
	files := f.Files(base.Instant)
	return f.inRecords(files.ScanEach(ctx, []state.Slice{{Group: g, Base: base}}, columns), files.Schema)
}

// InLog reads one of a group's logs.
func (f Finder) InLog(ctx context.Context, g *state.Group, log state.Log) (bool, error) {
	files := f.Files(log.Instant)
	return f.inRecords(files.Newer(ctx, g, []state.Log{log}), files.Schema)
}

// InLogs reads each log by itself, since a later one may hide a record.
func (f Finder) InLogs(ctx context.Context, g *state.Group, logs []state.Log) (bool, error) {
	return anyOf(stream.Values(logs), func(log state.Log) (bool, error) { return f.InLog(ctx, g, log) })
}

// Touched finds whether some logs have any record of the erased keys. Masks touch nearly every row, so for them it reads nothing.
func (f Finder) Touched(g *state.Group, logs []state.Log) Check {
	return Check{Run: func(ctx context.Context) (bool, error) {
		if f.Masks() {
			return true, nil
		}
		return anyOf(f.Files(lakefmt.Latest).Newer(ctx, g, logs), func(record *groupfile.Record) (bool, error) { return f.Names(record.Key), nil })
	}}
}

// Commits returns all that a pack holds, also those which have expired.
func (f Finder) Commits(ctx context.Context, pack state.Pack) (commits []*state.Commit, _ error) {
	unbounded := *f.State
	unbounded.Bounds = state.Bounds{}
	err := stream.Each(history.Reader{Blobs: f.Blobs, State: &unbounded}.Commits(ctx, pack.First-1, pack.Last), func(c *state.Commit) error {
		commits = append(commits, c)
		return nil
	})
	return commits, err
}

// InCommits reads change sets as they are stored.
func (f Finder) InCommits(ctx context.Context, commits []*state.Commit) (bool, error) {
	sets := history.Reader{Blobs: f.Blobs, State: f.State}.Sets(ctx, stream.Values(commits), history.Selection{})
	return anyOf(sets, func(set history.Set) (bool, error) {
		n, err := f.Changes(set.Changes, set.Instant, f.State.SchemaIndex(set.Instant))
		return n > 0, err
	})
}

// Items streams one shard of a run.
func (f Finder) Items(ctx context.Context, run index.Run, shard index.Shard) iter.Seq2[*index.Item, error] {
	run.Shards = []index.Shard{shard}
	return index.Scan(ctx, f.Blobs, []index.Run{run})
}

// InShard reads all of a shard.
func (f Finder) InShard(ctx context.Context, run index.Run, shard index.Shard) (bool, error) {
	return anyOf(f.Items(ctx, run, shard), func(item *index.Item) (bool, error) { return f.Item(item), nil })
}

// MayBeInShard goes by the shard's first and last key, and reads nothing.
func (f Finder) MayBeInShard(shard index.Shard) bool {
	return slices.ContainsFunc(f.Keys, func(key Key) bool {
		return index.Compare(shard.First, key.Record) <= 0 && index.Compare(key.Record, shard.Last) <= 0
	})
}
