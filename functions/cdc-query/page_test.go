//go:build browser

package cdcquery_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestPageFollowsTheFeed(t *testing.T) {
	r := newRig(t)
	b := r.browse()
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
	b.until(`document.querySelectorAll(".change").length === 50`)
}

func TestPageShowsWhatIsNotPublished(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	b := r.browse()
	b.click("main a", "t")
	b.sees(".stat", "Up to date")
	r.open(http.MethodPost, "/function/cdc-ingestor?table=t&input=rows&publish=later", `{"id":2}`).Body.Close()
	b.sees(".stat", "1 commit · every 1 min")
}

func TestPageKeepsDataAsText(t *testing.T) {
	const markup = `<img src=x onerror=alert>`
	r := newRig(t, fmt.Sprintf("LAKE_TABLES={tables: {t: {key: [id], partition: [%q]}}}", markup))
	r.commit(fmt.Sprintf(`{"id":%q,%q:%q}`, markup, markup, markup), "{"+markup+"}")
	b := r.browse()
	b.click("main a", "t")
	for _, c := range [][2]string{{"Activity", ".field"}, {"Rows", "td a"}, {"Schema", ".steps"}, {"Dead letters", "pre"}, {"Rows", "th"}} {
		b.click(".tabs a", c[0])
		b.sees(c[1], markup)
		b.until(`!document.querySelector("main img")`)
	}
	b.click("td a", markup)
	b.sees(".key", markup)
}

func TestPageAsksForAToken(t *testing.T) {
	r := newRig(t, "LAKE_READ_TOKEN=reader", "LAKE_WRITE_TOKEN=writer")
	r.token = "writer"
	r.commit("1=secret")
	b := r.browse()
	b.enter("#token", "guess")
	b.sees("#refused", "refused")
	b.shoot("token")
	b.enter("#token", "reader")
	b.click("main a", "t")
	b.sees(".change", "secret")
	b.until(`!location.href.includes("reader") && localStorage.length === 0 && !document.cookie`)
}

const shopTables = `LAKE_TABLES={tables: {customers: {key: [id]}, payments: {key: [id]}, orders: {key: [order_id],
  partition: ["day(placed_at) as order_date"], columns: {total: "decimal(12,2)", placed_at: timestamptz}}}}`

// openShop plays the last fifty minutes of a shop, with its table services.
func (r *rig) openShop() {
	const steps, pause = 120, 25 * time.Second
	random, statuses := rand.New(rand.NewPCG(3, 4)), []string{"placed", "paid", "packed", "shipped"}
	var stages []int
	r.advance(-steps * pause)
	for step := range steps {
		r.advance(pause)
		var body strings.Builder
		for n := 6 + int(40*math.Pow(math.Sin(float64(step)/16), 2)) + random.IntN(14); n > 0; n-- {
			op, id := "u", max(len(stages)-1-random.IntN(60), 0)
			switch {
			case len(stages) == 0 || stages[id] < 0 || stages[id] == len(statuses)-1:
				op, id, stages = "c", len(stages), append(stages, -1)
			case random.IntN(12) == 0:
				op = "d"
			}
			stages[id]++
			row := fmt.Sprintf(`{"order_id":%d,"customer":%q,"status":%q,"total":%d.90,"placed_at":%q`, 1000+id,
				[]string{"Ada", "Bo", "Chidi", "Dara", "Emil"}[id%5], statuses[stages[id]], 12+id*37%190+5*(stages[id]/2)*(id%2),
				time.Now().UTC().Truncate(time.Hour).AddDate(0, 0, min(id/400-3, 0)).Format(time.RFC3339))
			if step > steps/2 {
				row += fmt.Sprintf(`,"carrier":%s`, []string{"null", `"post"`}[stages[id]/3])
			}
			images := `"before":null,"after":` + row + "}"
			if op == "d" {
				images, stages[id] = `"after":null,"before":`+row+"}", -1
			}
			fmt.Fprintf(&body, `{"op":%q,%s,"source":{"connector":"postgresql","table":"orders","ts_ms":%d,"lsn":%d}}`+"\n",
				op, images, r.now().UnixMilli()-300, 1000*step+1000-n)
		}
		r.post("cdc-ingestor?table=orders", body.String())
		switch step % 25 {
		case 22:
			r.post("compactor?table=orders&force=true", "")
		case 8:
			r.post("cleaner?table=orders&force=true", "")
		}
	}
	r.post("cdc-ingestor?table=customers&input=rows", rowsBody("1=Ada", "2=Bo", "3=Chidi", "4=Dara", "5=Emil"))
	r.post("cdc-ingestor?table=payments&input=rows", rowsBody("1=card", "2=card", `{"v":"transfer"}`))
}

func TestPageShowsEverythingAtEveryWidth(t *testing.T) {
	r := newRig(t, shopTables)
	r.openShop()
	b := r.browse()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"light", "light", 1280}, {"dark", "dark", 1280}, {"narrow", "light", 390}} {
		b.look(look.scheme, look.width, 860)
		for _, view := range []struct{ table, tab, selector, text string }{
			{"Overview", "", "tr:has(.warn)", "payments"},
			{"orders", "Activity", "main:has(.lane .compaction):has(.column .deleted) ins", ""},
			{"orders", "Rows", "th", "order_date"},
			{"orders", "File groups", "tr:has(.sizes .logs)", "order_date="},
			{"orders", "Schema", ".steps li", "carrier"},
			{"payments", "Dead letters", "pre", "transfer"},
		} {
			b.click("#tables a", view.table)
			b.sees("h1", view.table)
			if view.tab != "" {
				b.click(".tabs a", view.tab)
			}
			b.sees(view.selector, view.text)
			b.until(`document.documentElement.scrollWidth <= innerWidth`)
			b.shoot(look.name + "-" + view.table + "-" + view.tab)
		}
		b.click("#tables a", "orders")
		b.click(".change:has(ins) .key", "")
		b.sees("h2", "Row history")
		b.click(".change:has(ins) summary", "")
		b.sees(".images del", "")
		b.shoot(look.name + "-orders-Row history")
	}
}
