package connect_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/source/connect"
)

func gatewayTo(t *testing.T, handler http.Handler, publishNow bool) connect.Sink {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	gateway, err := connect.NewGateway(connect.GatewayConfig{URL: listener.URL, Function: "cdc-ingestor", PublishNow: publishNow})
	if err != nil {
		t.Fatal(err)
	}
	return gateway
}

func insert(topic string, id int) []*kgo.Record {
	return []*kgo.Record{{
		Topic: topic, Offset: int64(id), Key: fmt.Appendf(nil, `{"id":%d}`, id),
		Value: fmt.Appendf(nil, `{"op":"c","after":{"id":%d},"source":{"connector":"postgresql","lsn":%[1]d}}`, id),
	}}
}

// withEachSink runs a test on both sinks. The table "prompt" publishes every commit at once.
func withEachSink(t *testing.T, publishNow bool, test func(*testing.T, *app.App, connect.Sink)) {
	const tables = "LAKE_TABLES=tables:\n  prompt: {topics: [prompt], publish: {every: 0s}}\n"
	t.Run("in process", func(t *testing.T) {
		a := apptest.New(t, tables)
		test(t, a, connect.Local{Ingest: a.Ingest, Status: a.Status, PublishNow: publishNow})
	})
	t.Run("gateway", func(t *testing.T) {
		a := apptest.New(t, tables)
		handler, err := server.Gateway(a, ingestor.Function)
		if err != nil {
			t.Fatal(err)
		}
		test(t, a, gatewayTo(t, handler, publishNow))
	})
}

func TestAReceiptNamesATableThatPublishesAtOnce(t *testing.T) {
	for _, publishNow := range []bool{false, true} {
		withEachSink(t, publishNow, func(t *testing.T, _ *app.App, sink connect.Sink) {
			for _, topic := range []string{"orders", "prompt"} {
				for _, commits := range []int{1, 0} { // the second is a replay
					got, err := sink.Send(t.Context(), insert(topic, 1))
					if want := (connect.Receipt{Commits: commits, Immediate: topic == "prompt"}); err != nil || got != want {
						t.Errorf("%s: got %+v and %v, want %+v", topic, got, err, want)
					}
				}
			}
		})
	}
}

func TestARecordWithNoKeyIsRefused(t *testing.T) {
	withEachSink(t, false, func(t *testing.T, _ *app.App, sink connect.Sink) {
		records := insert("orders", 1)
		records[0].Key = nil
		if _, err := sink.Send(t.Context(), records); !errors.Is(err, connect.ErrRefused) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnIngestorThatCannotPublishLaterBlamesNoRecord(t *testing.T) {
	older := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("publish") {
			answer(w, http.StatusBadRequest, "parameter publish is unknown")
			return
		}
		_, _ = fmt.Fprint(w, `{"received":1}`)
	})
	_, err := gatewayTo(t, older, false).Send(t.Context(), insert("orders", 1))
	if err == nil || errors.Is(err, connect.ErrRefused) || !strings.Contains(err.Error(), "--publish now") {
		t.Errorf("got %v", err)
	}
	if _, err := gatewayTo(t, older, true).Send(t.Context(), insert("orders", 1)); err != nil {
		t.Error(err)
	}
}

func TestSinksPublishLaterUnlessToldOtherwise(t *testing.T) {
	for publishNow, want := range map[bool]int{false: 1, true: 0} {
		withEachSink(t, publishNow, func(t *testing.T, a *app.App, sink connect.Sink) {
			send := func(id int) {
				if _, err := sink.Send(t.Context(), insert("orders", id)); err != nil {
					t.Fatal(err)
				}
			}
			send(1)
			if err := a.Close(); err != nil { // so that only the second commit can be behind
				t.Fatal(err)
			}
			send(2)
			view, err := a.View(t.Context(), "orders")
			if err != nil {
				t.Fatal(err)
			}
			if got := view.Status(); got.Rows != 2 || got.Publishing[0].Behind != want {
				t.Errorf("with PublishNow %t: %d rows and %+v, want 2 and %d behind", publishNow, got.Rows, got.Publishing, want)
			}
		})
	}
}
