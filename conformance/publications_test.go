//go:build conformance

package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// onRequest begins a tables file under which a range stays open until the test publishes it.
const onRequest = "defaults: {publish: {every: 1h}}\n"

// A publication is a completed instant of Hudi's active timeline. Compactions, which change no row, are left out.
type publication struct{ instant, completed string }

var completedInstant = regexp.MustCompile(`/(\d{17})_(\d{17})\.(deltacommit|replacecommit|commit)$`)

// publications reads the timeline as Hudi's readers do, oldest first.
func (tb table) publications(t *testing.T) (all []publication) {
	t.Helper()
	objects, err := tb.store.List(t.Context(), storage.Listing{Folder: tb.name + "/.hoodie/timeline/", Shallow: true})
	check(t, err)
	copies := tb.view(t).Config().Type == lakefmt.CopyOnWrite
	for _, object := range objects {
		if times := completedInstant.FindStringSubmatch(object.Key); times != nil && (times[3] != "commit" || copies) {
			all = append(all, publication{times[1], times[2]})
		}
	}
	return all
}

func (tb table) lastPublication(t *testing.T) publication {
	t.Helper()
	all := tb.publications(t)
	if len(all) == 0 {
		t.Fatal("nothing is published")
	}
	return all[len(all)-1]
}

// behind returns how many commits Hudi's readers lack, by the status.
func (tb table) behind(t *testing.T) int {
	t.Helper()
	return tb.view(t).Status().Publishing[0].Behind
}

func (tb table) postLater(t *testing.T, parameters string, lines ...string) {
	t.Helper()
	tb.post(t, "publish=later&"+parameters, lines...)
	tb.awaitPublisher(t)
}

// awaitPublisher waits for the ranges that commits have closed, since those are published in the background.
func (tb table) awaitPublisher(t *testing.T) {
	t.Helper()
	check(t, tb.server.Await(func() bool { return tb.view(t).Status().Unpublished == 0 }))
}

// publishRange publishes the open range, which must have several commits and become one instant: that of its last.
func (tb table) publishRange(t *testing.T) publication {
	t.Helper()
	if behind := tb.behind(t); behind < 2 {
		t.Fatalf("the open range has %d commits", behind)
	}
	before := len(tb.publications(t))
	tb.run(t, "publish", tb.name)
	last, changes := tb.lastPublication(t), tb.changes(t, "earliest")
	if added, newest := len(tb.publications(t))-before, changes[len(changes)-1].Instant; added != 1 || last.instant != newest {
		t.Fatalf("a range that ends at %s became %d instants, through %s", newest, added, last.instant)
	}
	if behind := tb.behind(t); behind > 0 {
		t.Fatalf("the status is %d commits behind after a publication", behind)
	}
	return last
}

// expectPublishedPrefix fails unless every reader sees the table as it was at the last publication.
func (tb table) expectPublishedPrefix(t *testing.T, when string) {
	t.Helper()
	tb.expectRead(t, when+", the published rows", testbed.Query{}, tb.rows(t, "&as_of="+tb.lastPublication(t).instant))
}

// expectIncrement fails unless each reader's incremental query gives every row that differs from those
// of an earlier publication, and only present rows. All must be published.
func (tb table) expectIncrement(t *testing.T, when string, since publication) {
	t.Helper()
	then, now := sorted(tb.rows(t, "&as_of="+since.instant)), sorted(tb.rows(t, ""))
	q := testbed.Query{Kind: "incremental", After: since.completed}
	tb.judgeRead(t, when+", the increment", q, func(got []string) error {
		for _, r := range now {
			if !slices.Contains(then, r) && !slices.Contains(got, r) {
				return fmt.Errorf("it misses %s", r)
			}
		}
		for i, r := range got {
			if !slices.Contains(now, r) || slices.Contains(got[:i], r) {
				return fmt.Errorf("it has the stale or repeated %s", r)
			}
		}
		return nil
	})
}
