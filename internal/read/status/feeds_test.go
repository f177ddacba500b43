package status_test

import (
	"testing"

	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
)

func TestATablesStatusHasOnlyItsOwnTrouble(t *testing.T) {
	w := newWorld(t)
	writer := w.replica("LAKE_TABLES={defaults: {key: [id]}, tables: {hens: {topics: ['farm.h*']}}}")
	healthy := map[string]bool{"hens": true, "ducks": true, "farm_geese": true, "bees": true}
	for table := range healthy {
		apptest.Write(t, writer, table, `{"id":1}`)
	}
	check := func(troubled string) {
		t.Helper()
		healthy[troubled] = false
		if err := writer.Status.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		for table, want := range healthy {
			// This replica has no tables file.
			if report, err := w.replica().Status.Report(t.Context(), table); err != nil || report.Healthy != want {
				t.Errorf("after the trouble of %s, %s has %+v, %v", troubled, table, report, err)
			}
		}
	}
	writer.Status.SetLags(kafka("farm.hens/2", 1, "refused"))
	check("hens")
	writer.Status.SetLags(kafka("farm.geese/0", 1, "refused"))
	check("farm_geese")

	refused := ingest.Record{Topic: "pond", Value: []byte(`{"database":"farm","table":"ducks","type":"insert","data":{"id":2}}`)}
	if err := writer.Spool.Put(t.Context(), spool.Entry{Record: refused, Table: "ducks"}); err != nil {
		t.Fatal(err)
	}
	if _, err := writer.Spool.Adopt(t.Context()); err == nil {
		t.Error("the spool has drained Maxwell's record")
	}
	check("ducks")
}
