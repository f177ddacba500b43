// Package cache holds what a warm replica remembers, within a budget of bytes.
// Nothing in it is ever invalidated: every value is named by something immutable.
package cache

import (
	"container/list"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// Key names an object, or a part of one, in some incarnation of a table.
type Key struct {
	Space  uint64
	Object string
	Part   int64
}

// Objects keeps the values that were used last. It is safe for concurrent use.
type Objects struct {
	memory       *account.Memory
	mu           sync.Mutex
	budget, free int64
	recency      list.List
	byKey        map[Key]*list.Element
}

type object struct {
	key   Key
	value any
	size  int64
}

// objectOverhead is about what the map and the list spend on one value.
const objectOverhead = 256

// NewObjects returns a cache of at most budget bytes, which gives way to the account's shares.
func NewObjects(memory *account.Memory, budget int64) *Objects {
	c := &Objects{memory: memory, budget: budget, free: budget, byKey: map[Key]*list.Element{}}
	memory.AddCache(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.trim()
	})
	return c
}

// Budget is the most bytes that the cache holds.
func (c *Objects) Budget() int64 { return c.budget }

// Get returns a value, or nil.
func (c *Objects) Get(key Key) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byKey[key]
	if element == nil {
		return nil
	}
	c.recency.MoveToFront(element)
	return element.Value.(*object).value
}

// Put keeps a value that holds size bytes, unless it would push out most others.
func (c *Objects) Put(key Key, value any, size int64) {
	size += objectOverhead
	c.mu.Lock()
	defer c.mu.Unlock()
	if size > c.budget/4 || c.byKey[key] != nil {
		return
	}
	c.byKey[key] = c.recency.PushFront(&object{key, value, size})
	c.free -= size
	c.memory.Cache(size)
	c.trim()
}

// trim keeps an eighth of the budget under pressure, so that no cache is emptied for another's sake.
func (c *Objects) trim() {
	for c.free < 0 || c.free < c.budget-c.budget/8 && c.memory.Excess() > 0 {
		oldest := c.recency.Remove(c.recency.Back()).(*object)
		delete(c.byKey, oldest.key)
		c.free += oldest.size
		c.memory.Cache(-oldest.size)
	}
}
