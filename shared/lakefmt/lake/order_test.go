package lake_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

var places = &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "x bigint", "y bigint", "note string", "tags json"), Whole: true}

type place struct {
	x, y int64
	note string
}

// plane is a table of random points that is to be clustered by both axes, with a model of its rows.
type plane struct {
	*fixture
	writer *lake.Table
	rng    *rand.Rand
	model  map[int]place
	log    uint64
}

const planeRows, planeGroupSize = 1600, 1400

func newPlane(t *testing.T, configure ...func(*lakefmt.Config)) *plane {
	p := &plane{fixture: newFixture(t), rng: rand.New(rand.NewPCG(1, 9)), model: map[int]place{}}
	p.config.ClusterBy, p.config.Compact.GroupSize, p.config.Publish.Formats = []string{"x", "y"}, planeGroupSize, []lakefmt.Format{lakefmt.Hudi}
	p.options.Tuning.ShardKeys = 500
	for _, edit := range configure {
		edit(&p.config)
	}
	p.writer = p.replica()
	p.scatter(0, planeRows)
	return p
}

func (p *plane) event(id int, at place) lakefmt.Event {
	p.log++
	row := schema.Row{}.AppendInt(int64(id)).AppendInt(at.x).AppendInt(at.y).AppendString(at.note).AppendNull(schema.Object)
	return lakefmt.Event{Shape: places, Row: row, Position: lakefmt.Position{Log: p.log}}
}

// edit writes some rows anew, and deletes those for which change gives false.
func (p *plane) edit(from, count int, change func(*place) bool) {
	var events []lakefmt.Event
	for id := from; id < from+count; id++ {
		at := p.model[id]
		keep := change(&at)
		p.model[id], events = at, append(events, p.event(id, at))
		if !keep {
			events[len(events)-1].Kind = lakefmt.Delete
			delete(p.model, id)
		}
	}
	p.write(p.writer, events...)
}

func (p *plane) scatter(from, count int) {
	p.edit(from, count, func(at *place) bool {
		at.x, at.y = p.rng.Int64N(1e5), p.rng.Int64N(1e5)
		return true
	})
}

func (p *plane) annotate(from, count int, note string) {
	p.edit(from, count, func(at *place) bool {
		at.note = note
		return true
	})
}

func (p *plane) erase(from, count int) { p.edit(from, count, func(*place) bool { return false }) }

// compact returns the tasks that committed something.
func (p *plane) compact(force bool) (tasks []string) {
	p.Helper()
	report, err := p.replica().Compact(p.Context(), lakefmt.RunOptions{Force: force})
	p.must(err)
	for _, step := range report.Steps {
		tasks = append(tasks, step.Task)
	}
	return tasks
}

func (p *plane) hookedReplica(hook func(verb, key string) error) *lake.Table {
	table, err := lake.Open(hooked{p.store, hook}, p.options).Table("notes")
	p.must(err)
	return table
}

func (p *plane) expectModel() {
	p.Helper()
	var want []string
	for id, at := range p.model {
		want = append(want, fmt.Sprintf("%d:%d:%d:%s:", id, at.x, at.y, at.note))
	}
	slices.Sort(want)
	if got := p.rows(); !slices.Equal(got, want) {
		p.Errorf("the table has %d rows, which are not the %d of the model", len(got), len(want))
	}
}

// opened returns the share of the groups whose bounds hold a row's value, on average, for the worse axis.
func (p *plane) opened() float64 {
	view, groups := p.view(), map[uint64][2][]int64{}
	for record, err := range view.Rows(p.Context(), lakefmt.RowQuery{AsOf: lakefmt.Latest}) {
		p.must(err)
		values, err := view.Schema().Split(record.Row, nil)
		p.must(err)
		g := groups[record.Next.Group]
		groups[record.Next.Group] = [2][]int64{append(g[0], values[1].Int()), append(g[1], values[2].Int())}
	}
	var opened [2]int
	for _, g := range groups {
		for axis := range 2 {
			low, high := slices.Min(g[axis]), slices.Max(g[axis])
			for _, at := range p.model {
				if v := [2]int64{at.x, at.y}[axis]; low <= v && v <= high {
					opened[axis]++
				}
			}
		}
	}
	return float64(max(opened[0], opened[1])) / float64(len(groups)*len(p.model))
}

func (p *plane) expectClustered() {
	p.Helper()
	p.expectModel()
	if share := p.opened(); share > 0.4 {
		p.Errorf("a point filter opens %.2f of the %d groups", share, len(p.view().Status().Groups))
	}
}

func (p *plane) feed(key ...string) (changes []string) {
	view := p.view()
	for change, err := range view.Changes(p.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest, Key: key}) {
		p.must(err)
		changes = append(changes, fmt.Sprintf("%s <%s >%s", change.Instant, p.text(view, change.Before), p.text(view, change.After)))
	}
	return changes
}

func TestOrderingChangesNoAnswerAndKeepsWhatTheIndexKnows(t *testing.T) {
	for _, mode := range []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.OpKeyOnly} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlane(t, func(c *lakefmt.Config) { c.Logging = mode })
			stale := p.event(5, place{note: "stale"})
			p.annotate(0, 50, "a")
			feed, history := p.feed(), p.feed("5")
			if share := p.opened(); share < 0.9 {
				t.Fatalf("before any ordering, a filter opens only %.2f of the groups", share)
			}
			p.compact(true)
			for range 2 {
				p.expectClustered()
				if !slices.Equal(p.feed(), feed) || !slices.Equal(p.feed("5"), history) {
					t.Error("the feed has changed")
				}
				if result := p.write(p.replica(), stale); result.Replays != 1 {
					t.Errorf("an old event gives %+v", result)
				}
				// This merges the moves into the index.
				if tasks := p.compact(true); slices.Contains(tasks, "order") || slices.Contains(tasks, "cluster") {
					t.Errorf("a clustered table gets %v", tasks)
				}
			}
		})
	}
}

func TestOrderingWaitsForEnoughRowsAndForQuietButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlane(t)
		ordersAfter := func(pause time.Duration) bool {
			time.Sleep(pause)
			return slices.Contains(p.compact(false), "order")
		}
		if ordersAfter(time.Minute) || !ordersAfter(time.Hour) {
			t.Error("the first ordering did not come after quiet_for")
		}
		p.scatter(planeRows, 10)
		if ordersAfter(24 * time.Hour) {
			t.Error("ten rows were enough")
		}
		p.compact(true)
		p.scatter(2*planeRows, 400)
		rounds := 0
		for ; rounds < 20 && !ordersAfter(31*time.Minute); rounds++ {
			p.annotate(2*planeRows, 1, fmt.Sprint(rounds))
		}
		if rounds != 7 {
			t.Errorf("a partition that is never quiet was ordered after %d half hours", rounds)
		}
		p.expectClustered()
	})
}

func TestLaterWritesAndServicesKeepTheOrder(t *testing.T) {
	for _, mode := range []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.OpKeyOnly} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlane(t, func(c *lakefmt.Config) { c.Logging, c.Compact.QuietFor = mode, 1000*time.Hour })
			p.compact(true)
			unclustered := func() (rows int64) {
				for _, g := range p.view().Status().Groups {
					if g.Clustered == 0 {
						rows += g.Rows
					}
				}
				return rows
			}
			p.writer = p.replica()
			p.annotate(0, 100, "a")
			p.scatter(100, 40)
			p.scatter(planeRows, 10)
			if rows := unclustered(); rows != 50 {
				t.Errorf("40 rows have moved and 10 are new, and %d are unclustered", rows)
			}
			p.expectClustered()

			p.annotate(140, planeRows-140, strings.Repeat("n", 20))
			if tasks := p.compact(false); !slices.Contains(tasks, "split") || unclustered() != 50 {
				t.Errorf("after %v, %d rows are unclustered", tasks, unclustered())
			}
			p.expectClustered()

			p.erase(300, planeRows-300)
			groups := len(p.view().Status().Groups)
			if tasks := p.compact(true); !slices.Contains(tasks, "order") || unclustered() != 0 || len(p.view().Status().Groups) > groups/4 {
				t.Errorf("after %v, %d sparse groups have become %+v", tasks, groups, p.view().Status().Groups)
			}
			p.expectModel()
		})
	}
}

func TestASteadyWriterCannotStarveAnOrdering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlane(t, func(c *lakefmt.Config) { c.Compact.MaxLogs, c.Compact.MaxLogShare = 1000, 1000 })
		var writing sync.WaitGroup
		done, writes := make(chan struct{}), 0
		writing.Go(func() {
			for ; writes < 2000; writes++ {
				select {
				case <-done:
					return
				case <-time.After(5 * time.Millisecond):
				}
				[]func(int, int){p.scatter, p.erase}[writes%2](writes*7%100, 1)
			}
		})
		tasks := p.compact(true)
		close(done)
		writing.Wait()
		if !slices.Contains(tasks, "order") || writes < 10 || writes == 2000 {
			t.Errorf("%v were done beside %d writes", tasks, writes)
		}
		p.expectClustered()
	})
}

func TestAnOrderingGoesOnWhereAnotherRunLeftIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlane(t, func(c *lakefmt.Config) { c.Retain, c.Compact.QuietFor = lakefmt.Retention{}, 0 })
		slowUploads := func(verb, key string) error {
			if verb == "create" && strings.Contains(key, "/uploads/") {
				time.Sleep(8 * time.Second)
			}
			return nil
		}
		runs, staged, done := 0, 0, false
		for ; !done && runs < 20; runs++ {
			report, err := p.hookedReplica(slowUploads).Compact(t.Context(), lakefmt.RunOptions{Budget: 30 * time.Second})
			p.must(err)
			for _, step := range report.Steps {
				if step.Task == "order" && !done && step.Files <= staged {
					t.Fatalf("after %d files were staged: %+v", staged, step)
				} else if step.Task == "order" {
					staged, done = step.Files, done || step.Instant != 0
				}
			}
			p.scatter(3*runs, 2)
			p.erase(3*runs+2, 1)
			for range 3 {
				time.Sleep(time.Hour)
				_, err = p.replica().Clean(t.Context(), lakefmt.RunOptions{Force: true})
				p.must(err)
			}
		}
		if runs < 2 || !done {
			t.Errorf("after %d runs, done is %t", runs, done)
		}
		p.expectClustered()
	})
}

func TestAnOrderingIsFinishedWithoutItsAuthorAndItsStagedFiles(t *testing.T) {
	for _, fate := range []string{"kept", "lost", "damaged"} {
		synctest.Test(t, func(t *testing.T) {
			p, staged := newPlane(t, func(c *lakefmt.Config) { c.Compact.QuietFor = 0 }), map[string][]byte{}
			uploads := 0
			_, err := p.hookedReplica(func(verb, key string) error {
				switch {
				case verb == "created" && strings.Contains(key, "/uploads/") && uploads < 12:
					uploads++
					staged[key], _ = p.store.Get(t.Context(), key)
					p.scatter(2*uploads, 1)
					p.erase(2*uploads+1, 1)
				case verb == "create" && strings.HasSuffix(key, ".parquet"):
					return storage.ErrUnavailable
				}
				return nil
			}).Compact(t.Context(), lakefmt.RunOptions{})
			if !errors.Is(err, storage.ErrUnavailable) || len(staged) < 12 {
				t.Fatalf("%d files were staged, and then: %v", len(staged), err)
			}
			for _, key := range slices.Sorted(maps.Keys(staged)) {
				p.must(p.store.Delete(t.Context(), key))
				if fate == "damaged" {
					staged[key][len(staged[key])/4] ^= 1
				}
				if fate != "lost" {
					p.must(p.store.Create(t.Context(), key, staged[key]))
				}
			}
			p.expectClustered()
			p.writer = p.replica()
			p.annotate(100, 50, "after")
			p.expectClustered()
			if status := p.view().Status(); status.Unpublished > 0 {
				t.Errorf("with the staged files %s, %d publications are unfinished", fate, status.Unpublished)
			}
		})
	}
}

func TestARowsHistoryHasTheDropOfAGroupThatItWasMovedTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlane(t)
		p.compact(true)
		_, err := p.writer.Write(t.Context(), &lakefmt.Batch{Operation: lakefmt.OpInsertOverwriteTable, Events: []lakefmt.Event{p.event(0, place{})}})
		p.must(err)
		p.scatter(5, 1)
		for _, key := range []string{"5", "6"} {
			want := slices.DeleteFunc(p.feed(), func(change string) bool {
				return !strings.Contains(change, ">"+key+":") && !strings.Contains(change, "<"+key+":")
			})
			if got := p.feed(key); !slices.Equal(got, want) || len(got) < 2 {
				t.Errorf("the history is %q, want %q", got, want)
			}
		}
	})
}

func TestColumnsThatCannotOrderAreRefusedOrShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlane(t)
		p.compact(true)
		for columns, want := range map[string]string{"x,z": `column "z", which the table does not have`, "tags": "by json", "x,x": "distinct", "a,b,c,d,e": "at most four"} {
			config := p.config
			config.ClusterBy = strings.Split(columns, ",")
			if _, err := p.writer.Configure(t.Context(), &config, true); !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("cluster_by %s gives %v", columns, err)
			}
		}
		p.config.ClusterBy = []string{"z"}
		p.scatter(0, 1)
		status := p.view().Status()
		if len(status.Notices) != 1 || !strings.Contains(status.Notices[0].Message, `column "z"`) || slices.Contains(p.compact(true), "order") {
			t.Errorf("the notices are %+v", status.Notices)
		}
		p.config.ClusterBy = []string{"y", "x"}
		p.scatter(0, 1)
		if !slices.Contains(p.compact(true), "order") || len(p.view().Status().Notices) > 0 {
			t.Error("mended settings were not taken up")
		}
		p.expectClustered()
	})
}
