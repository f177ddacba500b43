package app

import (
	"math"
	"runtime/debug"
	"sync"
)

// lending keeps changes of the collector's limit apart.
var lending sync.Mutex

// LendMemory leaves bytes of the budget to a child process until repay is called: the caches give way, and the collector's limit falls.
func (a *App) LendMemory(bytes int64) (repay func()) {
	a.Lake.Account().Cache(bytes)
	lending.Lock()
	defer lending.Unlock()
	var cut int64
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		cut = min(bytes, limit/2)
		debug.SetMemoryLimit(limit - cut)
	}
	return func() {
		a.Lake.Account().Cache(-bytes)
		lending.Lock()
		defer lending.Unlock()
		debug.SetMemoryLimit(debug.SetMemoryLimit(-1) + cut)
	}
}
