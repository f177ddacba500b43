package cache

import (
	"bytes"
	"iter"
	"slices"
	"sync"
)

// Commit names a commit of a table, by the table's ID.
type Commit struct {
	Table   uint64
	Instant int64
}

// Rows keeps the rows of the newest commits: in memory, and then on a local disk if it has one.
// The index tells which commit last wrote a key, so a row needs no entry of its own, and
// millions of them cost the garbage collector nothing. It is safe for concurrent use.
type Rows struct {
	budget int64

	// mu guards byCommit, and where a bundle's buckets are.
	mu       sync.RWMutex
	byCommit map[Commit]*bundle

	// writing guards the rest, and is held while the disk is written.
	writing sync.Mutex
	// The queues are oldest first.
	inMemory, onDisk []*bundle
	// held counts all memory, and heldForDisk that of the bundles on the disk.
	held, heldForDisk int64
	disk              disk
}

// NewRows returns a cache of at most budget bytes, and diskBudget more in temporary files of a folder.
func NewRows(budget, diskBudget int64, folder string) *Rows {
	return &Rows{budget: budget, byCommit: map[Commit]*bundle{}, disk: disk{budget: diskBudget, folder: folder}}
}

var buckets = sync.Pool{New: func() any { return new([]byte) }}

// Get returns a row, or nil, and the version of the schema that it was put with. The row stays valid.
func (c *Rows) Get(commit Commit, hash uint64, key []byte) (row []byte, version int) {
	c.mu.RLock()
	found := c.byCommit[commit]
	if found == nil {
		c.mu.RUnlock()
		return nil, 0
	}
	b := *found
	c.mu.RUnlock()
	i := b.bucketOf(hash)
	start, end := b.starts[i], b.starts[i+1]
	if b.file == nil {
		return search(b.buckets[start:end], key), b.version
	}
	bucket, _ := buckets.Get().(*[]byte)
	defer buckets.Put(bucket)
	*bucket = slices.Grow((*bucket)[:0], int(end-start))[:end-start]
	// A file that fails, or was closed meanwhile, is only a miss.
	if _, err := b.file.ReadAt(*bucket, b.offset+int64(start)); err != nil || !isSound(*bucket) {
		return nil, 0
	}
	return bytes.Clone(search(*bucket, key)), b.version
}

// Put copies a commit's rows, of which there are at most count, and pushes out the oldest ones.
func (c *Rows) Put(commit Commit, version, count int, rows iter.Seq[Row]) {
	b := newBundle(commit, version, count, rows, c.budget/2)
	if b == nil {
		return
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	c.byCommit[commit] = b
	c.mu.Unlock()
	c.inMemory, c.held = append(c.inMemory, b), c.held+b.footprint()+int64(len(b.buckets))
	for c.held > c.budget && len(c.inMemory) > 0 {
		c.spill(shift(&c.inMemory))
		for len(c.onDisk) > 0 && (c.onDisk[0].file.closed || c.heldForDisk > c.budget/2) {
			c.heldForDisk -= c.onDisk[0].footprint()
			c.forget(shift(&c.onDisk))
		}
	}
}

func shift(queue *[]*bundle) (first *bundle) {
	first, (*queue)[0] = (*queue)[0], nil
	*queue = (*queue)[1:]
	return first
}

// spill moves a bundle's buckets to the disk, or else forgets it.
func (c *Rows) spill(b *bundle) {
	c.held -= int64(len(b.buckets))
	if !c.disk.takes(len(b.buckets)) {
		c.forget(b)
		return
	}
	b.seal()
	file, offset, err := c.disk.write(b.buckets)
	if err != nil {
		c.forget(b)
		return
	}
	c.onDisk, c.heldForDisk = append(c.onDisk, b), c.heldForDisk+b.footprint()
	c.mu.Lock()
	defer c.mu.Unlock()
	b.buckets, b.file, b.offset = nil, file, offset
}

func (c *Rows) forget(b *bundle) {
	c.held -= b.footprint()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byCommit, b.commit)
}
