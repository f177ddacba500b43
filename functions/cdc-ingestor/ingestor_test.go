package ingestor_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/source/demo"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const (
	keyed  = "LAKE_TABLES=defaults: {key: [id]}"
	writer = "Authorization: Bearer w"
)

// record gives the headers of OpenFaaS's Kafka connector.
func record(topic string, offset any, more ...string) []string {
	return append([]string{"X-Topic: " + topic, "X-Kafka-Partition: 0", fmt.Sprint("X-Kafka-Offset: ", offset)}, more...)
}

func drain(t *testing.T, a *app.App, table string) lakefmt.Status {
	t.Helper()
	if _, err := a.Spool.Adopt(t.Context()); err != nil {
		t.Fatal(err)
	}
	view, err := a.View(t.Context(), table)
	if err != nil {
		t.Fatal(err)
	}
	return view.Status()
}

func gzipped(text string) string {
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return body.String()
}

func TestBatches(t *testing.T) {
	h := ingestor.New(apptest.New(t, keyed, "LAKE_WRITE_TOKEN=w", "LAKE_READ_TOKEN=r"))
	const rows = "POST /?table=t&input=rows"
	apptest.Call(t, h, rows, `{"id":1}`).Expect(401, "has no token")
	apptest.Call(t, h, rows, `{"id":1}`, "Authorization: Bearer r").Expect(401, "may only read")
	apptest.Call(t, h, rows, gzipped(`{"id":1} {"id":2}`), writer, "Content-Encoding: gzip").Expect(200, `"received":2`, `"inserted":2`)
	apptest.Call(t, h, rows+"&op=insert", `{"id":1}`, writer).Expect(409)
	apptest.Call(t, h, rows, `{"id":3}`, writer, "Idempotency-Key: k").Expect(200, `"inserted":1`)
	apptest.Call(t, h, rows, `{"id":3}`, writer, "Idempotency-Key: k").Expect(200, `"replay":1`)
	apptest.Call(t, h, rows+"&publish=later", `{"id":4}`, writer).Expect(200, `"inserted":1`)
	apptest.Call(t, h, rows+"&publish=now", `{"id":5}`, writer).Expect(200, `"inserted":1`)
	apptest.Call(t, h, rows+"&publish=soon", `{"id":6}`, writer).Expect(400, "now, later")
	apptest.Call(t, h, "POST /?tabel=t", "", writer).Expect(400, `did you mean \"table\"`)
	apptest.Call(t, h, "POST /rows", "", writer).Expect(404)
	apptest.Call(t, h, "GET /", "", writer).Expect(405)
}

func TestAFileOfRowsIsRefusedAndNotSetAside(t *testing.T) {
	a := apptest.New(t, keyed)
	h := ingestor.New(a)
	const rows, csv, parquet = "POST /?table=t&input=rows", "id,name\n1,a\n", "PAR1\x15\x04\x15\xff\n\x00PAR1"
	apptest.Call(t, h, rows, csv, "Content-Type: text/csv; charset=utf-8").Expect(400, "csv file", "cdclake ingest")
	apptest.Call(t, h, rows, "id\tname\n1\ta\n", "Content-Type: text/tab-separated-values").Expect(400, "cdclake ingest")
	apptest.Call(t, h, rows, parquet).Expect(400, "parquet file", "cdclake ingest")
	apptest.Call(t, h, rows, gzipped(parquet), "Content-Encoding: gzip").Expect(400, "parquet file")
	// JSON is taken whatever it is called, and cells that nothing calls a file are a bad record.
	apptest.Call(t, h, rows, `{"id":1,"name":"a"}`, "Content-Type: text/csv").Expect(200, `"inserted":1`)
	apptest.Call(t, h, rows, "{\"id\":2}\t{\"id\":2}\n", "Content-Type: text/tab-separated-values").Expect(200)
	before := drain(t, a, "t").DeadLetters
	apptest.Call(t, h, rows, "1,a").Expect(200)
	if after := drain(t, a, "t").DeadLetters; before != 0 || after != 1 {
		t.Errorf("there were %d dead letters, and then %d", before, after)
	}
}

func TestABodyThatStallsIsToBeSentAgain(t *testing.T) {
	w := httptest.NewRecorder()
	ingestor.New(apptest.New(t)).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", iotest.ErrReader(os.ErrDeadlineExceeded)))
	if w.Code != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestSingleRecordsBecomeOneCommitAndApplyOnce(t *testing.T) {
	a := apptest.New(t)
	h, batches := ingestor.New(a), demo.Batches(time.Now())
	for range 2 {
		for _, batch := range batches {
			for _, r := range batch {
				key := "X-Kafka-Key: " + base64.StdEncoding.EncodeToString(r.Key)
				apptest.Call(t, h, "POST /", string(r.Value), record("shop", r.Offset, key, "X-Kafka-Key-Enc: b64")...).Expect(202)
			}
		}
		apptest.Call(t, h, "POST /", "", record("shop", 11, `X-Kafka-Key: {"id":1004}`)...).Expect(202)
		apptest.Call(t, h, "POST /", "{not JSON", record("shop", 12)...).Expect(202)
		got := drain(t, a, "shop")
		if want := (lakefmt.Counts{Inserted: 6, Updated: 4, Deleted: 1}); got.Totals.Counts != want || got.DeadLetters != 1 || got.Groups[0].Logs > 0 {
			t.Errorf("got %+v, want %+v and one dead letter in one commit", got, want)
		}
	}
}

func TestOpenTopicsNeedNoToken(t *testing.T) {
	h := ingestor.New(apptest.New(t, "LAKE_WRITE_TOKEN=w", "LAKE_OPEN_TOPICS=orders, shop.*"))
	apptest.Call(t, h, "POST /", "{}", record("orders", 0)...).Expect(202)
	apptest.Call(t, h, "POST /", "{}", record("shop.public.items", 0)...).Expect(202)
	apptest.Call(t, h, "POST /", "{}", record("payroll", 0)...).Expect(401, "LAKE_OPEN_TOPICS", "!shop")
	apptest.Call(t, h, "POST /", "{}", record("payroll", 0, writer)...).Expect(202)
	apptest.Call(t, h, "POST /?table=payroll", "{}", record("orders", 1)...).Expect(401)
	apptest.Call(t, h, "POST /", "{}", "X-Topic: orders").Expect(401)
}

func TestABadSingleRecordIsRefusedBeforeItIsSpooled(t *testing.T) {
	a := apptest.New(t, keyed, "LAKE_MEMORY=64MiB")
	h := ingestor.New(a)
	apptest.Call(t, h, "POST /", "{}", record("t", -1)...).Expect(400, "X-Kafka-Offset")
	apptest.Call(t, h, "POST /", "{}", record("", 0)...).Expect(400, "X-Topic")
	apptest.Call(t, h, "POST /", "{}", record("../t", 0)...).Expect(400, "not a Kafka topic")
	apptest.Call(t, h, "POST /", "{}", record("t", 0, "X-Kafka-Key: {", "X-Kafka-Key-Enc: b64")...).Expect(400, "base64")
	apptest.Call(t, h, "POST /?table=a/b", "{}", record("t", 0)...).Expect(400, "table name")
	apptest.Call(t, h, "POST /?op=insert", "{}", record("t", 0)...).Expect(400, "upsert")

	sized := func(n int) string { return `{"id":1,"text":"` + strings.Repeat("x", n) + `"}` }
	for range 3 { // more than are read at once, so a place that is not given back would show
		apptest.Call(t, h, "POST /", gzipped(sized(3<<20)), record("t", 0, "Content-Encoding: gzip")...).Expect(http.StatusRequestEntityTooLarge, "LAKE_MEMORY")
	}
	apptest.Call(t, h, "POST /?input=rows", sized(1<<20), record("t", 1)...).Expect(202)
	if got := drain(t, a, "t"); got.Rows != 1 || got.DeadLetters != 0 {
		t.Errorf("got %+v, want only the last record", got)
	}
}

func TestAConnectorsLagReachesTheStatus(t *testing.T) {
	a := apptest.New(t)
	h := ingestor.New(a)
	apptest.Call(t, h, "POST /", "[]", status.LagHeader+`: [{"name":"t/0","records":7}]`).Expect(200)
	apptest.Call(t, h, "POST /", "[]", status.LagHeader+": 7").Expect(400, status.LagHeader)
	if report, err := a.Status.Report(t.Context(), ""); err != nil || len(report.Lags) != 1 || report.Lags[0].Records != 7 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestWhenACommitIsPublished(t *testing.T) {
	for _, c := range []struct {
		setting, query string
		headers        []string
		behind         int
	}{
		{"", "", nil, 0},
		{"", "&publish=now", nil, 0},
		{"", "&publish=later", nil, 1},
		{"", "", record("t", 0), 1},
		{"now", "", record("t", 0), 0},
	} {
		a := apptest.New(t, keyed, "LAKE_PUBLISH="+c.setting)
		apptest.Write(t, a, "t", `{"id":1}`)
		apptest.Call(t, ingestor.New(a), "POST /?table=t&input=rows"+c.query, `{"id":2}`, c.headers...)
		if got := drain(t, a, "t"); got.Rows != 2 || got.Publishing[0].Behind != c.behind {
			t.Errorf("%+v: %d rows, and %+v", c, got.Rows, got.Publishing)
		}
	}
}
