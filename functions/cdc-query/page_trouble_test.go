//go:build browser

package cdcquery_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

func TestPageRecoversFromAnOutage(t *testing.T) {
	r := newRig(t)
	r.commit("1=first")
	b := r.browse("#table=t&tab=rows")
	b.sees("td", "first")
	b.sees("#pulse", "Read at")
	for _, c := range [][2]string{
		{"Activity", "first"}, {"Rows", "first"}, {"Commits", "1 inserted"}, {"Row history", "id"}, {"Schema", "bigint"},
		{"File groups", "Stored size"}, {"Dead letters", "No record"}, {"Other engines", "iceberg_scan"}, {"Graph", "1 row"},
	} {
		b.fail(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		b.sees("#trouble", "cannot be reached")
		b.click(".tabs a, #pages a", c[0])
		b.sees(".panel.stale", "")
		b.mend()
		b.sees(".panel", c[1])
		b.counts("#trouble *, .stale", 0)
	}

	// Only one route fails, and it is a gateway that answers.
	b.click("#tables a", "t")
	b.click(".tabs a", "Rows")
	b.sees("td", "first")
	b.fail(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/rows") {
			http.Error(w, "<html>", http.StatusBadGateway)
			return
		}
		b.forward.ServeHTTP(w, request)
	})
	r.commit("1=second")
	b.sees(".stale .notice", "HTTP 502")
	b.sees(".stale .notice", "What you see is from")
	b.sees("td", "first")
	b.shoot("stale")
	b.mend()
	b.sees("td", "second")

	b.fail(func(w http.ResponseWriter, request *http.Request) {
		if !request.URL.Query().Has("format") {
			b.forward.ServeHTTP(w, request)
			return
		}
		whole := httptest.NewRecorder()
		b.forward.ServeHTTP(whole, request)
		w.Header().Set("X-Cdclake-Bytes", whole.Header().Get("X-Cdclake-Bytes"))
		_, _ = w.Write(whole.Body.Bytes()[:3])
	})
	b.click("button", "CSV")
	b.sees(".notice", "cut off")
}

func TestPageNoticesAServerThatHangs(t *testing.T) {
	r := newRig(t)
	r.commit("1=first")
	b := r.browse("#table=t")
	b.sees(".change", "first")
	b.lists(".live", "Live")
	b.fail(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	b.until(`expire(), ` + find("#trouble", "did not answer"))
	b.lists(".live", "Not live")
	b.sees("#pulse", "Not up to date")
	b.shoot("hung")
	r.commit("2=second")
	b.mend()
	b.eval(`expire(), ""`)
	b.sees(".change", "second")
	b.lists(".live", "Live")
	b.counts("#trouble *, .stale", 0)
}

func TestPageNoticesASyncThatHasDied(t *testing.T) {
	r := newRig(t, shopTables)
	r.post("cdc-ingestor?table=customers&input=rows", rowsBody("1=Ada"))
	r.copying()
	b := r.browse("#page=graph")
	b.sees(".node.database", "3 s behind")
	r.advance(time.Hour)
	b.sees(".node.database", "not being read")
	b.sees("td", "not being read")
}

func TestPageShowsDamage(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {key: [id], publish: {every: 0s, formats: [hudi]}}}}")
	r.commit("1=a")
	base := r.dataFiles(false)[0]
	b := r.replica().browse("#table=t&tab=files")
	b.sees(fmt.Sprintf(`td.number [title="%s bytes"]`, humanize.Comma(base.Size)), "KiB")
	r.replace(base.Key, nil)
	b.sees(".title", "Needs attention")
	b.sees(".notice.warn", "is missing")
	b.sees("td.number", "missing")
	b.click(".tabs a", "Activity")
	b.sees(".notice.advice", "published at once")
	b.counts(".notice.warn", 1)

	r.commit("2=b")
	r.damageJournal()
	b = r.replica().browse("")
	b.lists("tbody td", "t|Needs attention|–|–|–|–|–|–|–")
	b.sees(".stat", "Rows–1 table could not be read")
}
