package index

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// Writes, moves and merges of the newest runs come in any order. Rewrites overlap, so a later move may have an earlier basis.
func TestMovesChangeOnlyTheGroupsOfUnchangedRows(t *testing.T) {
	keys := [][]byte{[]byte("1"), []byte("2"), []byte("3"), []byte("10"), []byte("11")}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 7))
		blobs := blob.NewStore(memory.New(nil), blob.Caches{Objects: cache.NewObjects(nil, 1<<20)}, time.Minute, rng.Uint64)
		var runs []Run
		// placed is when a key last got its group from a move. No other rewrite can have had it as an input before that.
		model, placed := map[string]State{}, map[string]lakefmt.Instant{}
		for now := lakefmt.Instant(10); now < 50; now++ {
			b, kind, basis := NewBuilder(16), rng.IntN(3), now-1-lakefmt.Instant(rng.IntN(6))
			for _, key := range keys {
				state, known := model[string(key)]
				switch group := uint64(now); {
				case rng.IntN(2) == 0 || kind == 0:
				case kind == 1:
					state.Touched, state.Log = now, rng.Uint64()
					if !known || rng.IntN(2) == 0 {
						state.Changed, state.Group = now, group
					}
					b.Add(&Item{Key: key, Hash: Hash(key), State: state})
					model[string(key)] = state
				case known && (state.Changed > basis || placed[string(key)] <= basis):
					b.Add(&Item{Key: key, Hash: Hash(key), State: Move(group, basis)})
					if state.Changed <= basis {
						state.Group, placed[string(key)] = group, now
						model[string(key)] = state
					}
				}
			}
			if kind == 0 && len(runs) > 0 {
				from := rng.IntN(len(runs))
				must(stream.Each(Scan(t.Context(), blobs, runs[from:]), func(item *Item) error {
					b.Add(item)
					return nil
				}))
				runs = slices.Clip(runs[:from])
			}
			if b.Len() > 0 {
				shard, body := b.Finish()
				ref, err := blobs.Upload(t.Context(), 0, body)
				must(err)
				shard.Ref = ref
				runs = append(runs, Run{Instant: now, Shards: []Shard{shard}})
			}
			compareAll(t, fmt.Sprintf("seed %d, at %d", seed, now), blobs, runs, keys, model)
		}
	}
}

// compareAll holds both a lookup and a scan to a model.
func compareAll(t *testing.T, when string, blobs *blob.Store, runs []Run, keys [][]byte, model map[string]State) {
	t.Helper()
	expect := func(item *Item) error {
		if want := model[string(item.Key)]; fmt.Sprint(item.State) != fmt.Sprint(want) {
			return fmt.Errorf("key %s has %+v, want %+v", item.Key, item.State, want)
		}
		return nil
	}
	found, err := Find(t.Context(), blobs, runs, keys)
	if err := errors.Join(err, stream.Each(stream.Values(found), expect), stream.Each(Scan(t.Context(), blobs, runs), expect)); err != nil {
		t.Fatalf("%s: %v", when, err)
	}
}
