package cdcquery_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/parquet-go/parquet-go"

	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
)

func wideRows(count int) string {
	var rows strings.Builder
	for i := range count {
		fmt.Fprintf(&rows, `{"id":%d,"v":"row:%01000d"}`, i, i)
	}
	return rows.String()
}

// The proxy is like the watchdog and the gateway: it asks for gzip by itself, copies the header, and ends cleanly when it gives up.
func TestAnExportThatAProxyCutsBetweenTwoRowsFails(t *testing.T) {
	r := newRig(t)
	r.post("cdc-ingestor?table=t&input=rows", wideRows(1000))
	through := func(query string, lines int) ([]byte, error) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+"/function/cdc-query/rows?table=t&format=csv"+query, nil))
			upstream, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Error(err)
				return
			}
			defer upstream.Body.Close()
			maps.Copy(w.Header(), upstream.Header)
			all := strings.SplitAfter(string(must(io.ReadAll(upstream.Body))), "\n")
			fmt.Fprint(w, strings.Join(all[:min(lines, len(all))], ""))
		}))
		defer proxy.Close()
		response, err := client.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, proxy.URL, nil)))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}
	for query, rows := range map[string]int{"": 1000, "&limit=700": 700} {
		if file, err := through(query, 2000); err != nil || strings.Count(string(file), "row:") != rows {
			t.Errorf("the whole export%s has %d bytes, and gives %v", query, len(file), err)
		}
		if _, err := through(query, 400); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the cut export%s gives %v", query, err)
		}
	}
}

type goneClient struct{ *httptest.ResponseRecorder }

func (goneClient) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAnExportThatFailsAfterItsStatusIsLoggedAndCounted(t *testing.T) {
	var log strings.Builder
	a := apptest.With(t, app.Options{Log: slog.New(slog.NewTextHandler(&log, nil))}, keyedByID)
	apptest.Write(t, a, "t", wideRows(1000))
	handler := must(server.Alone(a, cdcquery.Function))
	for _, query := range []string{"", "&limit=1"} {
		handler.ServeHTTP(goneClient{httptest.NewRecorder()}, httptest.NewRequest(http.MethodGet, "/rows?table=t&format=csv"+query, nil))
	}
	apptest.Call(t, handler, "GET /metrics", "").Expect(http.StatusOK, `cdclake_answers_cut_total{error="canceled",function="cdc-query"} 2`)
	if strings.Count(log.String(), "code=canceled") != 2 {
		t.Errorf("the log is %s", &log)
	}
}

// arrowRows reads a stream, and gives each row as JSON.
func arrowRows(stream string) string {
	reader := must(ipc.NewReader(strings.NewReader(stream)))
	var rows strings.Builder
	for reader.Next() {
		must(0, array.RecordToJSON(reader.RecordBatch(), &rows))
	}
	must(0, reader.Err())
	return rows.String()
}

func TestChangesAsFiles(t *testing.T) {
	r := newRig(t)
	r.commit("1==a", "2=b")
	last := r.commit("1=c", "-2")
	var want []string
	for _, c := range decode[struct{ Changes []object }](r.ok(r.get("?table=t&format=delta"))).Changes {
		want = append(want, fmt.Sprintf("%v,%v,%v,%v,%v,%v\r\n", c["id"], c["v"], c["_change_type"], c["_commit_version"], c["_commit_timestamp"], c["_change_seq"]))
	}
	const header = "id,v,_change_type,_commit_version,_commit_timestamp,_change_seq\r\n"
	whole := r.get("?table=t&format=csv&raw=true")
	r.equal("the rows of the delta format", whole.body, header+strings.Join(want, ""))
	r.equal("its end", []string{whole.header.Get("X-Cdclake-Instant"), whole.header.Get("X-Cdclake-More")}, []string{last, "false"})
	r.equal("guarded formulas", strings.Count(r.get("?table=t&format=csv").body, "'=a"), 2)
	r.equal("as Arrow", strings.Count(arrowRows(r.ok(r.get("?table=t&format=arrow"))), `"_change_type"`), len(want))
	file := r.ok(r.get("?table=t&format=parquet"))
	r.equal("as Parquet", must(parquet.OpenFile(strings.NewReader(file), int64(len(file)))).NumRows(), len(want))

	first := r.get("?table=t&format=csv&raw=true&limit=3")
	rest := r.get("?format=csv&raw=true&wait=1m&cursor=" + first.header.Get("X-Cdclake-Cursor"))
	r.equal("in pages", []string{first.header.Get("X-Cdclake-More"), first.body + strings.TrimPrefix(rest.body, header)}, []string{"true", whole.body})
	r.equal("a snapshot that need not wait", strings.Count(r.get("?table=t&format=csv&from=snapshot&wait=1m").body, "insert"), 1)
	r.refuses("?table=t&format=arrow&raw=true", http.StatusBadRequest, "raw goes with format csv")
	r.refuses("?table=t&format=arrow&schemas=true", http.StatusBadRequest, "schemas goes with format debezium")
}

func TestAnExportThatWaitsHasTheColumnsOfWhatCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := apptest.New(t, keyedByID)
		apptest.Write(t, a, "t", `{"id":1}`)
		go func() {
			time.Sleep(time.Second)
			apptest.Write(t, a, "t", `{"id":2,"added":"x"}`)
		}()
		apptest.Call(t, cdcquery.New(a), "GET /?table=t&from=latest&format=csv&wait=9s", "").Expect(http.StatusOK, "id,added,", "2,x,insert")
	})
}

func TestEveryExportStatesItsLengthAndFailsWithAStatus(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.post("cdc-ingestor?table=t&input=rows", strings.ReplaceAll(wideRows(1000), "row:", rand.Text()))
	}
	broken := r.failing("?table=t&last=1")
	for _, format := range []string{"csv", "parquet", "arrow"} {
		for _, route := range []string{"", "/rows"} {
			a := r.get(route+"?table=t&format="+format, "Accept-Encoding", "gzip")
			r.equal(format, []any{a.status, a.header.Get("Content-Length"), a.header.Get("Content-Encoding")}, []any{200, len(a.body), ""})
		}
		broken.refuses("?table=t&format="+format, http.StatusServiceUnavailable, "again")
	}
}
