package paging

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// limit keeps changes of the garbage collector's limit apart.
var limit struct {
	sync.Mutex
	// onDisk is the size of the buffers that lie in files, and raised what the limit has gained for them.
	onDisk, raised int64
}

// Lend lowers the collector's limit by some bytes, or at most by half, until repay is called.
func Lend(bytes int64) (repay func()) {
	limit.Lock()
	defer limit.Unlock()
	cut := min(bytes, ownLimit()/2)
	shiftLimit(-cut)
	return func() {
		limit.Lock()
		defer limit.Unlock()
		shiftLimit(cut)
	}
}

// MakeRoom is for work on a mapped record. If that is large, it frees memory for the pages that it reads between evictions, until done is called.
func MakeRoom(size int) (done func()) {
	if !IsLarge(size) {
		return func() {}
	}
	done = Lend(int64(size))
	enforceLimit()
	return done
}

// enforceLimit does at once what the runtime would do beside the work, which is too late.
func enforceLimit() {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	if samples[0].Value.Uint64()-samples[1].Value.Uint64() > samples[2].Value.Uint64() {
		debug.FreeOSMemory()
	}
}

// exempt raises the limit for buffers in files, which the collector takes for memory.
// Up to half of the limit they still count, and that leaves room for their pages between evictions.
func exempt(bytes int64) {
	limit.Lock()
	defer limit.Unlock()
	limit.onDisk += bytes
	raised := max(limit.onDisk-ownLimit()/2, 0)
	shiftLimit(raised - limit.raised)
	limit.raised = raised
}

func ownLimit() int64 { return debug.SetMemoryLimit(-1) - limit.raised }

// shiftLimit leaves a process that has no limit without one.
func shiftLimit(by int64) {
	if now := debug.SetMemoryLimit(-1); by != 0 && now < math.MaxInt64 {
		debug.SetMemoryLimit(now + by)
	}
}
