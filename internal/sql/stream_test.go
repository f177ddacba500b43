//go:build sql

package sql_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// tally keeps count(*) and sum(n) of src, and has a row for each step with the number of its changes.
const tally = `
	CREATE TABLE IF NOT EXISTS src (k INT PRIMARY KEY, n INT);
	CREATE TABLE steps (step INT PRIMARY KEY, changes INT, total INT);
	CREATE SCAN feed ON src USING STREAM;
	CREATE STREAM tally INSERT INTO steps
	SELECT (SELECT count(*) FROM steps), count(*) FILTER (_change_type <> 'update_preimage'),
		sum(if(_change_type IN ('insert', 'update_postimage'), n, -n)) FROM feed`

const stepSizes = "SELECT list(changes ORDER BY step) AS sizes, sum(total) = (SELECT sum(n) FROM src) AS exact FROM steps"

func TestStepsAreBoundedAndEndAtACommit(t *testing.T) {
	r := newRig(t)
	r.engine.Step.Changes = 10
	r.exec("CREATE TABLE src (k INT PRIMARY KEY, n INT); INSERT INTO src SELECT range, 1 FROM range(25);" + tally)
	for _, rows := range []int{4, 5, 3, 23, 2} {
		r.execf("UPDATE src SET n = n + 1 WHERE k < %d", rows)
	}
	r.catchUp()
	r.expect(stepSizes, `{"sizes":[10,10,5,9,3,10,10,3,2],"exact":true}`)

	r.engine.Step.Bytes = 30
	r.exec("UPDATE src SET n = 7 WHERE k < 3; UPDATE src SET n = 8 WHERE k < 3; RUN STREAMS")
	r.expect(stepSizes, `{"sizes":[10,10,5,9,3,10,10,3,2,3,3],"exact":true}`)
}

func TestAStepThatNeedsTooMuchMemoryIsMadeSmaller(t *testing.T) {
	r := newRig(t, "LAKE_MEMORY=128MiB", "LAKE_DISK_CACHE=0")
	r.exec(`CREATE TABLE src (k INT PRIMARY KEY); CREATE TABLE pairs (k INT PRIMARY KEY, n BIGINT); INSERT INTO src FROM range(2000);
		CREATE SCAN feed ON src USING STREAM;
		CREATE STREAM square INSERT INTO pairs SELECT a.k, len(list(b.k::VARCHAR)) FROM feed a, feed b GROUP BY a.k`)
	if run := r.catchUp(); run[0].Steps < 2 {
		t.Errorf("took %d steps", run[0].Steps)
	}
	r.expect("SELECT count(*) AS n FROM pairs", `{"n":2000}`)
}

func TestAnIdleRunWritesNothing(t *testing.T) {
	r := newRig(t)
	r.exec(tally + `; CREATE TABLE broken (k INT PRIMARY KEY); CREATE STREAM fails INSERT INTO broken SELECT NULL FROM feed;
		INSERT INTO src VALUES (1, 1); RUN STREAMS`)
	r.clock.advance(48 * time.Hour)
	idle := r.replica(hook(r.store, func(method, key string, call func() error) error {
		if method == "Create" {
			t.Errorf("wrote %s", key)
		}
		return call()
	}))
	if run, err := idle.engine.RunStreams(t.Context(), nil); err != nil || run.Failed() != 1 || run.Behind() != 0 {
		t.Errorf("%d failed, %d behind, %v", run.Failed(), run.Behind(), err)
	}
}

func TestARunThatLosesARaceCountsNothingTwice(t *testing.T) {
	r := newRig(t)
	r.exec(tally + "; RUN STREAMS; INSERT INTO src VALUES (1, 5)")
	r.beforeCommit("steps", func() { r.catchUp() }).catchUp()
	r.expect(stepSizes, `{"sizes":[1],"exact":true}`)
}

// The delete changes no row of the join, so only the shared cursors can tell the slow run that it read an old name.
func TestOneSideOfAJoinCannotCommitWhatTheOtherHasRemoved(t *testing.T) {
	r := newRig(t)
	r.exec(r.example("testdata/join_by_hand") + "INSERT INTO user_name_tbl VALUES (1, 'Ada'); RUN STREAMS; INSERT INTO user_city_tbl VALUES (1, 'Oslo')")
	r.beforeCommit("user_name_city_tbl", func() {
		r.exec("DELETE FROM user_name_tbl")
		// This replica's first commit is refused, which stops join_cities and leaves join_names to run.
		refused := false
		run := r.replica(hook(r.store, func(method, key string, call func() error) error {
			if isCommit(method, key, "user_name_city_tbl") && !refused {
				refused = true
				return storage.ErrDenied
			}
			return call()
		})).exec("RUN STREAMS")
		if !strings.Contains(run, `"join_cities","steps":0`) || !strings.Contains(run, `"join_names","steps":1`) {
			t.Error(run)
		}
	}).catchUp()
	r.catchUp()
	r.expect("FROM user_name_city_tbl", "")
}

func TestNoStepCommitsAfterADrop(t *testing.T) {
	r := newRig(t)
	r.exec(tally + "; RUN STREAMS; INSERT INTO src VALUES (1, 5)")
	r.beforeCommit("steps", func() { r.exec("DROP STREAM tally") }).exec("RUN STREAMS")
	r.expect("FROM steps", "")
}

// age lets time pass, changes src, and runs the table services on it.
func (r *rig) age(d time.Duration) {
	r.Helper()
	force := lakefmt.RunOptions{Force: true}
	for range 3 {
		r.exec("UPDATE src SET n = n + 1")
		r.clock.advance(d / 3)
		_, compactErr := r.table("src").Compact(r.Context(), force)
		_, cleanErr := r.table("src").Clean(r.Context(), force)
		if err := errors.Join(compactErr, cleanErr); err != nil {
			r.Fatal(err)
		}
	}
}

func TestTheCleanerKeepsWhatAStreamHasYetToRead(t *testing.T) {
	const day = 24 * time.Hour
	r := newRig(t)
	r.exec(tally + "; INSERT INTO src VALUES (1, 0); RUN STREAMS")
	kept := func(want string) {
		t.Helper()
		r.expect("SELECT count(*) AS n FROM table_changes('src', 'earliest') WHERE _change_type = 'update_postimage'", `{"n":`+want+`}`)
	}
	r.age(27 * day)
	kept("3")
	r.catchUp()
	r.expect(stepSizes, `{"sizes":[1,3],"exact":true}`)

	// What it has read goes, and what it has not stays for a limited time.
	r.age(27 * day)
	kept("3")
	r.age(27 * day)
	if rows := r.exec("RUN STREAMS"); !strings.Contains(rows, "too far behind") || !strings.Contains(r.exec("SHOW STREAMS"), "too far behind") {
		t.Errorf("a stream past the limit: %s", rows)
	}
	r.exec("DROP STREAM tally")
	r.age(27 * day)
	kept("0")
}

func TestAStreamThatNeverRanStartsFromTheRowsThatAreLeft(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE src (k INT PRIMARY KEY, n INT); INSERT INTO src VALUES (1, 1);" + tally)
	r.age(90 * 24 * time.Hour)
	r.catchUp()
	r.expect(stepSizes, `{"sizes":[1],"exact":true}`)
}

func TestTheStatusShowsAStreamsLag(t *testing.T) {
	r := newRig(t)
	r.exec(tally + "; RUN STREAMS")
	r.clock.advance(time.Minute)
	r.exec("INSERT INTO src VALUES (1, 1), (2, 2)")
	r.clock.advance(time.Minute)
	report, err := r.app.Status.Report(t.Context(), "")
	if err != nil || len(report.Lags) != 1 {
		t.Fatal(report, err)
	}
	if lag := report.Lags[0]; lag.Name != "tally" || lag.Table != "steps" || lag.Records != 2 || lag.Seconds != 60 {
		t.Errorf("lag = %+v", lag)
	}
}

func TestAStepThatDeletesLargeRowsIsMadeSmaller(t *testing.T) {
	r := newRig(t, "LAKE_MEMORY=128MiB")
	r.exec("CREATE TABLE gone (k INT PRIMARY KEY); CREATE TABLE docs (k INT PRIMARY KEY, doc VARCHAR); INSERT INTO gone FROM range(120)")
	for from := 0; from < 120; from += 20 {
		r.execf("INSERT INTO docs SELECT range, repeat('x', 100000) FROM range(%d, %d)", from, from+20)
	}
	r.exec("CREATE SCAN feed ON gone USING STREAM; CREATE STREAM purge DELETE FROM docs WHERE k IN (SELECT k FROM feed)")
	if run := r.catchUp(); run[0].Steps < 2 || run[0].Written.Deleted != 120 {
		t.Errorf("took %d steps, and wrote %+v", run[0].Steps, run[0].Written)
	}
}
