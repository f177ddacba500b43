package index

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"sort"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Blocks that lie within maxGap of each other are read in one request, of at most maxSpan.
// A storage.Gatherer reads all the wanted blocks of a shard in one call.
const (
	maxGap  = 32 << 10
	maxSpan = 512 << 10
	// If the cache could keep the whole index, a request also prefetches neighbouring blocks, to a multiple of readAround.
	readAround = 32
)

// Lookup fills in the State of items, which are sorted by Compare and have the zero State, and reports whether it found any.
// It waits for at most two rounds of requests: one for directories and one for blocks.
func Lookup(ctx context.Context, blobs *blob.Store, runs []Run, items []*Item) (found bool, err error) {
	shards, err := openShards(ctx, blobs, runs, func(s *Shard) bool { return len(within(items, s)) > 0 })
	if len(shards) == 0 || err != nil {
		return false, err
	}
	// Searching the blocks that are in memory is the longest step of a large commit, so it uses every core.
	shares := slices.Collect(slices.Chunk(items, max(len(items)/runtime.GOMAXPROCS(0)+1, stream.MinPerGoroutine)))
	readsAround := !blobs.Gathers() && blobs.CouldKeep(size(runs))
	err = stream.Parallel(ctx, len(shares), len(shares), func(ctx context.Context, i int) error {
		l := lookup{blobs: blobs, gathers: blobs.Gathers(), readsAround: readsAround}
		defer l.applyMoves()
		return l.run(ctx, shards, slices.Clone(shares[i]))
	})
	return slices.ContainsFunc(items, func(item *Item) bool { return item.Touched != 0 }), err
}

// run reorders pending.
func (l *lookup) run(ctx context.Context, shards []*openShard, pending []*Item) error {
	for i, shard := range slices.Backward(shards) {
		if err := l.search(shard, within(pending, shard.Shard)); err != nil {
			return err
		}
		// An item whose block has yet to be read stays: the filter may have been wrong.
		if l.found > len(pending)/8 && i > 0 {
			pending, l.found = slices.DeleteFunc(pending, func(item *Item) bool { return item.Touched != 0 }), 0
		}
	}
	return stream.Parallel(ctx, len(l.spans), blob.Requests, func(ctx context.Context, i int) error {
		return l.fetch(ctx, &l.spans[i])
	})
}

func size(runs []Run) (n int64) {
	for r := range runs {
		for i := range runs[r].Shards {
			n += runs[r].Shards[i].Length
		}
	}
	return n
}

type openShard struct {
	*Shard
	*directory
	run *Run
}

// openShards returns the wanted shards with their directories, oldest run first.
func openShards(ctx context.Context, blobs *blob.Store, runs []Run, wanted func(*Shard) bool) ([]*openShard, error) {
	var all, cold []*openShard
	for r := range runs {
		for i := range runs[r].Shards {
			if shard := &runs[r].Shards[i]; wanted(shard) {
				open := &openShard{shard, cachedDirectory(blobs, shard), &runs[r]}
				all = append(all, open)
				if open.directory == nil {
					cold = append(cold, open)
				}
			}
		}
	}
	return all, stream.Parallel(ctx, len(cold), blob.Requests, func(ctx context.Context, i int) (err error) {
		cold[i].directory, err = loadDirectory(ctx, blobs, cold[i].Shard)
		return err
	})
}

func within(items []*Item, shard *Shard) []*Item {
	items = items[sort.Search(len(items), func(i int) bool { return Compare(items[i].Key, shard.First) >= 0 }):]
	return items[:sort.Search(len(items), func(i int) bool { return Compare(items[i].Key, shard.Last) > 0 })]
}

type lookup struct {
	blobs                *blob.Store
	gathers, readsAround bool
	spans                []span
	// mu guards the items, found and moves while spans are fetched.
	mu    sync.Mutex
	found int
	moves map[*Item]State
}

// span is neighbouring blocks of one shard, and the items that may be in each.
type span struct {
	shard  *openShard
	visits []visit
}

type visit struct {
	block int
	items []*Item
}

// search answers from the blocks that are in memory, and records the others in l.spans.
func (l *lookup) search(shard *openShard, items []*Item) error {
	var hits []*Item
	for _, item := range items {
		if item.Touched == 0 && shard.filter.Check(item.Hash) {
			hits = append(hits, item)
		}
	}
	if len(hits) == 0 {
		return nil
	}
	whole := shard.whole(l.blobs, shard.Shard)
	for len(hits) > 0 {
		next := sort.Search(len(shard.firsts), func(i int) bool { return Compare(shard.firsts[i], hits[0].Key) > 0 })
		n := 1
		for n < len(hits) && (next == len(shard.firsts) || Compare(hits[n].Key, shard.firsts[next]) < 0) {
			n++
		}
		v := visit{block: max(next-1, 0), items: hits[:n]}
		hits = hits[n:]
		framed := l.held(shard, whole, v.block)
		if framed == nil {
			l.postpone(shard, v)
		} else if err := l.answer(shard, framed, v.items); err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) held(shard *openShard, whole []byte, i int) []byte {
	if whole != nil {
		return shard.block(whole, 0, i)
	}
	if l.gathers {
		return nil
	}
	framed, _ := l.blobs.Cached(shard.Object, shard.Offset+shard.starts[i]).([]byte)
	return framed
}

func (l *lookup) postpone(shard *openShard, v visit) {
	if n := len(l.spans); n > 0 && l.spans[n-1].shard == shard {
		s := &l.spans[n-1]
		gap := shard.starts[v.block] - shard.starts[s.visits[len(s.visits)-1].block+1]
		together := l.gathers || l.readsAround && v.block/readAround == s.visits[len(s.visits)-1].block/readAround
		if together || gap <= maxGap && shard.starts[v.block+1]-shard.starts[s.visits[0].block] <= maxSpan {
			s.visits = append(s.visits, v)
			return
		}
	}
	l.spans = append(l.spans, span{shard, []visit{v}})
}

func (l *lookup) fetch(ctx context.Context, s *span) error {
	if l.readsAround {
		s.widen()
	}
	shard, ranges := s.shard, make([]storage.Range, len(s.visits))
	for i, v := range s.visits {
		ref := shard.blocks(shard.Shard, v.block, v.block+1)
		ranges[i] = storage.Range{Offset: ref.Offset, Length: ref.Length}
	}
	return l.blobs.Gather(ctx, shard.Object, ranges, func(i int, framed []byte) error {
		items := s.visits[i].items
		err := l.answer(shard, framed, items)
		// Reading a block again from a storage.Gatherer costs little more than caching it.
		if err == nil && !l.gathers {
			framed = bytes.Clone(framed)
			l.blobs.Keep(shard.Object, ranges[i].Offset, framed, int64(cap(framed)))
		}
		if len(items) == 0 {
			return nil // This block was only prefetched. A lookup that needs it will report the damage.
		}
		return err
	})
}

// widen adds visits with no items, for the blocks between and around.
func (s *span) widen() {
	from, last := s.visits[0].block/readAround*readAround, s.visits[len(s.visits)-1].block
	all := make([]visit, min((last/readAround+1)*readAround, len(s.shard.firsts))-from)
	for i := range all {
		all[i].block = from + i
	}
	for _, v := range s.visits {
		all[v.block-from] = v
	}
	s.visits = all
}

// answer looks for items in one block. Runs answer in any order, so the later state wins.
func (l *lookup) answer(shard *openShard, framed []byte, items []*Item) error {
	b, err := openBlock(framed, shard.run.Instant)
	if err != nil {
		return blob.Damaged(shard.Object, err)
	}
	var state State
	for _, item := range items {
		i, found := b.find(item.Key)
		if !found {
			continue
		}
		if _, err := b.read(i, &state); err != nil {
			return blob.Damaged(shard.Object, err)
		}
		state.Digests, state.Extra = bytes.Clone(state.Digests), bytes.Clone(state.Extra)
		l.mu.Lock()
		if state.isMove() {
			l.noteMove(item, state)
		} else if state.Touched > item.Touched {
			item.State, l.found = state, l.found+1
		}
		l.mu.Unlock()
	}
	return nil
}

// Find looks up distinct keys in any order, and returns their items in the order of Compare.
func Find(ctx context.Context, blobs *blob.Store, runs []Run, keys [][]byte) ([]*Item, error) {
	items := itemsOf(keys)
	_, err := Lookup(ctx, blobs, runs, items)
	return items, err
}

func itemsOf(keys [][]byte) []*Item {
	items := make([]*Item, len(keys))
	for i, key := range keys {
		items[i] = &Item{Key: key, Hash: Hash(key)}
	}
	Sort(items)
	return items
}
