package connect_test

import (
	"errors"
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

func TestHeadersCrossTheGatewayByteForByte(t *testing.T) {
	guids := map[string]string{
		"fffe80c3-2800-0a22-5c7f-e28228f00901": "\xff\xfe\x80\xc3\x28\x00\x0a\x22\x5c\x7f\xe2\x82\x28\xf0\x09\x01",
		"00010a0d-225c-7fc3-a900-000000000002": "\x00\x01\x0a\x0d\x22\x5c\x7f\xc3\xa9\x00\x00\x00\x00\x00\x00\x02", // valid UTF-8
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if guids[strings.TrimPrefix(r.URL.Path, "/schemas/guids/")] != "" {
			_, _ = w.Write([]byte(`{"schema":"{\"type\":\"record\",\"name\":\"Hen\",\"fields\":[{\"name\":\"id\",\"type\":\"int\"}]}"}`))
		}
	}))
	defer registry.Close()
	a := apptest.New(t, "LAKE_SCHEMA_REGISTRY_URL="+registry.URL)
	handler, err := server.Gateway(a, ingestor.Function)
	if err != nil {
		t.Fatal(err)
	}
	var records []*kgo.Record
	for _, guid := range guids {
		datum, id := []byte{byte(2 + 2*len(records))}, []byte("\x01"+guid)
		records = append(records, &kgo.Record{Topic: "hens", Offset: int64(len(records)), Key: datum, Value: datum, Headers: []kgo.RecordHeader{
			{Key: "__key_schema_id", Value: id}, {Key: "empty"}, {Key: "__value_schema_id", Value: id},
		}})
	}
	if _, err := gatewayTo(t, handler, false).Send(t.Context(), records); err != nil {
		t.Fatal(err)
	}
	view, err := a.View(t.Context(), "hens")
	if err != nil {
		t.Fatal(err)
	}
	if got := view.Status(); got.Rows != 2 || got.DeadLetters > 0 {
		t.Errorf("got %d rows and %d dead letters", got.Rows, got.DeadLetters)
	}
}

func TestAnotherToolsEnvelopeIsRefusedByName(t *testing.T) {
	withEachSink(t, false, func(t *testing.T, _ *app.App, sink connect.Sink) {
		_, err := sink.Send(t.Context(), []*kgo.Record{{Topic: "hens", Value: []byte(`{"database":"farm","table":"hens","type":"insert","data":{"id":1}}`)}})
		if !errors.Is(err, connect.ErrRefused) || !strings.Contains(err.Error(), "Maxwell") {
			t.Errorf("got %v", err)
		}
	})
}
