package cache

import (
	"bytes"
	"encoding/binary"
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

// Rows keeps the rows that were written or read last, one per key. They lie in large
// segments with no pointers, so millions of them cost the garbage collector nothing.
// It is safe for concurrent use.
type Rows struct {
	mu   sync.Mutex
	room int64
	// places maps a hash to its segment's number and the offset in it.
	places      map[uint64]uint64
	segments    [][]byte
	first       uint64
	segmentSize int
}

// placeOverhead is about what the map spends on one row.
const placeOverhead = 32

// NewRows returns a cache of at most budget bytes.
func NewRows(budget int64) *Rows {
	return &Rows{room: budget, places: map[uint64]uint64{}, segmentSize: int(min(budget/16, 1<<20))}
}

// Get returns a row, or nil, and the version of the schema that it was put with. The row stays valid.
func (c *Rows) Get(id RowID) (row []byte, version int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, ok := c.places[id.Table^id.Hash]
	if !ok {
		return nil, 0
	}
	_, record, _ := cutRecord(c.segments[place>>32-c.first][uint32(place):])
	fields := frame.NewFields(record)
	if fields.Int() != id.Changed || !bytes.Equal(fields.Bytes(), id.Key) {
		return nil, 0
	}
	version = int(fields.Uint())
	return fields.Bytes(), version
}

// recordHeader is a record's hash and length.
const recordHeader = 8 + 4

func cutRecord(b []byte) (hash uint64, record, rest []byte) {
	end := recordHeader + binary.LittleEndian.Uint32(b[8:])
	return binary.LittleEndian.Uint64(b), b[recordHeader:end], b[end:]
}

// Put copies a row, pushing out the oldest ones.
func (c *Rows) Put(id RowID, row []byte, version int) {
	size := recordHeader + 4*binary.MaxVarintLen64 + len(id.Key) + len(row)
	if size > c.segmentSize {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.segments) - 1
	if last < 0 || len(c.segments[last])+size > cap(c.segments[last]) {
		// Segments start small, since most processes write little.
		capacity := min(c.segmentSize, max(size, 4096<<min(c.first+uint64(last+1), 8)))
		c.segments, c.room, last = append(c.segments, make([]byte, 0, capacity)), c.room-int64(capacity), last+1
	}
	b, start := c.segments[last], len(c.segments[last])
	b = append(binary.LittleEndian.AppendUint64(b, id.Table^id.Hash), 0, 0, 0, 0)
	b = frame.AppendBytes(binary.AppendVarint(b, id.Changed), id.Key)
	b = frame.AppendBytes(binary.AppendUvarint(b, uint64(version)), row)
	binary.LittleEndian.PutUint32(b[start+8:], uint32(len(b)-start-recordHeader))
	c.segments[last] = b
	c.places[id.Table^id.Hash] = (c.first+uint64(last))<<32 | uint64(start)
	for c.room < int64(len(c.places))*placeOverhead && len(c.segments) > 1 {
		c.dropOldestLocked()
	}
}

func (c *Rows) dropOldestLocked() {
	for rest := c.segments[0]; len(rest) > 0; {
		var hash uint64
		if hash, _, rest = cutRecord(rest); c.places[hash]>>32 == c.first {
			delete(c.places, hash)
		}
	}
	c.room += int64(cap(c.segments[0]))
	c.segments[0] = nil
	c.segments, c.first = c.segments[1:], c.first+1
}
