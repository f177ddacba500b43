package lake_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func (f *fixture) copyTo(folder string) {
	f.Helper()
	c, err := lake.Open(f.store, f.options).OpenCopy(f.Context(), "notes", storage.Sub(f.store, folder), nil)
	f.must(err)
	f.must(c.Look(f.Context()))
	f.must(c.Fetch(f.Context(), lake.FetchOptions{}))
	if verdict, err := c.Verify(f.Context()); err != nil || len(verdict.Problems) > 0 {
		f.Fatalf("the copy would have %v: %v", verdict.Problems, err)
	}
	_, err = c.Commit(f.Context())
	f.must(err)
}

func TestAnErasedRowComesBackFromNoRestoreRenameOrCopy(t *testing.T) {
	eachKindOfTable(t, func(f *fixture) {
		ctx, l := f.Context(), lake.Open(f.store, f.options)
		f.live(f.replica())
		then := f.view().Instant()
		f.must(f.replica().SetSavepoint(ctx, "s", then, false))
		for _, names := range [][2]string{{"notes", "away"}, {"away", "notes"}} {
			_, err := l.Rename(ctx, names[0], names[1], lakefmt.DepartOptions{})
			f.must(err)
		}
		f.copyTo("backup/")
		if !slices.ContainsFunc(f.holders(victim), func(key string) bool { return strings.HasPrefix(key, "backup/") }) {
			f.Fatal("the copy lacks the row")
		}
		f.write(f.replica(), person("a", "changed", 100))
		_, err := f.replica().Erase(ctx, lakefmt.Erasure{Keys: [][]string{{victim}}})
		f.must(err)
		if _, err := f.replica().Restore(ctx, then, lakefmt.RestoreOptions{}); !errors.Is(err, lakefmt.ErrConflict) {
			f.Errorf("a restore amid the erasure gave %v", err)
		}
		f.copyTo("backup/")
		f.finishRedactions()
		if restored := f.restore(f.replica(), then); restored.Counts != (lakefmt.Counts{Updated: 1}) {
			f.Errorf("the restore reports %+v", restored)
		}
		f.copyTo("backup/")
		if keys := f.holders(victim); len(keys) > 0 {
			f.Errorf("the row is still in %q", keys)
		}
	})
}
