package app_test

import (
	"runtime/debug"
	"testing"

	"github.com/cdclake/cdclake/internal/host/app/apptest"
)

func TestLentMemoryComesOffTheCachesAndTheCollectorsLimit(t *testing.T) {
	const limit = 64 << 30
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	a := apptest.New(t)
	all := a.Lake.Account().Total()
	repay := a.LendMemory(all)
	if now, excess := debug.SetMemoryLimit(-1), a.Lake.Account().Excess(); now != limit-all || excess != 0 {
		t.Errorf("while lent, the limit is %d and the caches' excess %d", now, excess)
	}
	repay()
	if now, excess := debug.SetMemoryLimit(-1), a.Lake.Account().Excess(); now != limit || excess != -all {
		t.Errorf("afterwards, the limit is %d and the caches' excess %d", now, excess)
	}
}
