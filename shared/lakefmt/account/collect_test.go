package account

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestGarbageIsCollectedBeforeALargeStepNearTheLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	for _, c := range []struct {
		bytes, limit int64
		collections  uint32
	}{{1 << 30, 2 << 30, 1}, {1 << 30, math.MaxInt64, 0}, {1 << 20, 1, 0}} {
		debug.SetMemoryLimit(c.limit)
		before := forced()
		if err := New(Options{Total: 4 << 30}).Open(Committing).Hold(t.Context(), c.bytes); err != nil {
			t.Fatal(err)
		}
		if got := forced() - before; got != c.collections {
			t.Errorf("%d bytes under a limit of %d brought %d collections", c.bytes, c.limit, got)
		}
	}
}
