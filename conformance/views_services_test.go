//go:build conformance

package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

var places = map[string]func(*testing.T) site{"folder": inFolder, "MinIO": inBucket}

type service = func(*lake.Table, context.Context, lakefmt.RunOptions) (lakefmt.Report, error)

// tendLater forces a service as if some time had passed, and returns the tasks that it did.
func (tb table) tendLater(t *testing.T, after time.Duration, run service) (tasks []string) {
	t.Helper()
	handle, err := testbed.Aged(tb.store, after).Table(tb.name)
	check(t, err)
	report, err := run(handle, t.Context(), lakefmt.RunOptions{Force: true})
	check(t, err)
	for _, step := range report.Steps {
		tasks = append(tasks, step.Task)
	}
	return tasks
}

// cluster lets the table's small file groups be merged.
func (tb table) cluster(t *testing.T) {
	t.Helper()
	config := tb.view(t).Config()
	config.Compact.GroupSize = lakefmt.DefaultConfig().Compact.GroupSize
	handle, err := testbed.Aged(tb.store, 0).Table(tb.name)
	check(t, err)
	_, err = handle.Configure(t.Context(), config, false)
	check(t, err)
	if tasks := tb.tendLater(t, 2*time.Hour, (*lake.Table).Compact); !slices.Contains(tasks, "cluster") {
		t.Fatalf("nothing was clustered: the tasks were %v", tasks)
	}
}

// clean lets all history expire, and has it deleted.
func (tb *table) clean(t *testing.T) {
	t.Helper()
	var tasks []string
	for hour := range 4 {
		tasks = append(tasks, tb.tendLater(t, time.Duration(30*24+hour)*time.Hour, (*lake.Table).Clean)...)
	}
	if !slices.Contains(tasks, "sweep") {
		t.Fatalf("nothing was deleted: the tasks were %v", tasks)
	}
	tb.restart(t)
}

// restart replaces the server, whose lease would have ended in the time that the services have skipped.
func (tb *table) restart(t *testing.T) {
	t.Helper()
	tb.server.Kill()
	server, err := testbed.ServeAt(strings.TrimPrefix(tb.server.URL, "http://"), tb.binary, tb.env, "--no-cron")
	check(t, err)
	t.Cleanup(server.Kill)
	tb.server = server
}

func (tb table) keys(t *testing.T, folder string) (keys []string) {
	t.Helper()
	objects, err := tb.store.List(t.Context(), storage.Listing{Folder: tb.name + "/" + folder})
	check(t, err)
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

func TestCapturesInIcebergAndDelta(t *testing.T) {
	t.Parallel()
	for place, open := range places {
		for name, table := range captureTables {
			if testing.Short() && !slices.Contains([]string{"folder/types", "MinIO/orders"}, place+"/"+name) {
				continue
			}
			t.Run(place+"/"+name, func(t *testing.T) {
				t.Parallel()
				// Several file groups give the clustering something to do.
				groupSize := len(strings.Join(capture(t, name+".expected"), "")) / 12
				tb := open(t).with(fmt.Sprintf("defaults: {compact: {group_size: %d}}", groupSize)).serve(t, table)
				records := capture(t, name)
				for batch := range slices.Chunk(records, len(records)/9+1) {
					tb.post(t, "", batch...)
					tb.run(t, "publish")
				}
				if !slices.ContainsFunc(tb.view(t).Status().Groups, func(g lakefmt.GroupStatus) bool { return g.Logs > 0 }) {
					t.Fatal("no change is in a log")
				}
				tb.expectViews(t, "with changes in logs", allWays)
				tb.compact(t)
				tb.expectViews(t, "after compaction", byPath)
				tb.cluster(t)
				tb.expectViews(t, "after clustering", byPath)
				tb.clean(t)
				tb.expectViews(t, "after cleaning", byPath)
				tb.run(t, "verify", tb.name)
			})
		}
	}
}

// round returns the nth of a series of requests, and applies it to a model. Each leaves the table with other rows.
func round(n int, model map[int]string) (events []string) {
	const keys = 40
	for id := n % 3; id < keys; id += 3 {
		if (id+n)%7 == 0 {
			events = append(events, event("d", n+1, counter(id, n)))
			delete(model, id)
		} else {
			events = append(events, event("u", n+1, counter(id, n)))
			model[id] = counter(id, n)
		}
	}
	return events
}

func modelRows(t *testing.T, model map[int]string) []row {
	var lines []string
	for _, line := range model {
		lines = append(lines, line)
	}
	return parseRows(t, lines...)
}

// Delta's log is trimmed behind a checkpoint, and Iceberg's old metadata is deleted.
func TestViewsOfALongHistory(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	for place, open := range places {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			tb, model := open(t).with("defaults: {publish: {every: 0s}}\n"+counters).serve(t, "t"), map[int]string{}
			const rounds = 45
			for n := range rounds {
				tb.send(t, round(n, model)...)
			}
			tb.expectViewRows(t, "before cleaning", byPath, testbed.ViewQuery{}, modelRows(t, model))
			tb.clean(t)
			for _, folder := range []string{"_delta_log/", ".hoodie/cdclake/iceberg/"} {
				if keys := tb.keys(t, folder); len(keys) >= rounds/2 {
					t.Errorf("%d objects are left in %s: %v", len(keys), folder, keys)
				}
			}
			tb.expectViewRows(t, "after cleaning", allWays, testbed.ViewQuery{}, modelRows(t, model))
			tb.send(t, round(rounds, model)...)
			// The table's clock is now ahead, and DuckDB's catalog client hides a snapshot until its time.
			tb.expectViewRows(t, "after another write", byPath, testbed.ViewQuery{}, modelRows(t, model))
			tb.run(t, "verify", tb.name)
		})
	}
}

func TestViewsWhileAWriterRuns(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	for place, open := range places {
		t.Run(place, func(t *testing.T) {
			tb, model := open(t).with("defaults: {publish: {every: 200ms}}\n"+counters).serve(t, "t"), map[int]string{}
			tb.send(t, round(0, model)...)
			tb.run(t, "publish")
			// committed numbers each state of the table by its rows.
			var committed sync.Map
			committed.Store(fmt.Sprint(sorted(modelRows(t, model))), 0)
			columns, done := tb.view(t).Schema(), make(chan struct{})
			go func() {
				defer close(done)
				eachWay(t, "during writes", allWays, func(w way) error { return tb.followRounds(w, columns, &committed) })
			}()
			defer func() { <-done }()
			for n := 1; ; n++ {
				select {
				case <-done:
					return
				case <-time.After(100 * time.Millisecond):
				}
				events := round(n, model)
				committed.Store(fmt.Sprint(sorted(modelRows(t, model))), n)
				tb.post(t, "table=t&publish=later", events...)
				if n%10 == 0 {
					tb.call(t, "compactor?force=true")
					tb.call(t, "cleaner?force=true")
				}
			}
		})
	}
}

// followRounds reads until it has seen the table change three times. Each answer must be a committed state, and no older than the last.
func (tb table) followRounds(w way, columns *schema.Schema, committed *sync.Map) error {
	for seen, last := 0, 0; seen < 3; {
		got, err := tb.readView(w, columns, testbed.ViewQuery{})
		if err != nil {
			return err
		}
		found, _ := committed.Load(fmt.Sprint(sorted(got)))
		n, ok := found.(int)
		if !ok || n < last {
			return fmt.Errorf("after the rows of round %d come those of round %v: %v", last, found, sorted(got))
		}
		if n > last {
			seen, last = seen+1, n
		}
	}
	return nil
}
