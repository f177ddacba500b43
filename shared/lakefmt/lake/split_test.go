package lake_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// grown is a table whose one file group was filled in after it was loaded, with a model of its rows.
type grown struct {
	*fixture
	writer *lake.Table
	model  map[int]string
}

const grownRows, grownGroupSize = 200, 4000

func grow(t *testing.T) *grown {
	g := &grown{fixture: newFixture(t), model: map[int]string{}}
	g.config.Compact.GroupSize, g.config.Publish.Formats = grownGroupSize, []lakefmt.Format{lakefmt.Hudi}
	g.writer = g.replica()
	g.set(0, grownRows, "-")
	g.set(0, grownRows, strings.Repeat("n", 100))
	return g
}

// set writes a note to some rows, and with none deletes them.
func (g *grown) set(from, count int, note string) {
	events := puts(from, count, note)
	for i := range events {
		g.model[from+i] = note
		if note == "" {
			events[i].Kind = lakefmt.Delete
			delete(g.model, from+i)
		}
	}
	g.write(g.writer, events...)
}

func (g *grown) expectModel() {
	g.Helper()
	var want []string
	for id, note := range g.model {
		want = append(want, fmt.Sprintf("%d:%s", id, note))
	}
	slices.Sort(want)
	g.expectRows(want...)
}

func (g *grown) expectSplit() {
	g.Helper()
	groups := g.view().Status().Groups
	if len(groups) < 5 || slices.ContainsFunc(groups, func(s lakefmt.GroupStatus) bool { return s.Bytes > grownGroupSize }) {
		g.Errorf("the groups are %+v", groups)
	}
	g.expectModel()
}

func (g *grown) hookedReplica(hook func(verb, key string) error) *lake.Table {
	table, err := lake.Open(hooked{g.store, hook}, g.options).Table("notes")
	g.must(err)
	return table
}

func TestAGrownGroupIsSplitAndItsHistoryStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		before := g.view().Instant()
		_, err := g.replica().Compact(t.Context(), lakefmt.RunOptions{})
		g.must(err)
		g.expectSplit()
		g.set(0, grownRows, "again")
		g.expectModel()

		view, notes := g.view(), []string{}
		for change, err := range view.Changes(t.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest, Key: []string{"150"}}) {
			g.must(err)
			notes = append(notes, fmt.Sprint(len(g.text(view, change.Before)), ">", len(g.text(view, change.After))))
		}
		for record, err := range view.Rows(t.Context(), lakefmt.RowQuery{AsOf: before, Keys: [][]string{{"150"}}}) {
			g.must(err)
			notes = append(notes, fmt.Sprint(len(g.text(view, record.Row))))
		}
		if want := []string{"0>5", "5>104", "104>9", "104"}; !slices.Equal(notes, want) {
			t.Errorf("the row's lengths are %q, want %q", notes, want)
		}
	})
}

func TestWritersCannotStarveASplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, writes := grow(t), 0
		// Each staged file, and the first tries of the commit, meet a write to the group.
		compactor := g.hookedReplica(func(verb, key string) error {
			if verb == "create" && (strings.Contains(key, "/uploads/") || strings.Contains(key, "/journal/")) && writes < 11 {
				writes++
				g.set(17*writes, 2, []string{"", "changed"}[writes%2])
				g.set(17*(writes-1), 1, "back")
			}
			return nil
		})
		report, err := compactor.Compact(t.Context(), lakefmt.RunOptions{})
		if err != nil || writes != 11 || !slices.ContainsFunc(report.Steps, func(s lakefmt.Step) bool { return s.Task == "split" && s.Instant != 0 }) {
			t.Fatalf("after %d writes: %+v, %v", writes, report, err)
		}
		g.expectSplit()
	})
}

// A size that is too low would keep a group from being split, and one that is too high would have it split again and again.
func TestASplitKnowsWhichOfItsGroupsGrewMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, once := grow(t), sync.Once{}
		_, err := g.hookedReplica(func(verb, key string) error {
			if verb == "create" && strings.Contains(key, "/uploads/") {
				once.Do(func() {
					g.set(0, 1, strings.Repeat("grown", grownGroupSize))
					g.set(60, 40, strings.Repeat("m", 100))
				})
			}
			return nil
		}).Compact(t.Context(), lakefmt.RunOptions{})
		g.must(err)
		var large []int64
		for _, group := range g.view().Status().Groups {
			if group.Bytes > grownGroupSize {
				large = append(large, group.Bytes)
			}
		}
		if len(large) != 1 || large[0] < 5*grownGroupSize {
			t.Errorf("the large groups have %d bytes", large)
		}
		g.expectModel()
	})
}

func TestASplitGoesOnWhereAnotherRunLeftIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		g.config.Retain = lakefmt.Retention{}
		_, err := g.writer.Configure(t.Context(), &g.config, false)
		g.must(err)
		staged, runs := 0, 0
		for ; len(g.view().Status().Groups) == 1 && runs < 20; runs++ {
			report, err := g.hookedReplica(slowUploads).Compact(t.Context(), lakefmt.RunOptions{Budget: 30 * time.Second})
			g.must(err)
			for _, step := range report.Steps {
				if step.Task == "split" && step.Files <= staged {
					t.Fatalf("after %d files were staged: %+v", staged, step)
				} else if step.Task == "split" {
					staged = step.Files
				}
			}
			g.set(runs, 1, "meanwhile")
			// The cleaner would take all history, and any upload that nothing claims.
			for range 3 {
				time.Sleep(time.Hour)
				_, err = g.replica().Clean(t.Context(), lakefmt.RunOptions{Force: true})
				g.must(err)
			}
		}
		if runs < 2 {
			t.Errorf("it took %d runs", runs)
		}
		g.expectSplit()
	})
}

func TestAResumedSplitMakesFewGroupsThoughItsRowsHaveShrunk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		g.beginSplit()
		g.set(1, grownRows-1, "")
		_, err := g.replica().Compact(t.Context(), lakefmt.RunOptions{})
		g.must(err)
		objects, err := g.store.List(t.Context(), storage.Listing{Folder: "notes/"})
		g.must(err)
		made := 0
		for _, object := range objects {
			made += strings.Count(object.Key, ".parquet")
		}
		if made > 20 {
			t.Errorf("there are %d base files", made)
		}
		g.expectModel()
	})
}

func TestASplitThatGetsNoFurtherShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		stuck := func() bool {
			return slices.ContainsFunc(g.view().Status().Notices, func(n lakefmt.Notice) bool { return n.Code == "rewrite-stuck" && n.Urgent })
		}
		time.Sleep(2 * time.Hour)
		g.beginSplit()
		atFirst := stuck()
		time.Sleep(2 * time.Hour)
		later := stuck()
		_, err := g.replica().Compact(t.Context(), lakefmt.RunOptions{})
		g.must(err)
		if atFirst || !later || stuck() {
			t.Errorf("it is stuck at first: %v, later: %v, and once finished: %v", atFirst, later, stuck())
		}
	})
}

// beginSplit leaves a split that has saved some of its files.
func (g *grown) beginSplit() {
	g.Helper()
	report, err := g.hookedReplica(slowUploads).Compact(g.Context(), lakefmt.RunOptions{Budget: 30 * time.Second})
	if err != nil || !slices.ContainsFunc(report.Steps, func(s lakefmt.Step) bool { return s.Task == "split" && s.Instant == 0 }) {
		g.Fatalf("%+v, %v", report, err)
	}
}

func slowUploads(verb, key string) error {
	if verb == "create" && strings.Contains(key, "/uploads/") {
		time.Sleep(8 * time.Second)
	}
	return nil
}

func TestASplitIsFinishedWithoutItsAuthorAndItsStagedFiles(t *testing.T) {
	for _, fate := range []string{"kept", "lost", "damaged"} {
		synctest.Test(t, func(t *testing.T) {
			g, files := grow(t), 0
			var staged []string
			_, err := g.hookedReplica(func(verb, key string) error {
				switch {
				case verb == "created" && strings.Contains(key, "/uploads/") && files == 0:
					staged = append(staged, key)
					g.set(len(staged), 1, "meanwhile")
				case verb == "create" && strings.HasSuffix(key, ".parquet"):
					files = 1
					return storage.ErrUnavailable
				}
				return nil
			}).Compact(t.Context(), lakefmt.RunOptions{})
			if !errors.Is(err, storage.ErrUnavailable) || len(staged) < 5 {
				t.Fatalf("%d files were staged, and then: %v", len(staged), err)
			}
			for _, key := range staged {
				body, err := g.store.Get(t.Context(), key)
				g.must(errors.Join(err, g.store.Delete(t.Context(), key)))
				if fate == "damaged" {
					body[len(body)/4] ^= 1
				}
				if fate != "lost" {
					g.must(g.store.Create(t.Context(), key, body))
				}
			}
			g.expectSplit()
			g.set(100, 50, "after")
			g.expectSplit()
			if status := g.view().Status(); status.Unpublished > 0 {
				t.Errorf("with the staged files %s, %d publications are unfinished", fate, status.Unpublished)
			}
		})
	}
}
