package httpapi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func request(t *testing.T, target string) *http.Request {
	t.Helper()
	return httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
}

func TestErrorsGetTheirStatus(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
		body   string
	}{
		{lakefmt.Errorf(lakefmt.ErrInvalid, "bad <b>"), 400, `{"error":{"code":"bad_request","message":"bad \u003cb\u003e"}}`},
		{lakefmt.ErrNoTable, 404, "unknown_table"},
		{lakefmt.ErrConflict, 409, "conflict"},
		{lakefmt.ErrUnsupported, 409, "unsupported"},
		{&lakefmt.CleanedError{Earliest: 1000}, 410, `"earliest":"19700101000001000"`},
		{&http.MaxBytesError{Limit: 7}, 413, "limit of 7 bytes"},
		{lakefmt.Errorf(lakefmt.ErrRetry, "commit: %w", storage.ErrFull), 503, "store_full"},
		{context.DeadlineExceeded, 503, "time budget"},
		{lakefmt.ErrCorrupt, 500, "cdclake verify"},
		{errors.New("odd"), 500, "internal"},
	} {
		w := httptest.NewRecorder()
		httpapi.WriteError(w, request(t, "/"), fmt.Errorf("%w", c.err))
		if retry := w.Header().Get("Retry-After") != ""; w.Code != c.status || !strings.Contains(w.Body.String(), c.body) || retry != (c.status == 503) {
			t.Errorf("%v gives %d %v %s, want %d with %s", c.err, w.Code, w.Header(), w.Body, c.status, c.body)
		}
	}
}

func TestParamsAreStrict(t *testing.T) {
	for query, want := range map[string]string{
		"table=a&limit=5&wait=1.5&tag=x&tag=y": "<nil> 5 1.5s",
		"table=a&limt=5":                       `unknown parameter "limt" (did you mean "limit"?)`,
		"table=a&table=b":                      "given 2 times",
		"table=a&limit=0":                      `limit is "0"`,
		"table=a&wait=-1s":                     `wait is "-1s"`,
		"table=%zz":                            "malformed",
		"table=":                               "table is missing",
	} {
		p := httpapi.ParseParams(request(t, "/?"+query), "table", "limit", "wait", "tag...")
		p.Required("table")
		limit, wait := p.Int("limit", 10, 1), p.Duration("wait", time.Second)
		if got := fmt.Sprintln(p.Err(), limit, wait); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", query, got, want)
		}
	}
}

func TestTokens(t *testing.T) {
	tokens := httpapi.NewTokens([]string{"reader"}, []string{"writer", "next"})
	for header, want := range map[string]httpapi.Access{
		"Bearer writer": httpapi.Write, "bearer next": httpapi.Write, "Bearer reader": httpapi.Read,
		"": httpapi.Anonymous, "Bearer ": httpapi.Anonymous, "Bearer write": httpapi.Anonymous, "Basic writer": httpapi.Anonymous,
	} {
		r := request(t, "/")
		r.Header.Set("Authorization", header)
		for _, access := range []httpapi.Access{httpapi.Read, httpapi.Write} {
			if err := tokens.Require(r, access); (err == nil) != (want >= access) {
				t.Errorf("%q asking for access %d: %v", header, access, err)
			}
		}
	}
	if err := httpapi.NewTokens([]string{"reader"}, nil).Require(request(t, "/"), httpapi.Write); err == nil {
		t.Error("with only a read token set, anybody may write")
	}
}

func TestTheLogHasOneLineAndNoSecrets(t *testing.T) {
	var log bytes.Buffer
	observer := httpapi.NewObserver(slog.New(slog.NewJSONHandler(&log, nil)), prometheus.NewRegistry())
	handler := observer.Wrap("f", httpapi.HandlerFunc(func(http.ResponseWriter, *http.Request) error {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the value private-row is no number")
	}))
	r := request(t, "/"+strings.Repeat("x", 100_000)+"?table=orders&key=private-key")
	r.Header.Set("Authorization", "Bearer private-token")
	r.Header.Set("X-Call-Id", "call-7")
	handler.ServeHTTP(httptest.NewRecorder(), r)

	line := log.String()
	if strings.Count(line, "\n") != 1 || len(line) > 4000 || strings.Contains(line, "private") {
		t.Errorf("the log is %.5000s", line)
	}
	for _, want := range []string{`"call_id":"call-7"`, `"table":"orders"`, `"status":400`, `"code":"bad_request"`} {
		if !strings.Contains(line, want) {
			t.Errorf("the log lacks %s: %s", want, line)
		}
	}
}

func TestLimitRefusesSomeAndQueuesOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish, started := make(chan struct{}), make(chan struct{}, 9)
		handler := httpapi.Limit(1, func(r *http.Request) bool { return r.URL.Path == "/record" },
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) { started <- struct{}{}; <-finish }))
		call := func(path string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			go handler.ServeHTTP(w, request(t, path))
			synctest.Wait()
			return w
		}
		call("/batch")
		refused, queued := call("/batch"), call("/record")
		if refused.Code != http.StatusTooManyRequests || refused.Header().Get("Retry-After") == "" || len(started) != 1 {
			t.Errorf("at the limit a batch got %d %v, and %d requests ran", refused.Code, refused.Header(), len(started))
		}
		close(finish)
		synctest.Wait()
		if later := call("/batch"); queued.Code != http.StatusOK || later.Code != http.StatusOK || len(started) != 3 {
			t.Errorf("afterwards the record got %d and a batch %d, and %d requests ran", queued.Code, later.Code, len(started))
		}
	})
}

func TestLocalOnlyRefusesOtherSitesNames(t *testing.T) {
	handler := httpapi.LocalOnly(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for host, want := range map[string]int{
		"": 200, "localhost:8080": 200, "lake.LOCALHOST": 200, "127.0.0.1:8080": 200, "[::1]:8080": 200,
		"example.com:8080": 403, "localhost.example.com": 403, "notlocalhost": 403,
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		r.Host = host
		handler.ServeHTTP(w, r)
		if w.Code != want {
			t.Errorf("host %q: got %d, want %d", host, w.Code, want)
		}
	}
}
