package index

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const universe = 60_000

// buildRuns stores runs of shrinking size, and returns the newest state of each key.
func buildRuns(t *testing.T, blobs *blob.Store) (runs []Run, model map[string]State) {
	rng, model := rand.New(rand.NewPCG(5, 6)), map[string]State{}
	for version, size := range []int{50_000, 3000, 40, 1} {
		run, written := Run{Instant: lakefmt.Instant(100 + version)}, map[string]bool{}
		for range size {
			written[fmt.Sprint(rng.IntN(universe))] = true
		}
		sorted := slices.SortedFunc(maps.Keys(written), func(a, b string) int { return Compare([]byte(a), []byte(b)) })
		builder := NewBuilder(512)
		for keys := range slices.Chunk(sorted, 20_000) {
			for _, key := range keys {
				state := State{Touched: Now, Changed: 7, Group: rng.Uint64N(3), Log: rng.Uint64(), Offset: -rng.Int64N(9), Flags: Large}
				if rng.IntN(9) == 0 {
					state.Digests, state.Extra = []byte("12345678"), []byte(key)
				}
				builder.Add(&Item{Key: []byte(key), Hash: Hash([]byte(key)), State: state})
				state.Touched = run.Instant
				model[key] = state
			}
			shard, body := builder.Finish()
			var err error
			if shard.Ref, err = blobs.Upload(t.Context(), 0, body); err != nil {
				t.Fatal(err)
			}
			run.Shards = append(run.Shards, shard)
		}
		runs = append(runs, run)
	}
	return runs, model
}

func TestTheNewestRunAnswers(t *testing.T) {
	local, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// The budgets are for no block, for some, and for all, which are then read around.
	for budget, store := range map[int64]storage.Store{0: memory.New(nil), 1 << 20: memory.New(nil), 64 << 20: memory.New(nil), 65 << 20: local.Gathering()} {
		blobs := blob.NewStore(store, blob.Caches{Objects: cache.NewObjects(nil, budget)}, time.Minute, rand.Uint64)
		runs, model := buildRuns(t, blobs)
		for _, stride := range []int{997, 997, 1} {
			var keys [][]byte
			for n := 0; n < universe+100; n += stride {
				keys = append(keys, fmt.Append(nil, n))
			}
			items, err := Find(t.Context(), blobs, runs, keys)
			if err != nil {
				t.Fatal(err)
			}
			for _, item := range items {
				if want := model[string(item.Key)]; !reflect.DeepEqual(item.State, want) {
					t.Fatalf("cache of %d, key %s: got %+v, want %+v", budget, item.Key, item.State, want)
				}
			}
		}
		scanned, count := map[string]State{}, 0
		err := stream.Each(Scan(t.Context(), blobs, runs), func(item *Item) error {
			scanned[string(item.Key)], count = item.State, count+1
			return nil
		})
		if err != nil || count != len(model) || !reflect.DeepEqual(scanned, model) {
			t.Errorf("a scan gives %d keys of %d, or other states (%v)", count, len(model), err)
		}
	}
}

// A block with a good checksum and any content is read without a panic, and finds only what it holds.
func FuzzBlock(f *testing.F) {
	var b blockBuilder
	b.add(&Item{Key: []byte("1"), State: State{Log: 5, Extra: []byte("x")}})
	b.add(&Item{Key: []byte("2"), State: State{Log: 6}})
	seed, _ := frame.Open(b.flush(nil))
	f.Add(seed, []byte("2"))
	f.Fuzz(func(t *testing.T, payload, key []byte) {
		block, err := openBlock(frame.Append(nil, frame.Plain, payload), 1)
		if err != nil {
			return
		}
		if i, found := block.find(key); found {
			if got, err := block.read(i, &State{}); err == nil && string(got) != string(key) {
				t.Errorf("looking for %q finds %q", key, got)
			}
		}
	})
}
