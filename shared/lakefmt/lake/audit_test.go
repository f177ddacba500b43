package lake_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

func TestDestructiveOperationsAreRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		table, ctx := f.replica(), lakefmt.WithActor(t.Context(), "token ops")
		write := func(batch lakefmt.Batch) {
			_, err := table.Write(ctx, &batch)
			f.must(err)
		}
		truncate := lakefmt.Event{Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: 9}}
		f.write(table, put(1, "secret", 1), put(2, "secret", 2), put(3, "secret", 3), remove(3, 4))
		write(lakefmt.Batch{Events: []lakefmt.Event{truncate}})
		f.write(table, put(1, "secret", 10), put(2, "secret", 11))
		write(lakefmt.Batch{Events: []lakefmt.Event{truncate, remove(2, 12)}})
		f.config.Retain.Changes = time.Hour
		_, err := table.Configure(ctx, &f.config, false)
		f.must(err)
		for range state.MaxAudit + 5 {
			write(lakefmt.Batch{Operation: lakefmt.OpInsertOverwriteTable, Events: puts(1, 1, "secret")})
		}

		audit := f.view().Audit()
		if len(audit) != 2+state.MaxAudit || audit[1].Operation != "shorten-retention" {
			t.Fatalf("the %d records begin with %v", len(audit), audit[:min(3, len(audit))])
		}
		if want := (lakefmt.Audit{Instant: audit[0].Instant, Operation: "truncate", Who: "token ops", Detail: "rows removed: 2"}); audit[0] != want {
			t.Errorf("the first record is %v, want %v", audit[0], want)
		}
		if slices.ContainsFunc(audit, func(a lakefmt.Audit) bool { return a.Who != "token ops" || a.Instant == 0 }) {
			t.Errorf("a record lacks who or when: %v", audit)
		}
		if last := f.view().Status().LastAudit; last == nil || last.Instant != f.view().Instant() {
			t.Errorf("the status has %v, and the last overwrite was at %s", last, f.view().Instant())
		}
	})
}
