package connect_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/source/connect"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Each cluster has a topic of the same name with one record at offset 0. The second has only another ID. The third is older.
func TestARemadeTopicIsNoReplay(t *testing.T) {
	const topic = "hens"
	for _, gateway := range []bool{false, true} {
		a, now := apptest.New(t, "LAKE_WRITE_TOKEN=token"), time.Now()
		for life, sent := range []time.Time{now, now, now.Add(-time.Hour)} {
			r := newRig(t, kfake.SeedTopics(1, topic))
			r.config.Topics = []string{topic}
			if gateway {
				handler, err := server.Gateway(a, ingestor.Function)
				r.must(err)
				ingestor := httptest.NewServer(handler)
				r.Cleanup(ingestor.Close)
				r.gateway.URL = ingestor.URL
			} else {
				r.sink = connect.Local{Ingest: a.Ingest, Status: a.Status}
			}
			record := &kgo.Record{Topic: topic, Timestamp: sent, Key: []byte(`{"id":1}`), Value: fmt.Appendf(nil, `{"id":1,"life":%d}`, life)}
			r.must(r.client.ProduceSync(t.Context(), record).FirstErr())
			stop := r.start()
			r.awaitCommit(topic, 1, 0)
			stop()
		}
		report, err := a.Status.Report(t.Context(), topic)
		if err != nil {
			t.Fatal(err)
		}
		table := report.Tables[0]
		if table.Totals.Counts != (lakefmt.Counts{Inserted: 1, Updated: 1}) || len(table.Warnings) != 1 || table.Warnings[0].Code != "topic-remade" || !table.Healthy {
			t.Errorf("gateway %v: got %+v and %+v", gateway, table.Totals, table.Warnings)
		}
	}
}

func TestDroppedRecordsThatAreNoResendMakeATableUnhealthy(t *testing.T) {
	a := apptest.New(t)
	for life := range 2 {
		record := &kgo.Record{Topic: "hens", Key: []byte(`{"id":1}`), Value: fmt.Appendf(nil, `{"id":1,"life":%d}`, life)}
		if _, err := (connect.Local{Ingest: a.Ingest}).Send(t.Context(), []*kgo.Record{record}); err != nil {
			t.Fatal(err)
		}
	}
	report, err := a.Status.Report(t.Context(), "hens")
	if err != nil || report.Healthy || report.Tables[0].Warnings[0].Code != "events-dropped" {
		t.Errorf("got %+v, %v", report, err)
	}
}
