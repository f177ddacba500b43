//go:build browser

package cdcquery_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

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
		case 16:
			r.post("compactor?table=orders&force=true", "")
		case 8:
			r.post("cleaner?table=orders&force=true", "")
		}
	}
	r.post("cdc-ingestor?table=customers&input=rows", rowsBody("1=Ada", "2=Bo", "3=Chidi", "4=Dara", "5=Emil"))
	r.post("cdc-ingestor?table=payments&input=rows", rowsBody("1=card", "2=card", `{"v":"transfer"}`))
}

// copying makes it look as if a sync were copying the customers.
func (r *rig) copying() {
	table := must(apptest.With(r.TB, app.Options{Store: r.store.Store, Now: r.now}).Lake.Table("customers"))
	config := must(table.View(r.Context())).Config()
	config.Source = cut.Label("crm", "public.customers")
	must(table.Write(r.Context(), &lakefmt.Batch{Config: config}))
	err := cut.Save(r.Context(), r.store, &cut.Source{Name: "crm", Health: cut.Health{
		Seen: r.now(), LagSeconds: 3, HeldBytes: 48 << 20, Copies: []cut.Copy{{Table: "customers", Rows: 5, Estimate: 12}},
	}})
	if err != nil {
		r.Fatal(err)
	}
}

const shopSQL = `CREATE VIEW open_orders AS SELECT * FROM orders WHERE status <> 'shipped';
	CREATE MATERIALIZED VIEW largest AS SELECT customer, max(total) AS total FROM open_orders GROUP BY ALL;
	CREATE TABLE order_status (order_id BIGINT PRIMARY KEY, status VARCHAR);
	CREATE SCAN order_changes ON orders USING STREAM OPTIONS (net = true);
	CREATE STREAM keep_status INSERT OR REPLACE INTO order_status
SELECT order_id, status FROM order_changes WHERE _change_type IN ('insert', 'update_postimage')`

func TestPageShowsEverythingAtEveryWidth(t *testing.T) {
	r := newRig(t, shopTables)
	r.openShop()
	r.copying()
	type view struct{ name, fragment, selector, text string }
	views := []view{
		{"overview", "", "main:has(.copy progress) tr:has(.warn)", "payments"},
		{"graph", "page=graph", "main:has(.node.database) .node.table", "5 of about 12 rows"},
		{"activity", "table=orders", "main:has(.lane .compaction):has(.column .deleted) ins", ""},
		{"rows", "table=orders&tab=rows&as_of=5m", "th", "order_date"},
		{"commits", "table=orders&tab=commits", "td", "compaction"},
		{"difference", "table=orders&tab=difference&from=10m", ".caption", "updated"},
		{"history", "table=orders&tab=history&key=1011", ".change", "insert"},
		{"schema", "table=orders&tab=schema", ".steps li", "carrier"},
		{"files", "table=orders&tab=files", "tr:has(.sizes .logs)", "order_date="},
		{"dead-letters", "table=payments&tab=dead-letters", "pre", "transfer"},
		{"engines", "table=orders&tab=engines&engine=Spark", "pre", "pyspark"},
	}
	if r.served("/function/cdc-sql") {
		r.post("cdc-sql", shopSQL)
		statement := "SELECT customer, status, count(*) AS orders, sum(total) AS total\nFROM orders\nGROUP BY ALL\nORDER BY total DESC"
		views = append(views,
			view{"streams", "page=graph", "main:has(.node.stream) .node.materialized_view", "from open_orders"},
			view{"sql", "page=sql&q=" + url.QueryEscape(statement), "main:has(.names) td", "Ada"},
			view{"sql-error", "page=sql&q=" + url.QueryEscape(strings.Replace(statement, "sum(total)", "sum(totl)", 1)), "mark", "totl"})
	}
	b := r.browse("")
	type look struct {
		name, scheme string
		width        int64
	}
	looks := []look{{"light", "light", 1280}, {"phone", "light", 390}}
	if *screenshots != "" {
		looks = append(looks, look{"dark", "dark", 1280})
	}
	for _, view := range views {
		b.eval(fmt.Sprintf("location.hash = %q", view.fragment))
		b.sees(view.selector, view.text)
		for _, look := range looks {
			b.look(look.scheme, look.width, 860)
			b.until(`document.documentElement.scrollWidth <= innerWidth`)
			b.shoot(look.name + "-" + view.name)
		}
	}
	b.until(`!document.querySelector("#tables").textContent.includes("_view_")`)
	b.look("light", 390, 860)
	b.eval(`location.hash = "table=payments&tab=dead-letters"`)
	b.until(`document.querySelector("#tab-dead-letters[aria-current]")?.getBoundingClientRect().right <= innerWidth`)
}
