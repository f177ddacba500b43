package index

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go/bloom"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Run is the states that journal entries From to Through wrote.
type Run struct {
	From    lakefmt.Version `json:"from"`
	Through lakefmt.Version `json:"through"`
	// Instant is that of entry Through.
	Instant lakefmt.Instant `json:"instant"`
	Shards  []Shard         `json:"shards"`
}

// Keys counts the run's keys.
func (r *Run) Keys() (n int) {
	for i := range r.Shards {
		n += r.Shards[i].Keys
	}
	return n
}

// Shard is the keys of a run from First to Last: block frames, then a directory frame.
type Shard struct {
	blob.Ref
	// Directory is where that frame starts within the shard.
	Directory int64  `json:"directory"`
	Keys      int    `json:"keys"`
	First     []byte `json:"first"`
	Last      []byte `json:"last"`
}

// filterBits per key give about one false hit in a thousand. A new key is tried against every run.
const filterBits = 16

// Builder encodes one shard after another.
type Builder struct {
	blockBytes int
	body       []byte
	directory  []byte
	block      blockBuilder
	hashes     []uint64
	first      []byte
	last       []byte
}

// NewBuilder returns a builder that cuts blocks at blockBytes, which is below 64 KiB.
func NewBuilder(blockBytes int) *Builder { return &Builder{blockBytes: blockBytes} }

var hashPool spare.Pool[uint64]

// Expect borrows buffers for a number of keys of a typical size. Call it before the first Add.
func (b *Builder) Expect(keys, size int, loan *spare.Loan) {
	const usualState = 24
	b.body, b.hashes = spare.Bytes.Make(loan, keys*(min(size, 64)+usualState))[:0], hashPool.Make(loan, keys)[:0]
}

// Len counts the keys added since the last Finish.
func (b *Builder) Len() int { return len(b.hashes) }

// Add copies an item. Keys must rise by Compare.
func (b *Builder) Add(item *Item) {
	if len(b.hashes) == 0 {
		b.first = bytes.Clone(item.Key)
	}
	if len(b.block.items) == 0 {
		b.directory = frame.AppendBytes(binary.AppendUvarint(b.directory, uint64(len(b.body))), item.Key)
	}
	b.hashes, b.last = append(b.hashes, item.Hash), append(b.last[:0], item.Key...)
	b.block.add(item)
	if len(b.block.items) >= b.blockBytes {
		b.body = b.block.flush(b.body)
	}
}

// Finish returns a shard that has at least one key, with its bytes. The caller fills in its Ref.
func (b *Builder) Finish() (Shard, []byte) {
	if len(b.block.items) > 0 {
		b.body = b.block.flush(b.body)
	}
	filter := make(bloom.SplitBlockFilter, bloom.NumSplitBlocksOf(int64(len(b.hashes)), filterBits))
	filter.InsertBulk(b.hashes)
	shard := Shard{Directory: int64(len(b.body)), Keys: len(b.hashes), First: b.first, Last: b.last}
	// The clone has no spare capacity, which the cache would have to pay for.
	body := bytes.Clone(frame.Append(b.body, frame.Plain, append(frame.AppendBytes(nil, filter.Bytes()), b.directory...)))
	*b = Builder{blockBytes: b.blockBytes, body: b.body[:0], block: b.block, hashes: b.hashes[:0]}
	return shard, body
}

// directory is a shard's filter and the places of its blocks.
type directory struct {
	filter bloom.SplitBlockFilter
	// firsts holds each block's first key. starts holds its offset, and then the end of the last.
	firsts [][]byte
	starts []int64
	// body is the whole shard, if that is small.
	body []byte
}

// smallShard is the size up to which one request for all of a shard beats two for its parts.
const smallShard = 256 << 10

func cachedDirectory(blobs *blob.Store, shard *Shard) *directory {
	d, _ := blobs.Cached(shard.Object, shard.Offset+shard.Directory).(*directory)
	return d
}

func loadDirectory(ctx context.Context, blobs *blob.Store, shard *Shard) (*directory, error) {
	if d := cachedDirectory(blobs, shard); d != nil {
		return d, nil
	}
	from := shard.Directory
	if shard.Length <= smallShard && blobs.Recall(shard.Ref) == nil {
		from = 0
	}
	read, err := blobs.Read(ctx, shard.Slice(from, shard.Length-from))
	if err != nil {
		return nil, err
	}
	d, err := parseDirectory(read[shard.Directory-from:], shard.Directory)
	if err != nil {
		return nil, blob.Damaged(shard.Object, err)
	}
	if from == 0 {
		d.body = read
	}
	const perBlock = 32
	blobs.Keep(shard.Object, shard.Offset+shard.Directory, d, int64(len(read)+perBlock*len(d.firsts)))
	return d, nil
}

func parseDirectory(framed []byte, end int64) (*directory, error) {
	payload, err := frame.Open(framed)
	if err != nil {
		return nil, err
	}
	// The copies align the filter, and let the garbage collector free the object that holds framed.
	fields := frame.NewFields(payload)
	d := &directory{filter: bloom.MakeSplitBlockFilter(bytes.Clone(fields.Bytes()))}
	for fields.More() {
		d.starts = append(d.starts, int64(fields.Uint()))
		d.firsts = append(d.firsts, bytes.Clone(fields.Bytes()))
	}
	d.starts = append(d.starts, end)
	if len(d.filter) == 0 || len(d.firsts) == 0 {
		return nil, errors.New("an index shard has no blocks")
	}
	return d, fields.Err()
}

// blocks returns the range that holds blocks from up to, but not including, end.
func (d *directory) blocks(shard *Shard, from, end int) blob.Ref {
	return shard.Slice(d.starts[from], d.starts[end]-d.starts[from])
}

// block cuts block i out of bytes that start with block from.
func (d *directory) block(read []byte, from, i int) []byte {
	return read[d.starts[i]-d.starts[from] : d.starts[i+1]-d.starts[from]]
}

// whole returns all of a shard if that is in memory, or else nil.
func (d *directory) whole(blobs *blob.Store, shard *Shard) []byte {
	if d.body != nil {
		return d.body
	}
	return blobs.Recall(shard.Ref)
}
