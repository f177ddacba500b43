package account

import (
	"runtime"
	"runtime/metrics"
	"weak"
)

// The account knows only what is reported to it, and libraries, pools and the runtime report nothing.
// So each garbage collection audits it: if too little is left under Go's memory limit, caches and optional holds make up for that.
// The collector would otherwise run without a pause, and then pass the limit.

// breathingRoom is the part of the limit that is kept for garbage: a fifth.
const breathingRoom = 5

// auditAfterCollections goes on until the account is garbage itself.
func auditAfterCollections(account weak.Pointer[Memory]) {
	// A pointer inside keeps the runtime from batching the bait with other small objects.
	bait := new(*byte)
	runtime.AddCleanup(bait, func(account weak.Pointer[Memory]) {
		if m := account.Value(); m != nil {
			m.audit(readHeap())
			auditAfterCollections(account)
		}
	}, account)
}

// readHeap returns what the last collection could not free, the runtime's own memory included, and Go's limit.
func readHeap() (used, limit int64) {
	samples := []metrics.Sample{
		{Name: "/gc/gomemlimit:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return value(1) + value(2) - value(3) - value(4) - value(5) - value(6), value(0)
}

// audit sets the ceiling until the next collection. What was measured may be over already, so half of the account always stays.
func (m *Memory) audit(used, limit int64) {
	spare := min(limit-limit/breathingRoom-used, m.Total())
	m.ceiling.Store(max(min(m.held.Load()+m.cached.Load()+spare, m.Total()), m.Total()/2))
}
