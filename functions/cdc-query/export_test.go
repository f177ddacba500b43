package cdcquery_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
		func() {
			defer func() { _ = recover() }() // The abort that breaks the connection.
			handler.ServeHTTP(goneClient{httptest.NewRecorder()}, httptest.NewRequest(http.MethodGet, "/rows?table=t&format=csv"+query, nil))
		}()
	}
	apptest.Call(t, handler, "GET /metrics", "").Expect(http.StatusOK, `cdclake_answers_cut_total{error="canceled",function="cdc-query"} 2`)
	if strings.Count(log.String(), "code=canceled") != 2 {
		t.Errorf("the log is %s", &log)
	}
}
