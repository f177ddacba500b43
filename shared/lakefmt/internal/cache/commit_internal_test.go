package cache

import (
	"bytes"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
)

func TestLargeRowsSeldomShareABucket(t *testing.T) {
	const count, size = 40, 100_000
	var rows []Row
	for i := range byte(count) {
		rows = append(rows, Row{Hash: xxhash.Sum64([]byte{i}), Key: []byte{i}, Row: bytes.Repeat([]byte{i}, size)})
	}
	b, read := newCommitRows(Commit{}, 0, count, slices.Values(rows), 1<<30), 0
	for _, r := range rows {
		i := b.bucketOf(r.Hash)
		bucket := b.buckets[b.starts[i]:b.starts[i+1]]
		if !bytes.Equal(search(bucket, r.Key), r.Row) {
			t.Errorf("row %d is not found", r.Key[0])
		}
		read += len(bucket)
	}
	if read > 2*count*size {
		t.Errorf("finding each row reads %d bytes", read)
	}
}
