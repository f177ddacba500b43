package account

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestWhatTheAccountMissesIsTakenFromCachesAndOptionalHolds(t *testing.T) {
	const total, limit = 1600, 2500
	for _, c := range []struct {
		used, excess int64
		spares       bool
	}{{1200, -400, true}, {2000, 0, true}, {2300, 300, true}, {9000, 400, false}} {
		m := &Memory{options: Options{Total: total}}
		m.ceiling.Store(total)
		m.Open(Committing).Count(700)
		m.Cache(500)
		m.audit(c.used, limit)
		if excess, spares := m.Excess(), m.Open(Publishing).TryHold(200); excess != c.excess || spares != c.spares {
			t.Errorf("with %d bytes in use, caches must drop %d, and 200 more are spared: %t", c.used, excess, spares)
		}
		if err := m.Open(Reading).Hold(t.Context(), 200); err != nil {
			t.Errorf("with %d bytes in use, what work needs is refused: %v", c.used, err)
		}
	}
}

func TestCollectionsKeepAuditingTheAccount(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	m := New(Options{Total: 1 << 20})
	for _, c := range []struct{ limit, ceiling int64 }{{1, 1 << 19}, {1 << 50, 1 << 20}} {
		debug.SetMemoryLimit(c.limit)
		for m.ceiling.Load() != c.ceiling {
			runtime.GC()
			runtime.Gosched()
		}
	}
}
