package sim

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// script is a scenario in which a test says what happens, and all of it must succeed.
type script struct {
	*scenario
	r *replica
}

// newScript returns a partitioned table with small file groups, which is published as Hudi alone.
func newScript(mode lakefmt.LoggingMode) *scenario {
	s := &scenario{config: lakefmt.DefaultConfig(), slots: make([]*replica, 1)}
	s.config.Key, s.config.Partition, s.config.Logging = []string{"id"}, []lakefmt.PartitionField{{Name: "p"}}, mode
	s.config.Retain.Timeline, s.config.Compact.GroupSize = 0, 200
	s.config.Publish.Formats = onlyHudi
	s.world = newWorld(1, lake.Options{Memory: 64 << 20, Tuning: tuning.Limits{CheckpointEvery: 4, InlineBytes: 250}})
	s.source = &source{rng: s.rng, keys: 8, partitions: []string{"a", "b"}, partitioned: true}
	return s
}

// perform plays steps on such a table, and then calls the judges.
func perform(t *testing.T, mode lakefmt.LoggingMode, steps func(script)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := newScript(mode)
		s.narrate(t)
		s.alone(func(r *replica) { steps(script{s, r}) })
		s.finish()
		if s.failure != nil {
			t.Fatal(s.failure)
		}
	})
}

func eachMode(t *testing.T, test func(*testing.T, lakefmt.LoggingMode)) {
	t.Helper()
	for _, mode := range loggingModes {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

// elsewhere carries on with a new replica.
func (s script) elsewhere() script { return script{s.scenario, s.newReplica()} }

func (s script) expect(ok bool, format string, args ...any) {
	if !ok {
		s.check(fmt.Errorf(format, args...))
	}
}

// draft returns a request that puts keys, and deletes those whose number is negative.
func (s script) draft(ids ...int) *request {
	r := &request{op: lakefmt.OpUpsert}
	for _, id := range ids {
		if id < 0 {
			r.events = append(r.events, s.source.event(lakefmt.Delete, -id))
		} else {
			r.events = append(r.events, s.source.event(lakefmt.Put, id))
		}
	}
	return r
}

// operation is draft for a request with no positions.
func (s script) operation(op lakefmt.Operation, ids ...int) *request {
	r := s.draft(ids...)
	r.op, r.ordering, r.key, r.partition = op, byRequestKey, fmt.Sprint(op, s.source.events), "b"
	return r
}

func (s script) commit(r *request) lakefmt.Result {
	a := s.write(s.r.ctx, s.r, r, &s.config)
	s.check(a.err)
	return a.result
}

func (s script) put(ids ...int) { s.commit(s.draft(ids...)) }

func (s script) force(run service) { s.check(s.upkeep(s.r, run, lakefmt.RunOptions{Force: true})) }

// sleep is for time to pass on the world's clock.
func (s script) sleep(d time.Duration) { (&actor{s.world, "script"}).waitUntil(time.Now().Add(d)) }

// settle compacts, and cleans until all that may go has gone.
func (s script) settle() {
	s.force((*lake.Table).Compact)
	for range 4 {
		s.sleep(5 * lease)
		s.force((*lake.Table).Clean)
	}
}

// inspect holds a new view's answers against the ledger.
func (s script) inspect() *lake.View {
	view, err := s.r.table.View(s.r.ctx)
	s.check(err)
	if err == nil {
		s.check(s.ledger.checkAll(s.r.ctx, view, len(s.ledger.commits)))
	}
	return view
}

func (w *world) objects() []storage.Object {
	objects, err := w.folder.List(context.Background(), storage.Listing{})
	w.check(err)
	return objects
}

// expectTidy wants one base file for each file group and no other data file, as settle leaves them.
func (s script) expectTidy() {
	var files []string
	for _, object := range s.objects() {
		if _, ok := groupfile.ParseDataFile(object.Key); ok {
			files = append(files, object.Key)
		}
	}
	if view := s.inspect(); view != nil {
		s.expect(len(files) == len(view.Status().Groups), "files %v for file groups %+v", files, view.Status().Groups)
	}
}
