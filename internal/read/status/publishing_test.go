package status_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestADeadWritersCommitsWaitAndThenWarn(t *testing.T) {
	w := newWorld(t)
	a := w.replica("LAKE_TABLES=defaults: {key: [id], publish: {every: 10m}}")
	apptest.Write(t, a, "things", `{"id":1}`)
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	w.now = w.now.Add(time.Second)
	apptest.WriteLater(t, a, "things", `{"id":2}`)
	apptest.WriteLater(t, a, "things", `{"id":3}`)

	w.now = w.now.Add(12 * time.Minute)
	if got := w.expect("true").Tables[0].Publishing; len(got) != 3 || got[0].Behind != 2 || got[2].Behind != 2 || got[1].BehindSeconds != 720 {
		t.Errorf("publishing is %+v", got)
	}
	w.now = w.now.Add(4 * time.Minute)
	w.expect("false publish_behind publish_behind publish_behind")
	w.scrape(a, 0, `behind_commits{format="iceberg",table="things"} 2`, `behind_seconds{format="delta",table="things"} 960`)
	w.scrape(a, 0, `behind_commits{format="hudi",table="things"} 2`, `behind_seconds{format="hudi",table="things"} 960`, `every_seconds{table="things"} 600`)

	if _, err := cron.Compactor.Run(t.Context(), w.replica(), cron.Options{}); err != nil {
		t.Fatal(err)
	}
	w.expect("true")
	w.scrape(a, 0, `behind_commits{format="hudi",table="things"} 0`, `behind_seconds{format="delta",table="things"} 0`)
}

func TestAPublicationIsNoChange(t *testing.T) {
	w := newWorld(t)
	a := w.replica(keyed)
	for id := range 6 {
		apptest.WriteLater(t, a, "things", fmt.Sprintf(`{"id":%d}`, id))
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	if got := w.expect("true").Tables[0]; got.ChangesPerSecond != 0.1 || got.Publishing[0].Behind != 0 {
		t.Errorf("the table is %+v", got)
	}
}

// The advice must never promise more than a minute of the same commits really saves.
func TestTheAdviceNamesASavingThatIsReal(t *testing.T) {
	minute := func(every string) (_ *world, dollars float64) {
		var bill apptest.Bill
		w := newWorld(t)
		w.opts.Store = storage.Counted(w.opts.Store, &bill)
		a := w.replica("LAKE_TABLES=defaults: {key: [id], publish: {every: " + every + "}}")
		apptest.Write(t, a, "things", `{"id":0}`)
		w.now = w.now.Add(time.Hour)
		bill.Take(time.Minute)
		for n := range 30 {
			apptest.WriteLater(t, a, "things", fmt.Sprintf(`{"id":0,"n":%d}`, n))
			w.now = w.now.Add(time.Second)
		}
		if err := a.Close(); err != nil {
			t.Fatal(err)
		}
		_, dollars = bill.Take(time.Minute)
		return w, dollars
	}
	w, atOnce := minute("0s")
	_, later := minute("1m")
	advice := w.expect("true publish_every").Tables[0].Warnings[0].Message
	_, figure, _ := strings.Cut(advice, "$")
	var promised float64
	if _, err := fmt.Sscan(figure, &promised); err != nil || promised > atOnce-later || promised < (atOnce-later)/2 {
		t.Errorf("$%.2f falls to $%.2f, and the advice is: %s", atOnce, later, advice)
	}
}
