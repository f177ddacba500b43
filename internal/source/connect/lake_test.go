package connect_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/source/connect"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// capture decodes the lines of one of the ingestor's captures.
func capture[T any](r *rig, name string) (lines []T) {
	file, err := os.Open("../../ingest/testdata/captures/" + name + ".jsonl.gz")
	r.must(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	r.must(err)
	for decoder := json.NewDecoder(text); decoder.More(); {
		var line T
		r.must(decoder.Decode(&line))
		lines = append(lines, line)
	}
	return lines
}

// replay produces a capture, and returns where each partition then ends.
func (r *rig) replay(name string) map[int32]int64 {
	ends := map[int32]int64{}
	var records []*kgo.Record
	for _, line := range capture[struct {
		Topic      string
		Partition  int32
		Key, Value json.RawMessage
		Headers    map[string]string
	}](r, name) {
		record := &kgo.Record{Topic: line.Topic, Partition: line.Partition, Key: line.Key}
		if string(line.Value) != "null" {
			record.Value = line.Value
		}
		for name, value := range line.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		records = append(records, record)
		ends[line.Partition]++
	}
	r.must(r.client.ProduceSync(r.Context(), records...).FirstErr())
	return ends
}

// The capture has key changes across partitions, which need headers, tombstones and offsets to arrive whole.
func TestBothSinksFillARealLakeBesideABrokenTopic(t *testing.T) {
	const topic, broken = "wiki.public.documents", "wiki.public.keyless"
	for name, route := range map[string]func(*rig, *app.App){
		"in process": func(r *rig, a *app.App) { r.sink = connect.Local{Ingest: a.Ingest, Status: a.Status} },
		"gateway": func(r *rig, a *app.App) {
			handler, err := server.Gateway(a, ingestor.Function)
			r.must(err)
			gateway := httptest.NewServer(handler)
			r.Cleanup(gateway.Close)
			r.gateway.URL = gateway.URL
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, a := newRig(t, kfake.SeedTopics(3, topic, broken)), apptest.New(t, "LAKE_WRITE_TOKEN=token")
			route(r, a)
			r.config.Topics, r.config.BatchRecords = []string{"wiki.*"}, 7
			r.must(r.client.ProduceSync(t.Context(), &kgo.Record{Topic: broken, Value: []byte(`{"op":"c","after":{"n":1},"source":{"lsn":1}}`)}).FirstErr())
			r.start()
			for partition, end := range r.replay("toast") {
				r.awaitCommit(topic, end, partition)
			}
			r.await("the status to name the broken topic alone", func() bool {
				r.must(a.Status.Flush(t.Context()))
				report, err := a.Status.Report(t.Context(), "")
				r.must(err)
				return len(report.Lags) == 1 && report.Lags[0].Name == broken+"/0" && report.Lags[0].Error != "" && !report.Healthy
			})
			view, err := a.View(t.Context(), "wiki_public_documents")
			r.must(err)
			if got, rows := view.Status(), len(capture[any](r, "toast.expected")); got.Rows != int64(rows) || got.Waiting+got.DeadLetters > 0 {
				t.Errorf("want %d rows and nothing held back, got %+v", rows, got)
			}
			if got := r.committed(broken, 0); got != 0 {
				t.Errorf("the broken topic is committed at %d", got)
			}
		})
	}
}

func TestUpdatesOfALargeRowReachARealLakeOnce(t *testing.T) {
	const topic, count = "docs", 120
	const event = `{"op":"u","after":{"id":1,"doc":%q},"source":{"connector":"postgresql","lsn":%d}}`
	r, a := newRig(t, kfake.SeedTopics(1, topic)), apptest.New(t, "LAKE_MEMORY=64MiB")
	r.sink, r.config.Topics, r.config.BatchRecords = connect.Local{Ingest: a.Ingest, Status: a.Status}, []string{topic}, count
	for i, doc := 0, strings.Repeat("x", 200_000); i < count; i, doc = i+1, "__debezium_unavailable_value" {
		record := &kgo.Record{Topic: topic, Key: []byte(`{"id":1}`), Value: fmt.Appendf(nil, event, doc, i+1)}
		r.must(r.client.ProduceSync(t.Context(), record).FirstErr())
	}
	r.start()
	r.awaitCommit(topic, count, 0)
	view, err := a.View(t.Context(), topic)
	r.must(err)
	var changes int64
	for entry, err := range view.Timeline(t.Context(), lakefmt.Beginning) {
		r.must(err)
		changes += entry.Total()
		if entry.Total() > count/2 {
			t.Errorf("one commit has %d changes", entry.Total())
		}
	}
	if changes != count {
		t.Errorf("%d records give %d changes", count, changes)
	}
}
