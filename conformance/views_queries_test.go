//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

// An engine that trusts a wrong bound leaves rows out, and says nothing.
func TestFiltersFindRowsAtTheBounds(t *testing.T) {
	t.Parallel()
	const settings = `tables: {t: {key: [id], partition: [p], columns: {d: {type: "decimal(30,10)", encoding: string}, f: float, day: date, ts: timestamptz}}}`
	tb, long := inFolder(t).with(settings).serve(t, "t"), strings.Repeat("é", 40)
	tb.post(t, "table=t&input=rows",
		`{"id":1,"p":"","s":"a","d":"-12345678901234567890.0000000001","x":-1.5,"f":0.1,"day":"1999-12-31","ts":"2026-01-01T00:00:00.000001Z","b":true}`,
		`{"id":2,"p":null,"s":"`+long+`1","d":"0.0000000001","x":2.5,"f":0.7,"day":"2026-01-02","ts":"2026-01-01T00:00:00.999999Z","b":true}`,
		`{"id":3,"p":"a b/é","s":"b","d":"5","x":0.5,"f":0.5,"day":"2026-01-01","ts":"2025-01-01T00:00:00Z","b":false}`,
		`{"id":4,"p":"a b/é"}`,
		`{"id":9007199254740993,"p":"z"}`)
	tb.post(t, "table=t&input=rows", `{"id":4,"p":"a b/é","s":"雪","d":"12345678901234567890.0000000001","late":1}`)
	tb.run(t, "publish")
	rows := tb.rows(t, "")
	for where, ids := range map[string]string{
		"p = ''": "1", "p IS NULL": "2", "p = 'a b/é'": "3 4", "s = '" + long + "1'": "2", "s = '雪'": "4", "s IS NULL": "9007199254740993",
		"id = 9007199254740993": "9007199254740993", "x < -1.25": "1", "x >= 2.5": "2", "f > 0.625": "2", "b = false": "3",
		"d > 5.0000000000": "4", "d < 0.0000000000": "1", "day = DATE '1999-12-31'": "1", "day > DATE '2026-01-01'": "2",
		"late = 1": "4", "late IS NULL": "1 2 3 9007199254740993",
	} {
		want := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(strings.Fields(ids), fmt.Sprint(r["id"])) })
		tb.expectViewRows(t, "where "+where, byPath, testbed.ViewQuery{Where: where}, want)
	}

	// Delta's bounds have milliseconds. These engines agree on how to write a moment.
	moments := waysWhere(func(w way) bool {
		return w.route != testbed.Catalog && w.engine != testbed.Polars && w.engine != testbed.ClickHouse
	})
	latest := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return fmt.Sprint(r["id"]) != "2" })
	tb.expectViewRows(t, "at the latest moment", moments, testbed.ViewQuery{Where: "ts > '2026-01-01T00:00:00.999998+00:00'"}, latest)

	// Only an engine that goes by the bounds can answer without this file.
	for _, key := range tb.keys(t, "p=z/") {
		check(t, tb.store.Delete(t.Context(), key))
	}
	want := slices.DeleteFunc(rows, func(r row) bool { return fmt.Sprint(r["id"]) != "3" })
	tb.expectViewRows(t, "with another partition's file gone", byPath, testbed.ViewQuery{Where: "id = 3"}, want)
}

func TestTimeTravelInIcebergAndDelta(t *testing.T) {
	t.Parallel()
	tb, model := inFolder(t).with(counters).serve(t, "t"), map[int]string{}
	var versions []int64
	var states [][]row
	for n := range 4 {
		tb.send(t, round(n, model)...)
		if n == 2 {
			tb.compact(t)
		}
		tb.run(t, "publish")
		versions, states = append(versions, tb.deltaVersion(t)), append(states, modelRows(t, model))
	}
	for _, n := range []int{0, 1, 2} {
		ways := waysWhere(func(w way) bool { return w.route == testbed.Delta && w.engine != testbed.ClickHouse })
		tb.expectViewRows(t, fmt.Sprint("at version ", versions[n]), ways, testbed.ViewQuery{Version: &versions[n]}, states[n])
	}

	var snapshots []struct {
		ID      int64
		Instant string
	}
	check(t, viewReaders[testbed.PyIceberg].Call(&snapshots, "snapshots", tb.address(testbed.Iceberg, testbed.ViewQuery{})))
	if len(snapshots) < len(states) {
		t.Fatalf("%d publications left the snapshots %v", len(states), snapshots)
	}
	for _, snapshot := range snapshots {
		ways := waysWhere(func(w way) bool { return w.route == testbed.Iceberg && w.engine != testbed.ClickHouse })
		tb.expectViewRows(t, "at the snapshot of "+snapshot.Instant, ways, testbed.ViewQuery{Version: &snapshot.ID}, tb.rows(t, "&as_of="+snapshot.Instant))
	}
}

func (tb table) deltaVersion(t *testing.T) (version int64) {
	t.Helper()
	check(t, viewReaders[testbed.DeltaRS].Call(&version, "version", tb.address(testbed.Delta, testbed.ViewQuery{})))
	return version
}

// A VACUUM would delete Hudi's logs, which Delta's log does not list, and a write would take our next version.
func TestOtherEnginesRefuseToChangeTheDeltaTable(t *testing.T) {
	t.Parallel()
	tb, model := inFolder(t).with(counters).serve(t, "t"), map[int]string{}
	for n := range 4 {
		tb.send(t, round(n, model)...)
	}
	tb.run(t, "publish")
	before := tb.keys(t, "")
	for _, engine := range []testbed.Engine{testbed.DeltaRS, testbed.Spark} {
		for _, action := range []string{"vacuum", "delete", "append"} {
			err := viewReaders[engine].Call(new(any), "change", map[string]string{"path": tb.url + "/t", "action": action})
			if !strings.Contains(strings.ToLower(strings.ReplaceAll(fmt.Sprint(err), "_", "")), "cdclakeistheonlywriter") {
				t.Errorf("our guard did not keep %s from the %s: %v", engine, action, err)
			}
		}
	}
	if err := difference(tb.keys(t, ""), before); err != nil {
		t.Errorf("the table's objects: %v", err)
	}
	tb.expectViews(t, "afterwards", quickWays)
	tb.run(t, "verify", tb.name)
}
