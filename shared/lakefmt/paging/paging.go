// Package paging keeps bytes in temporary files that are mapped, so that they are slices like any others.
//
// A page of such a file counts as the process's memory from when it is used until it is evicted, which hands it back to
// the system's file cache. The system would do that only once it ran short, so this package does it sooner.
package paging

import (
	"iter"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	// evictEvery is how many bytes work gets through between evictions.
	// It is small because the system maps 64 KiB around each row that is read out of order.
	evictEvery = 256 << 10
	// tick is the time between evictions during one long step, such as the compression of a very large row.
	tick = time.Millisecond
	// After busyTicks with no sign of work, a buffer that is merely kept gets idleTick.
	busyTicks, idleTick = 1000, 100 * time.Millisecond
)

// A region is mapped memory. It is no slice, which would keep a buffer from becoming garbage.
type region struct{ start, size uintptr }

func regionOf(b []byte) region {
	return region{uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))}
}

// regions are those of the whole process.
var regions = struct {
	any     atomic.Bool
	touched atomic.Int64
	busy    chan struct{}
	// mu orders eviction before unmapping. Afterwards the addresses may hold other memory, which eviction would zero.
	mu  sync.RWMutex
	all map[region]struct{}
}{busy: make(chan struct{}, 1), all: map[region]struct{}{}}

// Map maps a range of a file for reading. It may reach past the end: those bytes can be read once [Write] has written them.
func Map(file *os.File, offset int64, size int) ([]byte, error) {
	mapping, err := mapFile(file, offset, size)
	if err == nil {
		regionOf(mapping).add()
	}
	return mapping, err
}

// Unmap ends a mapping. Nobody may use its bytes afterwards.
func Unmap(mapping []byte) {
	regionOf(mapping).remove()
	unmap(mapping)
}

func (r region) add() {
	regions.mu.Lock()
	defer regions.mu.Unlock()
	regions.all[r] = struct{}{}
	regions.any.Store(true)
	wake()
}

func wake() {
	select {
	case regions.busy <- struct{}{}:
	default:
	}
}

func (r region) remove() {
	regions.mu.Lock()
	defer regions.mu.Unlock()
	delete(regions.all, r)
	regions.any.Store(len(regions.all) > 0)
}

// Touch reports bytes that were read or written, and may be mapped. Loops over many rows call it, to have the pages behind them evicted.
func Touch(bytes int) {
	if regions.any.Load() && regions.touched.Add(int64(bytes)) >= evictEvery {
		evict()
		wake()
	}
}

// Bits cuts bytes that may be mapped into parts, and reports each to [Touch]. It is for a step that would otherwise read all at one go.
func Bits(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for bit := range slices.Chunk(b, evictEvery) {
			if !yield(bit) {
				return
			}
			Touch(len(bit))
		}
	}
}

func evict() {
	regions.touched.Store(0)
	regions.mu.RLock()
	defer regions.mu.RUnlock()
	for r := range regions.all {
		r.evict()
	}
}

// The evictor starts with the process, so that it belongs to no synctest bubble.
func init() { go keepEvicting() }

// keepEvicting never returns. It sleeps while nothing is mapped.
func keepEvicting() {
	for range regions.busy {
		for idle := 0; regions.any.Load(); idle++ {
			pause := tick
			if idle > busyTicks {
				pause = idleTick
			}
			select {
			case <-regions.busy:
				idle = 0
			case <-time.After(pause):
				evict()
			}
		}
	}
}
