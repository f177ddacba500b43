package cdcquery_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
)

// sluggish is a client that takes a while over its first chunk, and another over each later one.
type sluggish struct {
	*httptest.ResponseRecorder
	next, later time.Duration
}

func (s *sluggish) Write(p []byte) (int, error) {
	time.Sleep(s.next)
	s.next = s.later
	return s.ResponseRecorder.Write(p)
}

func TestAStalledClientGetsAnEndThatSaysSoAndASlowOneGetsAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const commits, each = 12, 1000
		a := apptest.New(t, keyedByID, "LAKE_TIME_BUDGET=24h", "LAKE_MEMORY=128MiB")
		for commit := range commits {
			var rows strings.Builder
			for i := range each {
				fmt.Fprintf(&rows, `{"id":%d,"v":"row:%01000d"}`, commit*each+i, i)
			}
			apptest.Write(t, a, "t", rows.String())
		}
		get := func(target, accept string, first, later time.Duration) (body string) {
			w, r := &sluggish{httptest.NewRecorder(), first, later}, httptest.NewRequest(http.MethodGet, target, nil)
			r.Header.Set("Accept", accept)
			defer func() {
				if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
					panic(cause)
				}
				body = w.Body.String()
			}()
			cdcquery.New(a).ServeHTTP(w, r)
			return ""
		}
		count := func(body string) int { return strings.Count(body, "row:") }

		for _, route := range []string{"/rows?table=t", "/?table=t&from=earliest&to=latest"} {
			for _, accept := range []string{"application/json", ndjson, events} {
				cut := get(route, accept, 6*time.Second, 0)
				end := regexp.MustCompile(`"cursor":"([^"]+)","more":true`).FindStringSubmatch(cut[max(len(cut)-1000, 0):])
				if end == nil || count(cut) > commits*each/2 {
					t.Fatalf("%s as %s: a stalled client got %d rows, and the end %q", route, accept, count(cut), end)
				}
				path, _, _ := strings.Cut(route, "?")
				if rest := get(path+"?cursor="+end[1], accept, 4*time.Second, 4*time.Second); count(cut)+count(rest) != commits*each {
					t.Errorf("%s as %s: %d rows, and then a slow client got %d", route, accept, count(cut), count(rest))
				}
			}
		}

		// An export has left the lake before it is sent, so only the time budget ends it.
		const export = "/rows?table=t&format=csv"
		if whole, err := csv.NewReader(strings.NewReader(get(export, "", 14*time.Second, 14*time.Second))).ReadAll(); err != nil || len(whole) != 1+commits*each {
			t.Errorf("a slow client got %d lines of CSV, and %v", len(whole), err)
		}
		cut := get(export, "", 25*time.Hour, 0)
		if _, err := csv.NewReader(strings.NewReader(cut)).ReadAll(); err == nil || !strings.Contains(cut, "incomplete") || count(cut) > commits*each/2 {
			t.Errorf("a client that outlasted the budget got %d rows of CSV, which gave %v", count(cut), err)
		}
	})
}
