package cache

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// Row is a row with its key, and the hash of that.
type Row struct {
	Hash     uint64
	Key, Row []byte
}

// commitRows holds the rows that one commit wrote, in buckets by their hashes. Finding one takes
// half a byte of memory for each row and one read, so the buckets can lie on a disk.
type commitRows struct {
	commit Commit
	// version is that of the rows' schema.
	version int
	// starts holds where each bucket starts, and then where the last ends.
	starts []uint32
	// A bucket is keys and rows in turn, and space for their checksum, which is filled in on the way to the disk.
	buckets []byte
	// file and offset replace buckets once those are on the disk.
	file   *spillFile
	offset int64
}

const (
	// A bucket is read whole, so large rows get more buckets: up to bucketsPerRow, at which few share one.
	rowsPerBucket, bucketBytes, bucketsPerRow = 8, 16 << 10, 4
	checksumSize                              = 4
	// commitOverhead is about what the struct and its places in the map and the queue take.
	commitOverhead = 200
)

// newCommitRows goes through at most count rows a few times. It returns nil if there are none, or they take more than limit.
func newCommitRows(commit Commit, version, count int, rows iter.Seq[Row], limit int64) *commitRows {
	b := &commitRows{commit: commit, version: version}
	size := b.measure(count/rowsPerBucket+1, rows)
	if size == 0 || size > min(limit, math.MaxInt32/2) {
		return nil
	}
	if buckets := min(int(size/bucketBytes), bucketsPerRow*count); buckets > len(b.starts) {
		b.measure(buckets, rows)
	}
	// Each element of starts first marks the end of its bucket's rows, and moves back as they are copied in.
	var end uint32
	for i := range b.starts[1:] {
		b.starts[i] += end
		end = b.starts[i] + checksumSize
	}
	b.starts[len(b.starts)-1], b.buckets = end, make([]byte, end)
	for r := range rows {
		start := &b.starts[b.bucketOf(r.Hash)]
		*start -= uint32(frame.BytesSize(r.Key) + frame.BytesSize(r.Row))
		frame.AppendBytes(frame.AppendBytes(b.buckets[*start:*start], r.Key), r.Row)
	}
	return b
}

// measure puts the size of each of so many buckets in starts, and returns their sum.
func (b *commitRows) measure(buckets int, rows iter.Seq[Row]) (size int64) {
	b.starts = make([]uint32, buckets+1)
	for r := range rows {
		n := frame.BytesSize(r.Key) + frame.BytesSize(r.Row)
		b.starts[b.bucketOf(r.Hash)] += uint32(n)
		size += int64(n)
	}
	return size
}

func (b *commitRows) bucketOf(hash uint64) int {
	return int(hash >> 32 * uint64(len(b.starts)-1) >> 32)
}

// footprint is the memory that the rows take apart from their buckets.
func (b *commitRows) footprint() int64 { return commitOverhead + 4*int64(len(b.starts)) }

// seal fills in the checksums. Readers of buckets in memory ignore those bytes, so it needs no lock.
func (b *commitRows) seal() {
	for i, end := range b.starts[1:] {
		binary.LittleEndian.PutUint32(b.buckets[end-checksumSize:], frame.Checksum(0, b.buckets[b.starts[i]:end-checksumSize]))
	}
}

func checksumMatches(bucket []byte) bool {
	end := len(bucket) - checksumSize
	return frame.Checksum(0, bucket[:end]) == binary.LittleEndian.Uint32(bucket[end:])
}

// search returns a key's row in a bucket, or nil.
func search(bucket, key []byte) []byte {
	for fields := frame.NewFields(bucket[:len(bucket)-checksumSize]); fields.More(); {
		if k, row := fields.Bytes(), fields.Bytes(); bytes.Equal(k, key) {
			return row
		}
	}
	return nil
}
