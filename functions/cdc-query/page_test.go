//go:build browser

package cdcquery_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func TestPageFollowsTheFeed(t *testing.T) {
	r := newRig(t)
	b := r.browse("")
	b.visit(b.home) // with no slash, as people type it
	b.sees(".empty", "no tables yet")
	const id = "9007199254740993" // no float64 is this
	r.commit(`{"id":`+id+`,"v":"a","same":1}`, `{"id":9007199254740992,"v":"its neighbour"}`)
	b.click("main a", "t")
	b.sees(".change", "its neighbour")

	r.commit(`{"id":` + id + `,"v":"b","same":1}`)
	b.sees(".change:first-child del", "a")
	b.sees(".change:first-child ins", "b")
	b.until(`!document.querySelector(".change summary").textContent.includes("same")`)
	b.click(".change summary", "")
	b.sees(".images td", "same")

	b.click(".key", id)
	b.sees("h2", "Row history")
	b.until(`[...document.querySelectorAll(".op")].map((e) => e.textContent).join() === "insert,update"`)
	b.enter(".lookup input", "x")
	b.sees(".notice", "bigint")

	b.click(".tabs a", "Activity")
	b.sees(".change", id)
	flood := make([]string, 5000)
	for i := range flood {
		flood[i] = fmt.Sprintf("%d=row %d", i, i)
	}
	r.commit(flood...)
	b.sees(".change:first-child", "row 4999")
	b.counts(".change", 50)
	b.sees(".caption", "the newest 50 changes")
	b.click("button", "Show earlier")
	b.sees(".change:last-child", "row 4850")
}

func TestPageShowsValuesExactly(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {key: [id], columns: {doc: json}}}}")
	long := strings.Repeat("a long beginning ", 20)
	row := `{"id":1,"doc":{"b":"}\",","7":1234567890.12345678%d},"2025":%d,"v":"%s%s"}`
	r.commit(fmt.Sprintf(row, 8, 1, long, "old"))
	r.commit(fmt.Sprintf(row, 9, 1, long, "new"))
	b := r.browse("#table=t")
	b.lists(".change:first-child del", "…123456788}|…ginning old")
	b.lists(".change:first-child ins", "…123456789}|…ginning new")
	b.sees(".change time", "UTC")
	b.click(".tabs a", "Rows")
	b.sees("td", `{"b":"}\",","7":1234567890.123456789}`)
	columns := []string{}
	for _, c := range decode[struct{ Columns []struct{ Name string } }](r.ok(r.get("/schema?table=t"))).Columns {
		columns = append(columns, c.Name)
	}
	b.lists("th", strings.Join(columns, "|"))
}

func TestPageTabsFollowTheTable(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	b := r.browse("#table=t&tab=rows")
	for _, c := range []struct{ tab, before, row, selector, after string }{
		{"Rows", "1 row as of", "2=second", "td", "second"},
		{"Commits", "2 inserted", "-2", "tbody tr:first-child", "1 deleted"},
		{"Schema", "bigint", `{"id":3,"fresh":true}`, "td", "fresh"},
		{"File groups", "Stored size", "4=d", "td.number", "4"},
		{"Dead letters", "No record has been set aside", `{"v":"no key"}`, ".letter", "no key"},
	} {
		b.click(".tabs a", c.tab)
		b.sees(".panel", c.before)
		r.commit(c.row, "5="+c.tab)
		b.sees(c.selector, c.after)
	}

	var bad []string
	for i := range 60 {
		bad = append(bad, fmt.Sprintf(`{"v":"bad %d"}`, i))
	}
	r.commit(append(bad, "5=sound")...)
	b.sees(".letter:first-child", "bad 59")
	b.click("button", "Show more")
	b.counts(".letter", 61)
	r.commit(`{"v":"the newest"}`, "5=sound too")
	b.sees(".notice", "The table has changed since")
	b.click("button", "Refresh")
	b.sees(".letter:first-child", "the newest")

	b.click(".tabs a", "Row history")
	b.enter(".lookup input", "1")
	b.lists(".op", "insert")
	r.commit("1=b")
	b.lists(".op", "insert|update")
}

func TestPageWaitsForATable(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={defaults: {key: [id]}}")
	b := r.browse("")
	for _, c := range [][2]string{{"history", "Enter a key"}, {"engines", "iceberg_scan"}, {"rows", "1 row as of"}} {
		b.visit(fmt.Sprintf("%s/#table=%s&tab=%[2]s", b.home, c[0]))
		b.sees(".notice", "does not exist")
		r.post("cdc-ingestor?input=rows&table="+c[0], rowsBody("1=a"))
		b.sees(".card", c[1])
		b.lists(".facts dd", "id")
		b.counts("main .notice.bad", 0)
	}
}

func TestPageSaysWhyItHasNothingToShow(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {keyless: true, partition: [v]}}}")
	r.commit("1=a")
	b := r.browse("#table=t&tab=history")
	b.lists(".empty", "This table has no key, so a row has no history of its own.")
	b.visit(b.home + "/#table=t&tab=rows&partition=v%3Db")
	b.lists(".empty", "The partition v=b has no rows.")
}

func TestPageTravelsInTime(t *testing.T) {
	r := newRig(t)
	r.advance(-time.Hour)
	first := r.commit("1=a", "2=b")
	r.advance(10 * time.Minute)
	between := r.now().UTC().Add(-5 * time.Minute).Format("2006-01-02 15:04")
	r.commit("1=on the way")
	r.commit("1=c", "-2", "3=d")
	b := r.browse("#table=t&tab=commits")
	b.sees("tbody tr:last-child", "no row changed")
	b.click("tbody tr:nth-child(3) a", "Rows")
	b.lists("td", "1|a|2|b")
	b.sees(".caption", "UTC")
	b.until(fmt.Sprintf("location.hash.includes(%q)", first))
	b.share()
	b.lists("td", "1|a|2|b")
	b.click("button", "CSV")
	r.equal("the download", b.saved("t.csv"), r.ok(r.get("/rows?table=t&format=csv&as_of="+first)))

	b.click("a", "All rows now")
	b.lists("td", "1|c|3|d")
	b.click("a", "One commit earlier")
	b.lists("td", "1|on the way|2|b")
	b.enter("#as-of", between)
	b.lists("td", "1|a|2|b")
	b.enter("#as-of", "yesterday")
	b.sees(".notice", "write an instant")

	b.click(".tabs a", "Commits")
	b.click("tbody tr:first-child input", "")
	b.click("tbody tr:nth-child(3) input", "")
	b.click("button", "Compare")
	b.lists(".change .op", "update|delete|insert")
	b.share()
	b.lists("del, ins", "a|c")
	b.click("#every", "")
	b.click("button", "Show")
	b.lists("del, ins", "a|on the way|on the way|c")
}

func TestPageWorksFromTheKeyboard(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	b := r.browse("")
	b.sees("#tables a", "t")
	b.press("/")
	b.enter("#filter:focus", "T")
	b.sees("h1:focus", "t")
	b.press("\t\t\r")
	b.lists("td", "1|a")
	b.sees(".tabs a:focus", "Rows")
	b.press("\t\r")
	b.counts("tbody input", 2)
	for b.eval(`document.activeElement.type ?? ""`) != "checkbox" {
		b.press("\t")
	}
	b.press(" ")
	r.commit("1=b")
	b.counts("tbody input", 3)
	b.counts("tbody tr:nth-child(2) input:checked:focus", 1)
}

// Each snippet must be one that the manual has, since the tests of other engines run those.
func TestPageHasTheManualsSnippets(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	b := r.browse("#table=t&tab=engines")
	b.sees(".stat", "Iceberg lag")
	b.sees("pre", "iceberg_scan('/t/.hoodie/cdclake/iceberg')")
	b.click(".choices a", "Python")
	b.share()
	b.sees("pre", strings.TrimSuffix(b.home, "ui")+"iceberg")
	b.eval(`navigator.clipboard.writeText = async (text) => { window.copied = text }, ""`)
	b.click("button", "Copy")
	b.until(`window.copied?.includes('load_table("default.t")')`)

	snippets := func(location string) []string {
		return decode[[]string](b.eval(fmt.Sprintf(`import("./table/snippets.js").then(({engines}) => JSON.stringify(
			[["iceberg", "delta"], ["iceberg"], ["delta"], []].flatMap((formats) => [...engines.values()].flatMap((write) => write({
				formats, table: "orders", location: %q, endpoint: "http://127.0.0.1:9000", catalog: "http://127.0.0.1:8080/function/cdc-query/iceberg",
			}).code))))`, location)))
	}
	manual := string(must(os.ReadFile("../../docs/engines.md")))
	asInManual := strings.NewReplacer("rows = ", "orders = ", `."orders"`, ".orders", "`", "")
	all := snippets("s3://lake/cdc/orders")
	r.equal("the number of snippets", len(all), 19)
	for _, code := range all {
		if !strings.Contains(manual, "\n"+asInManual.Replace(code)+"\n```") {
			t.Errorf("the manual lacks:\n%s", code)
		}
	}
	odd := strings.Join(snippets(`/it's "odd"`), "\n")
	for _, quoted := range []string{`delta_scan('/it''s "odd"')`, `load("/it's \"odd\"")`} {
		if !strings.Contains(odd, quoted) {
			t.Errorf("no snippet has %s", quoted)
		}
	}
}

func TestPageShowsWhatIsNotPublished(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	b := r.browse("")
	b.click("main a", "t")
	b.sees(".stat", "Up to date")
	r.open(http.MethodPost, "/function/cdc-ingestor?table=t&input=rows&publish=later", `{"id":2}`).Body.Close()
	b.sees(".stat", "1 commit · every 1 min")
	b.click("#pages a", "Overview")
	b.until(`/^[0-9.]+ (ms|s|min)$/.test(document.querySelector("td:nth-child(7)")?.textContent)`)
}

func TestPageKeepsDataAsText(t *testing.T) {
	const markup = `<img src=x onerror=alert>`
	r := newRig(t, fmt.Sprintf("LAKE_TABLES={tables: {t: {key: [id], partition: [%q]}}}", markup))
	r.commit(fmt.Sprintf(`{"id":%q,%q:%q}`, markup, markup, markup), "{"+markup+"}")
	b := r.browse("")
	b.click("main a", "t")
	for _, c := range [][2]string{{"Activity", ".field"}, {"Rows", "td a"}, {"Schema", ".steps"}, {"Dead letters", "pre"}, {"Rows", "th"}} {
		b.click(".tabs a", c[0])
		b.sees(c[1], markup)
		b.until(`!document.querySelector("main img")`)
	}
	b.click("td a", markup)
	b.sees(".key", markup)
}

func TestPageWithATokenForOneTable(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={defaults: {key: [id]}}", "LAKE_WRITE_TOKEN=writer",
		"LAKE_ACCESS={one: {token: a-token-for-one-table, read: [t], hide: {t: [card]}}}")
	r.token = "writer"
	r.commit(`{"id":1,"v":"shown","card":"concealed"}`)
	r.post("cdc-ingestor?table=other&input=rows", rowsBody("1=concealed"))
	b := r.browse("")
	b.enter("#token", "guess")
	b.sees("#refused", "refused")
	b.shoot("token")
	b.enter("#token", "a-token-for-one-table")
	b.lists("#tables .name", "t")
	b.click("#pages a", "Graph")
	b.lists(".node .name", "t")
	b.click(".node a", "t")
	for _, c := range [][2]string{
		{"Activity", "shown"}, {"Rows", "shown"}, {"Commits", "1 inserted"}, {"Schema", "bigint"}, {"File groups", "Stored size"},
		{"Other engines", "iceberg_scan"}, {"Dead letters", "hidden"},
	} {
		b.click(".tabs a", c[0])
		b.sees(".panel", c[1])
		b.until(`!document.body.textContent.includes("concealed")`)
	}
	b.until(`!location.href.includes("a-token") && localStorage.length === 0 && !document.cookie`)
	b.visit(b.home + "/#table=other&tab=rows")
	b.sees(".notice", "may not read table other")
}
