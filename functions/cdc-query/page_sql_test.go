//go:build browser && sql

package cdcquery_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
)

func (b *tab) run(statement string) {
	b.Helper()
	b.fill("#statement", statement)
	b.press("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl))
}

func TestPageRunsSQL(t *testing.T) {
	r := newRig(t)
	r.commit(`{"id":9007199254740993,"a \"b\"":"x"}`)
	r.post("cdc-sql", "CREATE VIEW ids AS SELECT id AS only_id FROM t")
	b := r.browse("#page=sql")
	b.click(`.opener[aria-label="Columns of ids"]`, "")
	b.sees(".word", "only_id")
	b.click(`.opener[aria-label="Columns of t"]`, "")
	b.fill("#statement", "FROM t SELECT id, 1 AS \"2025\", id, ")
	b.click(".word", `a "b"`)
	b.click("button", "Run")
	b.lists("td", "9007199254740993|1|9007199254740993|x")
	b.share()
	b.lists("td", "9007199254740993|1|9007199254740993|x")

	b.run("SELECT 1;\nSELECT '😀', nope FROM t")
	b.lists("mark", "nope")
	b.sees(".notice", "line 2, column 13")
	b.until(`statement.value.slice(statement.selectionStart).startsWith("nope")`)

	b.run("FROM range(1500)")
	b.sees(".caption", "The first 1,000 rows")
	b.click("button", "CSV")
	r.equal("the lines of the download", strings.Count(b.saved("answer.csv"), "\n"), 1501)
}

func TestPageWritesOnlyWhenTold(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	b := r.browse("#page=sql&q=UPDATE+t+SET+v+=+v+||+'!'")
	b.sees(".notice", "has not been run")
	r.tells("", "i1:>a")

	// The write is committed and its answer lost. The page must not send it again when the server is back.
	var writes atomic.Int64
	b.fail(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Query().Get("read_only") == "false" {
			writes.Add(1)
			b.forward.ServeHTTP(httptest.NewRecorder(), request)
		}
		http.Error(w, "", http.StatusBadGateway)
	})
	b.click("button", "Run and write")
	b.sees(".notice", "may have been committed")
	b.sees("#trouble", "502")
	b.mend()
	b.counts("#trouble *", 0)
	b.sees(".notice", "may have been committed")
	b.run("SELECT v FROM t")
	b.lists("td", "a!")
	r.equal("the writes", writes.Load(), 1)
}
