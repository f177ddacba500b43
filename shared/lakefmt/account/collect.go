package account

import (
	"runtime/debug"
	"runtime/metrics"
)

// largeStep is the least that is worth a collection of its own.
const largeStep = 8 << 20

// collectFor frees garbage before a step that takes many bytes at once, if they would not fit under Go's memory limit.
// The runtime would allocate first and collect afterwards, and it knows nothing of mapped pages.
func (m *Memory) collectFor(bytes int64) {
	// The bytes are seldom alone: they are decoded, and then encoded.
	const copies = 3
	if bytes >= max(m.Total()/12, largeStep) {
		collectUnlessFree(copies * uint64(bytes))
	}
}

func collectUnlessFree(bytes uint64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	resident, limit := samples[0].Value.Uint64()-samples[1].Value.Uint64(), samples[2].Value.Uint64()
	if resident+bytes > limit {
		debug.FreeOSMemory()
	}
}
