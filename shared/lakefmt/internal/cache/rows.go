package cache

import (
	"bytes"
	"iter"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// Commit names a commit of a table, by the table's ID. A copy of a table has its ID, so the name counts too.
type Commit struct {
	Name    string
	Table   uint64
	Instant int64
}

// Rows keeps the rows of the newest commits: in memory, and then on a local disk if it has one.
// The index tells which commit last wrote a key, so a row needs no entry of its own, and
// millions of them cost the garbage collector nothing. It is safe for concurrent use.
type Rows struct {
	memory *account.Memory
	budget int64

	// mu guards all but disk, and where a commit's buckets are. It is never held across a call to the disk.
	mu       sync.RWMutex
	byCommit map[Commit]*commitRows
	// The queues are oldest first.
	inMemory, onDisk []*commitRows
	// held counts all memory, and heldForDisk that of the commits on the disk.
	held, heldForDisk int64

	// spilling guards disk.
	spilling sync.Mutex
	disk     disk
}

// NewRows returns a cache of at most budget bytes, and diskBudget more in temporary files of a folder.
// It gives way to the account's shares.
func NewRows(memory *account.Memory, budget, diskBudget int64, folder string) *Rows {
	c := &Rows{memory: memory, budget: budget, byCommit: map[Commit]*commitRows{}, disk: disk{budget: diskBudget, folder: folder}}
	memory.AddCache(c.Trim)
	return c
}

// limit is the budget, less what the account needs back.
func (c *Rows) limit() int64 {
	if c.memory == nil {
		return c.budget
	}
	return min(c.budget, max(c.held-c.memory.Excess(), c.budget/8))
}

func (c *Rows) count(bytes int64) {
	c.held += bytes
	c.memory.Cache(bytes)
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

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
	bucket, _ := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(bucket)
	*bucket = slices.Grow((*bucket)[:0], int(end-start))[:end-start]
	// A file that fails, or was closed meanwhile, is only a miss.
	if _, err := b.file.ReadAt(*bucket, b.offset+int64(start)); err != nil || !checksumMatches(*bucket) {
		return nil, 0
	}
	return bytes.Clone(search(*bucket, key)), b.version
}

// Put copies a commit's rows, of which there are at most count. Trim must follow.
func (c *Rows) Put(commit Commit, version, count int, rows iter.Seq[Row]) {
	c.mu.RLock()
	largest := c.limit() / 2
	c.mu.RUnlock()
	b := newCommitRows(commit, version, count, rows, largest)
	if b == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byCommit[commit], c.inMemory = b, append(c.inMemory, b)
	c.count(b.footprint() + int64(len(b.buckets)))
}

// Trim moves the oldest rows to the disk, or forgets them, until the cache is within its budget.
// Only one caller waits for the disk. The others leave the work to it, unless it has fallen far behind.
func (c *Rows) Trim() {
	if !c.spilling.TryLock() {
		for b := c.oldestOver(c.budget / 4); b != nil; b = c.oldestOver(c.budget / 4) {
			c.move(b, nil, 0)
		}
		return
	}
	defer c.spilling.Unlock()
	for b := c.oldestOver(0); b != nil; b = c.oldestOver(0) {
		file, offset := c.disk.write(b)
		c.move(b, file, offset)
	}
}

// oldestOver takes the oldest commit off the queue of those in memory, if the limit is passed by more than slack.
func (c *Rows) oldestOver(slack int64) *commitRows {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held <= c.limit()+slack || len(c.inMemory) == 0 {
		return nil
	}
	return shift(&c.inMemory)
}

func shift(queue *[]*commitRows) (first *commitRows) {
	first, (*queue)[0] = (*queue)[0], nil
	*queue = (*queue)[1:]
	return first
}

// move frees a commit's buckets, which now lie in a file, or with none are forgotten.
func (c *Rows) move(b *commitRows, file *spillFile, offset int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count(-int64(len(b.buckets)))
	b.buckets, b.file, b.offset = nil, file, offset
	if file == nil {
		c.forgetLocked(b)
	} else {
		c.onDisk, c.heldForDisk = append(c.onDisk, b), c.heldForDisk+b.footprint()
	}
	for len(c.onDisk) > 0 && (c.onDisk[0].file.closed.Load() || c.heldForDisk > c.budget/2) {
		c.heldForDisk -= c.onDisk[0].footprint()
		c.forgetLocked(shift(&c.onDisk))
	}
}

func (c *Rows) forgetLocked(b *commitRows) {
	c.count(-b.footprint())
	delete(c.byCommit, b.commit)
}
