package cache

import (
	"fmt"
	"testing"
)

func TestObjectsDropTheLeastRecent(t *testing.T) {
	c := NewObjects(4 * (objectOverhead + 100))
	for part := range int64(5) {
		c.Put(Key{Part: part}, part, 100)
		c.Get(Key{Part: 0})
	}
	c.Put(Key{Part: 9}, "too large", 101)
	for part, want := range map[int64]any{0: int64(0), 1: nil, 4: int64(4), 9: nil} {
		if got := c.Get(Key{Part: part}); got != want {
			t.Errorf("part %d: got %v, want %v", part, got, want)
		}
	}
}

func TestRowsAnswerOnlyForTheSameState(t *testing.T) {
	c, id := NewRows(1<<20), RowID{Table: 1, Hash: 2, Key: []byte("k"), Changed: 3}
	put(c, id, []byte("row"), 4)
	if row, version := c.Get(id); string(row) != "row" || version != 4 {
		t.Errorf("got %q in version %d", row, version)
	}
	for _, other := range []RowID{{9, 2, id.Key, 3}, {1, 2, []byte("collides"), 3}, {1, 2, id.Key, 9}} {
		if row, _ := c.Get(other); row != nil {
			t.Errorf("%+v gets %q", other, row)
		}
	}
}

func TestRowsKeepToTheirBudget(t *testing.T) {
	const budget, count = 64 << 10, 10_000
	c := NewRows(budget)
	id := func(i int) RowID {
		return RowID{Hash: uint64(i%1000) * 0x9e3779b97f4a7c15, Key: fmt.Append(nil, i%3000), Changed: int64(i)}
	}
	for i := range count {
		put(c, id(i), fmt.Appendf(nil, "%50d", i), 0)
	}
	held := int(c.places.size())
	for _, segment := range c.segments {
		held += cap(segment)
	}
	if held > budget || held < budget/2 {
		t.Errorf("it holds %d bytes of %d", held, budget)
	}
	for i := range count {
		if row, _ := c.Get(id(i)); row != nil && string(row) != fmt.Sprintf("%50d", i) || row == nil && i >= count-100 {
			t.Fatalf("row %d is %q", i, row)
		}
	}
}

func put(c *Rows, id RowID, row []byte, version int) {
	c.Put(version, func(yield func(RowID, []byte) bool) { yield(id, row) })
}

func TestRowsOutlastThePositionsOfAnEntry(t *testing.T) {
	// Each row fills a segment, and few keys never fill the table.
	c, row := NewRows(16<<10), make([]byte, 900)
	id := func(i int) RowID { return RowID{Hash: uint64(i%3) << 40, Key: fmt.Append(nil, i%3), Changed: int64(i)} }
	for i := range 3 * maxSpan >> segmentBits {
		put(c, id(i), row, i)
		if got, version := c.Get(id(max(i-2, 0))); got == nil || version != max(i-2, 0) {
			t.Fatalf("after row %d, the last but two is in version %d", i, version)
		}
	}
}
