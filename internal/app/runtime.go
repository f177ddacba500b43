package app

import (
	"os"
	"runtime/debug"
)

const (
	// gcPercent saves about a tenth of a load's CPU time over Go's default. Higher values only take more memory.
	gcPercent = 200
	// unmanaged is what Go's limit does not count, chiefly the program's own text.
	unmanaged = 32 << 20
)

// LimitMemory fits the garbage collector to the process's budget. GOGC and GOMEMLIMIT override it.
func LimitMemory(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget - budget/10 - min(unmanaged, budget/4))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
