package cache

import (
	"bytes"
	"encoding/binary"
	"iter"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// RowID names one state of one row.
type RowID struct {
	// Table is the table's ID, and Hash the hash of Key.
	Table, Hash uint64
	Key         []byte
	// Changed is the instant of the change that wrote the row.
	Changed int64
}

// Rows keeps the rows that were written last, one per key. They lie in large segments
// with no pointers, so millions of them cost the garbage collector nothing.
// It is safe for concurrent use.
type Rows struct {
	mu     sync.RWMutex
	budget int64
	// The segments are a log, in which each has 1<<segmentBits positions. first is the number of the oldest.
	segments    [][]byte
	first       uint64
	segmentSize int
	held        int64
	places      places
}

const (
	segmentBits = 20
	// maxRowBudget keeps the log within the positions that a place can tell apart.
	maxRowBudget = 8 << 30
)

// NewRows returns a cache of at most budget bytes.
func NewRows(budget int64) *Rows {
	return &Rows{budget: min(budget, maxRowBudget), segmentSize: int(min(budget/16, 1<<segmentBits))}
}

// Get returns a row, or nil, and the version of the schema that it was put with. The row stays valid.
func (c *Rows) Get(id RowID) (row []byte, version int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for position := range c.places.of(id.Table ^ id.Hash) {
		if r := c.read(position); r.table == id.Table && r.changed == id.Changed && bytes.Equal(r.key, id.Key) {
			return r.row, r.version
		}
	}
	return nil, 0
}

type record struct {
	table    uint64
	changed  int64
	version  int
	key, row []byte
}

func (c *Rows) read(position uint64) record {
	b := c.segments[position>>segmentBits-c.first][position%(1<<segmentBits):]
	fields := frame.NewFields(b[recordHeader:])
	return record{binary.LittleEndian.Uint64(b), int64(binary.LittleEndian.Uint64(b[8:])), int(fields.Uint()), fields.Bytes(), fields.Bytes()}
}

// recordHeader is a record's table and instant.
const recordHeader = 8 + 8

// Put copies rows of one version of a schema, pushing out the oldest ones.
func (c *Rows) Put(version int, rows iter.Seq2[RowID, []byte]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Rows are placed many at a time, so that the processor waits for their entries together.
	added := make([]placing, 0, 64)
	settle := func() {
		c.places.set(added, c.sameKey)
		added = added[:0]
		for c.held+c.places.size() > c.budget && len(c.segments) > 1 {
			c.held, c.segments[0] = c.held-int64(cap(c.segments[0])), nil
			c.segments, c.first = c.segments[1:], c.first+1
			c.places.floor = c.first << segmentBits
		}
	}
	for id, row := range rows {
		if position, ok := c.append(id, row, version); ok {
			added = append(added, placing{id.Table ^ id.Hash, position})
		}
		if len(added) == cap(added) || len(added) > 0 && c.held > c.budget {
			settle()
		}
	}
	settle()
}

func (c *Rows) sameKey(a, b uint64) bool {
	x, y := c.read(a), c.read(b)
	return x.table == y.table && bytes.Equal(x.key, y.key)
}

func (c *Rows) append(id RowID, row []byte, version int) (position uint64, ok bool) {
	size := recordHeader + 3*binary.MaxVarintLen32 + len(id.Key) + len(row) + alignment
	if size > c.segmentSize {
		return 0, false
	}
	last := len(c.segments) - 1
	if last < 0 || len(c.segments[last])+size > cap(c.segments[last]) {
		// Segments start small, since most processes write little.
		capacity := min(c.segmentSize, max(size, 4096<<min(c.first+uint64(last+1), 8)))
		c.segments, c.held, last = append(c.segments, make([]byte, 0, capacity)), c.held+int64(capacity), last+1
	}
	b := c.segments[last]
	position = (c.first+uint64(last))<<segmentBits | uint64(len(b))
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, id.Table), uint64(id.Changed))
	b = frame.AppendBytes(frame.AppendBytes(binary.AppendUvarint(b, uint64(version)), id.Key), row)
	c.segments[last] = b[:(len(b)+alignment-1)/alignment*alignment]
	return position, true
}
