package upkeep

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// minMemory is how long a deleted key's position is kept under a shorter retention: Kafka's default.
const minMemory = 7 * 24 * time.Hour

// single reports whether a run is small because one entry wrote it. The moves of a large rewrite are not.
func single(run *index.Run) bool { return run.From == run.Through && len(run.Shards) == 1 }

// tier returns the newest runs that are worth merging: those of single commits, and then each older one
// that is not much larger than all after it. A key is thus rewritten a logarithmic number of times.
// The result has at most maxKeys beyond the single commits', unless that leaves more than maxRuns.
func tier(runs []index.Run, maxKeys, maxRuns int) []index.Run {
	from, keys := len(runs), 0
	for ; from > 0; from-- {
		run := &runs[from-1]
		if worth := single(run) || run.Keys() <= 2*keys && keys+run.Keys() <= maxKeys; !worth && from < maxRuns {
			break
		}
		keys += run.Keys()
	}
	return runs[from:]
}

// foldIndex is a writer's merge, which is kept short while the compactor does the long ones.
func (r *run) foldIndex(ctx context.Context, s *state.State) error {
	runs := tier(s.Runs, 2*r.Limits.ShardKeys, math.MaxInt)
	if len(s.Runs)-len(runs) >= neglect*s.Config.Compact.MaxIndexRuns {
		runs = tier(s.Runs, math.MaxInt, s.Config.Compact.MaxIndexRuns)
	}
	if len(runs) < 2 {
		return nil
	}
	_, err := r.mergeRuns(ctx, s, runs, true)
	return err
}

// singles counts the newest runs that are each of one commit.
func singles(runs []index.Run) (n int) {
	for n < len(runs) && single(&runs[len(runs)-1-n]) {
		n++
	}
	return n
}

func (r *run) mergeIndex(ctx context.Context, s *state.State) error {
	limit, runs := s.Config.Compact.MaxIndexRuns, s.Runs
	counted, reason := len(runs), fmt.Sprintf("the index has %d runs (max_index_runs %d)", len(runs), limit)
	if recent := singles(runs); r.busy(s) && recent > 1 && recent <= 2*r.Limits.CheckpointEvery {
		counted, reason = counted-recent+1, fmt.Sprintf("%s, and its writers will soon merge the newest %d", reason, recent)
	}
	if counted < 2 || counted <= limit && !r.Force {
		r.idle("merge-index", "%s", reason)
		return nil
	}
	if !r.Force {
		runs = tier(runs, math.MaxInt, limit)
	}
	keys := 0
	for i := range runs {
		keys += min(runs[i].Keys(), r.Limits.ShardKeys)
	}
	if err := r.reserve(ctx, perKey*int64(keys)); err != nil {
		return err
	}
	return r.do(lakefmt.Step{Task: "merge-index", Reason: reason, Files: len(runs)}, func(*lakefmt.Step) (bool, error) {
		return r.mergeRuns(ctx, s, runs, false)
	})
}

// mergeRuns replaces the newest runs with one. hot keeps the result in the cache.
func (r *run) mergeRuns(ctx context.Context, s *state.State, runs []index.Run, hot bool) (bool, error) {
	last := runs[len(runs)-1]
	merge := &state.Merge{Run: index.Run{From: runs[0].From, Through: last.Through, Instant: last.Instant}}
	// Only a merge of all runs may forget a key, or an older run would bring it back.
	forget := lakefmt.Beginning
	if len(runs) == len(s.Runs) {
		merge.Settled, forget = s.Bounds.Changes, min(s.Bounds.Kept(), before(r.Now(), minMemory))
	}
	out := r.newRunWriter(s, hot)
	err := stream.Each(index.Scan(ctx, r.Blobs, runs), func(item *index.Item) error {
		switch heir := s.Heir(item.Group, item.Key); {
		case heir != nil:
			item.Group = heir.ID
		case item.Touched <= forget && !keys.IsSealed(item.Key):
			return nil
		default:
			item.Group = 0
		}
		return out.add(ctx, item)
	})
	if err == nil {
		err = out.flush(ctx)
	}
	if err != nil {
		return false, err
	}
	merge.Run.Shards = out.shards
	return happened(r.commit(ctx, s, merge, func(head *state.State) bool {
		// Another merge may have taken some of the runs.
		at := slices.IndexFunc(head.Runs, func(run index.Run) bool { return run.From == merge.Run.From })
		end := slices.IndexFunc(head.Runs, func(run index.Run) bool { return run.Through == merge.Run.Through })
		return at >= 0 && end-at+1 == len(runs)
	}))
}

// runWriter uploads the items of a run, shard by shard.
type runWriter struct {
	run     *run
	basis   lakefmt.Version
	hot     bool
	builder *index.Builder
	shards  []index.Shard
}

func (r *run) newRunWriter(basis *state.State, hot bool) *runWriter {
	return &runWriter{run: r, basis: basis.Version, hot: hot, builder: index.NewBuilder(r.Limits.BlockBytes)}
}

func (w *runWriter) add(ctx context.Context, item *index.Item) error {
	w.builder.Add(item)
	if w.builder.Len() < w.run.Limits.ShardKeys {
		return nil
	}
	return w.flush(ctx)
}

func (w *runWriter) flush(ctx context.Context) (err error) {
	if w.builder.Len() == 0 {
		return nil
	}
	shard, body := w.builder.Finish()
	shard.Ref, err = w.run.Blobs.Upload(ctx, w.basis, body)
	if w.hot {
		w.run.Blobs.Remember(shard.Object, body)
	}
	w.shards = append(w.shards, shard)
	return err
}
