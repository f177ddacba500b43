package lake_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestAPackThatKeepsDyingShowsAndHoldsUpNoCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		g.config.Compact.GroupSize = 1 << 20
		_, err := g.writer.Configure(t.Context(), &g.config, false)
		g.must(err)
		shows := func() bool {
			return slices.ContainsFunc(g.view().Status().Notices, func(n lakefmt.Notice) bool { return n.Code == "pack-stuck" })
		}
		time.Sleep(3 * time.Hour)
		if shows() {
			t.Error("it shows before any compactor has run")
		}
		// Only the pack is uploaded. Its process dies just then.
		ctx, die := context.WithCancel(t.Context())
		defer die()
		report, err := g.hookedReplica(func(verb, key string) error {
			if verb == "create" && strings.Contains(key, "/uploads/") {
				die()
			}
			return ctx.Err()
		}).Compact(ctx, lakefmt.RunOptions{})
		if err == nil || g.view().Status().Groups[0].Logs > 0 || !shows() {
			t.Errorf("the run gives %+v, %v, and the status is %+v", report.Steps, err, g.view().Status())
		}
		_, err = g.replica().Compact(t.Context(), lakefmt.RunOptions{})
		if err != nil || shows() {
			t.Errorf("it shows after a whole run, which gives %v", err)
		}
		g.expectModel()
	})
}
