package index

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Range is the keys from Low up to, but not including, High.
type Range struct{ Low, High []byte }

// Keys lists the first keys of each range, at most limit of each and in order. Those of deleted rows are among them.
func Keys(ctx context.Context, blobs *blob.Store, runs []Run, ranges []Range, limit int) ([][][]byte, error) {
	shards, err := openShards(ctx, blobs, runs, func(s *Shard) bool { return slices.ContainsFunc(ranges, s.overlaps) })
	if err != nil {
		return nil, err
	}
	found := make([][][]byte, len(ranges))
	return found, stream.Parallel(ctx, len(ranges), blob.Requests, func(ctx context.Context, i int) (err error) {
		var keys [][]byte
		for _, shard := range shards {
			if !shard.overlaps(ranges[i]) {
				continue
			}
			if keys, err = shard.appendKeys(ctx, blobs, keys, ranges[i], limit); err != nil {
				return err
			}
		}
		slices.SortFunc(keys, Compare)
		keys = slices.CompactFunc(keys, bytes.Equal)
		found[i] = keys[:min(len(keys), limit)]
		return nil
	})
}

func (s *Shard) overlaps(r Range) bool {
	return Compare(s.First, r.High) < 0 && Compare(s.Last, r.Low) >= 0
}

func (s *openShard) appendKeys(ctx context.Context, blobs *blob.Store, keys [][]byte, r Range, limit int) ([][]byte, error) {
	first := max(sort.Search(len(s.firsts), func(i int) bool { return Compare(s.firsts[i], r.Low) > 0 })-1, 0)
	for i := first; limit > 0 && i < len(s.firsts) && Compare(s.firsts[i], r.High) < 0; i++ {
		framed, err := s.loadBlock(ctx, blobs, i)
		if err != nil {
			return nil, err
		}
		b, err := openBlock(framed, s.run.Instant)
		if err != nil {
			return nil, blob.Damaged(s.Object, err)
		}
		for n, _ := b.find(r.Low); limit > 0 && n < b.len(); n, limit = n+1, limit-1 {
			fields := b.fields(n)
			key := fields.Bytes()
			if Compare(key, r.High) >= 0 {
				return keys, nil
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (s *openShard) loadBlock(ctx context.Context, blobs *blob.Store, i int) ([]byte, error) {
	if framed := (&lookup{blobs: blobs}).held(s, s.whole(blobs, s.Shard), i); framed != nil {
		return framed, nil
	}
	ref := s.blocks(s.Shard, i, i+1)
	framed, err := blobs.Read(ctx, ref)
	if err == nil {
		blobs.Keep(s.Object, ref.Offset, framed, int64(cap(framed)))
	}
	return framed, err
}
