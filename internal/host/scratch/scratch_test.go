package scratch_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/scratch"
)

func TestOnlyAnAbandonedFolderIsSwept(t *testing.T) {
	parent, past := t.TempDir(), time.Now().Add(-time.Hour)
	owned, abandoned, next := scratch.New(parent), scratch.New(parent), scratch.New(parent)
	ownedLock, abandonedLock := filepath.Join(owned.Path, "lock"), filepath.Join(abandoned.Path, "lock")
	err := errors.Join(owned.Make(), os.Mkdir(abandoned.Path, 0o700), os.WriteFile(abandonedLock, nil, 0o600),
		os.Chtimes(ownedLock, past, past), os.Chtimes(abandonedLock, past, past), next.Make())
	if err != nil {
		t.Fatal(err)
	}
	next.Remove()
	if left, _ := filepath.Glob(filepath.Join(parent, "*")); len(left) != 1 || left[0] != owned.Path {
		t.Errorf("%v are left, want only %s", left, owned.Path)
	}
	owned.Remove()
}
