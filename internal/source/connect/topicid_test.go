package connect_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/source/connect"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Each life of the topic has one record at offset 0. Only its ID tells the second from the first.
func TestARemadeTopicIsNoReplay(t *testing.T) {
	const topic = "hens"
	for name, gateway := range map[string]bool{"in process": false, "gateway": true} {
		t.Run(name, func(t *testing.T) {
			r, a, now := newRig(t), apptest.New(t, "LAKE_WRITE_TOKEN=token"), time.Now()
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
			// The third is older, as a copy of an earlier life would be.
			for life, sent := range []time.Time{now, now, now.Add(-time.Hour)} {
				r.client, r.config.Group = r.newClient(), fmt.Sprint("life-", life)
				admin := kadm.NewClient(r.client)
				_, err := admin.CreateTopic(t.Context(), 1, 1, nil, topic)
				r.must(err)
				record := &kgo.Record{Topic: topic, Timestamp: sent, Key: []byte(`{"id":1}`), Value: fmt.Appendf(nil, `{"id":1,"life":%d}`, life)}
				r.must(r.client.ProduceSync(t.Context(), record).FirstErr())
				stop := r.start()
				r.awaitCommit(topic, 1, 0)
				stop()
				_, err = admin.DeleteTopic(t.Context(), topic)
				r.must(err)
			}
			report, err := a.Status.Report(t.Context(), topic)
			r.must(err)
			table := report.Tables[0]
			if table.Totals.Counts != (lakefmt.Counts{Inserted: 1, Updated: 1}) || !table.Healthy || table.Warnings[0].Code != "topic-remade" {
				t.Errorf("got %+v and %+v", table.Totals, table.Warnings)
			}
		})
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
