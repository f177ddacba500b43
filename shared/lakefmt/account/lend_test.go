package account

import (
	"runtime/debug"
	"testing"
)

func TestLentMemoryComesOffTheCachesAndTheCollectorsLimit(t *testing.T) {
	const limit, total = 64 << 30, 32 << 20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	m := New(Options{Total: total, Scratch: t.TempDir()})
	expectLent := func(when string, bytes int64) {
		t.Helper()
		if now, excess := debug.SetMemoryLimit(-1), m.Excess(); now != limit-bytes || excess != bytes-total {
			t.Errorf("%s, the limit is %d and the caches' excess %d", when, now, excess)
		}
	}
	repay := m.Lend(total)
	expectLent("while lent", total)
	repay()
	expectLent("afterwards", 0)
}
