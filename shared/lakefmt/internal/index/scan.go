package index

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Scan streams the newest state of every key in runs, in key order. It holds one span of each run.
func Scan(ctx context.Context, blobs *blob.Store, runs []Run) iter.Seq2[*Item, error] {
	return stream.Of(func(emit func(*Item) error) error {
		// Small runs are many, so they are read at once and not as the merge comes to them.
		if _, err := openShards(ctx, blobs, runs, func(s *Shard) bool { return s.Length <= smallShard }); err != nil {
			return err
		}
		var newestFirst []iter.Seq2[*Item, error]
		for i := range slices.Backward(runs) {
			for _, layer := range slices.Backward(runs[i].Layers()) {
				newestFirst = append(newestFirst, scanRun(ctx, blobs, &layer))
			}
		}
		return stream.Each(newest(stream.Merge(newestFirst, ByKey)), emit)
	})
}

func scanRun(ctx context.Context, blobs *blob.Store, run *Run) iter.Seq2[*Item, error] {
	return stream.Of(func(emit func(*Item) error) error {
		for i := range run.Shards {
			d, err := loadDirectory(ctx, blobs, &run.Shards[i])
			if err != nil {
				return err
			}
			if err := scanShard(ctx, blobs, &openShard{&run.Shards[i], d, run}, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func scanShard(ctx context.Context, blobs *blob.Store, shard *openShard, emit func(*Item) error) (err error) {
	read, from, end := shard.whole(blobs, shard.Shard), 0, 0
	if read != nil {
		end = len(shard.firsts)
	}
	for i := range shard.firsts {
		if i == end {
			from, end = i, i+1
			for end < len(shard.firsts) && shard.starts[end]-shard.starts[from] < maxSpan {
				end++
			}
			if read, err = blobs.Read(ctx, shard.blocks(shard.Shard, from, end)); err != nil {
				return err
			}
		}
		if err := scanBlock(shard, shard.block(read, from, i), emit); err != nil {
			return err
		}
	}
	return nil
}

func scanBlock(shard *openShard, framed []byte, emit func(*Item) error) error {
	b, err := openBlock(framed, shard.run.Instant)
	var item Item
	for i := 0; err == nil && i < b.len(); i++ {
		if item.Key, err = b.read(i, &item.State); err == nil {
			if err := emit(&item); err != nil {
				return err
			}
		}
	}
	return blob.Damaged(shard.Object, err)
}
