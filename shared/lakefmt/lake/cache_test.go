package lake_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func TestRowsThatOutgrowMemoryComeFromTheDisk(t *testing.T) {
	for _, disk := range []int64{0, 64 << 20} {
		synctest.Test(t, func(t *testing.T) {
			f, old := newFixture(t), strings.Repeat("old", 100)
			f.options = lake.Options{Memory: 1 << 20, DiskCache: disk, Scratch: t.TempDir()}
			table := f.replica()
			for from := 0; from < 2000; from += 100 {
				f.write(table, puts(from, 100, old)...)
			}
			// Another replica's change must win over what is on the disk.
			f.write(f.replica(), put(7, "other", 0))
			f.store.reset()
			result := f.write(table, puts(0, 100, "new")...)
			if reads := f.store.count("get", ".parquet"); (reads == 0) != (disk > 0) {
				t.Errorf("with %d bytes of disk, it reads base files %d times", disk, reads)
			}
			view, seen := f.view(), 0
			for change, err := range view.Changes(t.Context(), lakefmt.ChangeQuery{After: result.Instant - 1, Through: result.Instant}) {
				f.must(err)
				id, before, _ := strings.Cut(f.text(view, change.Before), ":")
				seen++
				if before != map[bool]string{false: old, true: "other"}[id == "7"] {
					t.Errorf("row %s was %q", id, before)
				}
			}
			if seen != 100 {
				t.Errorf("the feed has %d changes", seen)
			}
		})
	}
}

func TestABaseFileThatWasEncodedEarlyGetsItsCommitsInstant(t *testing.T) {
	for _, rival := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.options.Tuning.InlineBytes = 1000
			loader, other := f.replica(), f.replica()
			for _, writer := range []*lake.Table{loader, other} {
				f.write(writer, put(0, "warm", 0))
			}
			f.write(loader) // It catches up.
			if rival {
				// It commits while the loader uploads, and so passes the instant that the loader proposed.
				time.AfterFunc(roundTrip/2, func() { f.write(other, put(0, "rival", 0)) })
			}
			start := time.Now()
			result, err := loader.Write(t.Context(), &lakefmt.Batch{Operation: lakefmt.OpBulkInsert, Events: puts(1, 500, "loaded")})
			f.must(err)
			if early := result.Instant.Time().Equal(start); early == rival {
				t.Errorf("with a rival %t, the commit that began at %v has the instant %v", rival, start, result.Instant)
			}
			// Verifying holds each row's commit time against the index.
			if rows := f.rows(); len(rows) != 501 {
				t.Errorf("there are %d rows", len(rows))
			}
		})
	}
}
