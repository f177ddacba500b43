package account

import (
	"slices"
	"sync"
	"sync/atomic"
)

// evictEvery is how many bytes work gets through before the pages that it has read are handed back.
// It is small because the system maps 64 KiB around each row that is read out of order.
const evictEvery = 256 << 10

// mapped holds the arenas' mappings. A page of one counts as the process's memory from when it
// is read until it is handed back to the system's file cache, which the system would do only once it ran short.
type mapped struct {
	any     atomic.Bool
	touched atomic.Int64
	// mu orders eviction before unmapping. Afterwards the addresses may hold other memory, which eviction would zero.
	mu  sync.RWMutex
	all [][]byte
}

// Touch reports bytes that were read or written, and may lie in an arena's file. Loops over many rows
// call it, so that the pages behind them stop counting as the process's memory.
func (s *Share) Touch(bytes int) {
	if s == nil {
		return
	}
	s.memory.collectFor(int64(bytes))
	m := &s.memory.mapped
	if !m.any.Load() || m.touched.Add(int64(bytes)) < evictEvery {
		return
	}
	m.touched.Store(0)
	s.makeRoomFor(int64(bytes))
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, mapping := range m.all {
		evictPages(mapping)
	}
}

func (s *Share) addMapping(mapping []byte) {
	s.editMappings(func(all [][]byte) [][]byte { return append(all, mapping) })
}

func (s *Share) removeMapping(mapping []byte) {
	s.editMappings(func(all [][]byte) [][]byte {
		return slices.DeleteFunc(all, func(other []byte) bool { return &other[0] == &mapping[0] })
	})
}

func (s *Share) editMappings(edit func([][]byte) [][]byte) {
	if s == nil {
		return
	}
	m := &s.memory.mapped
	m.mu.Lock()
	defer m.mu.Unlock()
	m.all = edit(m.all)
	m.any.Store(len(m.all) > 0)
}
