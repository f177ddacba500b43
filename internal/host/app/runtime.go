package app

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

const (
	// gcPercent saves about a tenth of a load's CPU time over Go's default. Higher values only take more memory.
	gcPercent = 200
	// unmanaged is what Go's limit does not count, chiefly the program's own text.
	unmanaged = 32 << 20
	// rowsPerBudget is how many copies of a row must fit in the budget. Those of a larger one lie on disk.
	rowsPerBudget = 32
)

// TuneRuntime fits Go's collector and scheduler to the settings. GOGC, GOMEMLIMIT and GOMAXPROCS override it.
func TuneRuntime(s *settings.Settings) {
	if _, inFolder := folderOf(cmp.Or(s.Shorthand.Path, s.LakeURL)); inFolder && os.Getenv("GOMAXPROCS") == "" {
		addSyncThreads()
	}
	if budget := s.Memory; os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget - budget/10 - min(unmanaged, budget/4))
	}
	paging.Above(s.Memory / rowsPerBudget)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// addSyncThreads is for a lake in a folder. A thread that syncs a file keeps its
// slot in the scheduler for up to 10 ms, during which its core would stand idle.
var addSyncThreads = sync.OnceFunc(func() { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2) })
