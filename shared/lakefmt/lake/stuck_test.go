package lake_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

func TestAWriterWaitsQuietlyForALongPublicationOfItsOwnProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		var stats atomic.Int64
		began := make(chan struct{}, 1000)
		g.writer = g.hookedReplica(func(verb, key string) error {
			// The marker follows the files, however many of those are written at once.
			if verb == "create" && (strings.HasSuffix(key, ".parquet") || strings.HasSuffix(key, ".replacecommit")) {
				began <- struct{}{}
				time.Sleep(20 * time.Second)
			}
			if verb == "stat" && stats.Add(1) > 1000 {
				return errors.New("the store is asked without a pause")
			}
			return nil
		})
		var compactor sync.WaitGroup
		defer compactor.Wait()
		compactor.Go(func() {
			if _, err := g.writer.Compact(t.Context(), lakefmt.RunOptions{}); err != nil {
				t.Error(err)
			}
		})
		<-began
		start := time.Now()
		g.set(0, 1, "late")
		if waited := time.Since(start); waited < 30*time.Second {
			t.Errorf("the write waited %s, which is less than a lease", waited)
		}
		g.expectModel()
	})
}
