package ingestor_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestUpdatesOfALargeRowAreRefusedAsABodyAndDrainFromTheSpool(t *testing.T) {
	a := apptest.New(t, keyed, "LAKE_MEMORY=64MiB")
	h := ingestor.New(a)
	const event = `{"op":"u","after":{"id":1,"n":%d,"doc":%q},"source":{"connector":"postgresql","lsn":%[1]d}}`
	apptest.Call(t, h, "POST /?table=t", fmt.Sprintf(event, 1, strings.Repeat("x", 200_000))).Expect(http.StatusOK)
	var updates []string
	for offset := range 120 {
		updates = append(updates, fmt.Sprintf(event, offset+2, "__debezium_unavailable_value"))
		apptest.Call(t, h, "POST /?table=t", updates[offset], record("t", offset)...).Expect(http.StatusAccepted)
	}
	apptest.Call(t, h, "POST /?table=t", strings.Join(updates, "\n")).Expect(http.StatusRequestEntityTooLarge, "send fewer", "LAKE_MEMORY")
	drain(t, a, "t")
	view, err := a.View(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	for change, err := range view.Changes(t.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest}) {
		if err != nil {
			t.Fatal(err)
		}
		seen++
		if values, _ := view.Schema().Split(change.After, nil); values[1].Int() != int64(seen) || len(values[2]) < 200_000 {
			t.Fatalf("change %d has n = %d and %d bytes", seen, values[1].Int(), len(values[2]))
		}
	}
	if backlogs, err := a.Spool.Backlogs(t.Context()); seen != 1+len(updates) || len(backlogs) > 0 || err != nil {
		t.Errorf("the feed has %d changes, and the spool %v, %v", seen, backlogs, err)
	}
}
