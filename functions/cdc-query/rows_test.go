package cdcquery_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestRows(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {key: [id], partition: [v]}}}")
	first := r.commit("1=a", "2=b", "3=c")
	r.commit(`{"id":1,"v":"a","n":5}`)
	for query, want := range map[string]string{
		"key=1":                               `{"id":1,"v":"a","n":5}`,
		"key=1&as_of=" + first:                `{"id":1,"v":"a","n":null}`,
		"key=1&columns=n,id":                  `{"n":5,"id":1}`,
		"key=1&view=read_optimized&columns=n": `{"n":null}`,
		"key=4":                               ``,
		"as_of=2000-01-01":                    ``,
		"partition=v=b&columns=id":            `{"id":2}`,
		"partition=v=b&partition=v=c&key=3":   `{"id":3,"v":"c","n":null}`,
	} {
		items, _ := lines(r.ok(r.get("/rows?table=t&"+query, "Accept", ndjson)))
		r.equal(query, strings.Join(items, ""), want)
	}
	r.tend()
	r.equal("once compacted", r.page("/rows?table=t&key=1&view=read_optimized&columns=n").Rows, "[map[n:5]]")
}

func TestPagesOfRowsKeepToTheirCommit(t *testing.T) {
	r := newRig(t)
	r.commit("1=a", "2=a", "3=a")
	for _, view := range []string{"snapshot", "read_optimized"} {
		whole := r.page("/rows?table=t&view=" + view)
		first := r.page("/rows?table=t&limit=1&view=" + view)
		r.commit("2="+view, "3="+view)
		r.tend()
		rest := r.all("/rows", "cursor="+first.Cursor, rand.New(rand.NewPCG(1, 2)))
		r.equal(view, []any{append(first.Rows, rest.Rows...), rest.Instant}, []any{whole.Rows, whole.Instant})
	}
}

func TestExports(t *testing.T) {
	r := newRig(t)
	instant := r.commit("1==1+1", `{"id":2,"v":null}`)
	a := r.get("/rows?table=t&format=csv")
	r.equal("CSV", a.body, "id,v\r\n1,'=1+1\r\n2,\r\n")
	r.equal("its name", a.header.Get("Content-Disposition"), `attachment; filename="t-`+instant+`.csv"`)
	r.equal("with no rows", r.get("/rows?table=t&format=csv&key=3&columns=v").body, "v\r\n")

	type row struct {
		ID int64  `parquet:"id,optional"`
		V  string `parquet:"v,optional"`
	}
	file := r.ok(r.get("/rows?table=t&format=parquet"))
	r.equal("Parquet", must(parquet.Read[row](strings.NewReader(file), int64(len(file)))), []row{{1, "=1+1"}, {2, ""}})
}

func TestDescriptions(t *testing.T) {
	r := newRig(t)
	r.equal("an empty lake", r.ok(r.get("/tables")), `{"tables":[]}`+"\n")
	first := r.commit(`{"id":1,"v":null}`)
	last := r.commit(`{"id":2,"v":"a","n":1}`)
	r.equal("tables", r.ok(r.get("/tables")), `{"tables":[{"name":"t","key":["id"],"partition":[],"rows":2,"instant":"`+last+`"}]}`+"\n")

	history := decode[struct{ History []struct{ Changes []object } }](r.ok(r.get("/schema?table=t"))).History
	r.equal("the last change of schema", history[len(history)-1].Changes,
		"[map[change:retyped column:v type:string was:unknown] map[change:added column:n type:bigint]]")

	begun := r.page("/timeline?table=t&limit=1")
	r.equal("the timeline in pages", append(begun.Instants, r.page("/timeline?cursor="+begun.Cursor).Instants...), r.page("/timeline?table=t").Instants)
	newer := r.page("/timeline?table=t&from=" + first).Instants
	r.equal("the timeline from a bound", []any{len(newer), newer[0]["instant"], newer[0]["inserted"]}, []any{1, last, 1})
}

func TestDeadLettersInPages(t *testing.T) {
	r := newRig(t)
	r.commit("1=a", `{"v":"no key"}`, `{"v":"nor here"}`)
	r.commit("2=a", `{"v":"or here"}`)
	var paged []object
	for p := (page{More: true}); p.More; {
		p = r.page("/dead-letters?table=t&limit=1&cursor=" + p.Cursor)
		paged = append(paged, p.DeadLetters...)
	}
	r.equal("their number", len(paged), 3)
	r.equal("in pages", paged, r.page("/dead-letters?table=t").DeadLetters)
}

func TestATableOfDeadLettersAloneIsEmpty(t *testing.T) {
	r := newRig(t)
	r.post("cdc-ingestor?table=t&input=rows", `{"id":null}`)
	for _, query := range []string{"", "key=1", "from=snapshot", "last=1", "format=debezium&schemas=true"} {
		r.tells(query, "")
	}
	r.equal("rows", r.page("/rows?table=t&key=1").Rows, "[]")
	next := r.listen("?table=t&key=01")
	next()
	r.commit("1=a")
	r.equal("its first row", next().story(), "i1:>a")
}

func TestTokens(t *testing.T) {
	r := newRig(t, "LAKE_READ_TOKEN=reader", "LAKE_WRITE_TOKEN=writer")
	r.token = "writer"
	r.commit("1=a")
	for token, want := range map[string]int{"": http.StatusUnauthorized, "guess": http.StatusUnauthorized, "reader": 200, "writer": 200} {
		r.token = token
		for _, route := range []string{"", "/rows", "/timeline", "/schema", "/status", "/dead-letters"} {
			r.equal(fmt.Sprintf("%s with %q", route, token), r.get(route+"?table=t").status, want)
		}
		r.equal("tables with "+token, r.get("/tables").status, want)
	}
}

func TestThePageNeedsNoTokenAndKeepsToItself(t *testing.T) {
	r := newRig(t, "LAKE_READ_TOKEN=reader")
	a := r.get("/ui")
	if policy := a.header.Get("Content-Security-Policy"); !strings.Contains(a.body, "main.js") || !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("got %d with the policy %q: %s", a.status, policy, a.body)
	}
	r.equal("a script", r.get("/ui/main.js").header.Get("Content-Type"), "text/javascript; charset=utf-8")
	r.refuses("/ui/../openapi.yaml", http.StatusNotFound, "/ui/")
}

func TestQueriesNeverWrite(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	r = r.replica()
	r.store.setHook(func(write bool, key string) error {
		if write {
			t.Errorf("a query wrote %s", key)
		}
		return nil
	})
	for _, route := range []string{"", "/rows", "/timeline", "/schema", "/status", "/dead-letters"} {
		r.ok(r.get(route + "?table=t"))
	}
}
