//go:build sql

package cdcsql_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
)

type guarded struct {
	*testing.T
	app     *app.App
	handler http.Handler
}

func newGuarded(t *testing.T, script string) guarded {
	a := apptest.New(t, "LAKE_WRITE_TOKEN=admin", "LAKE_DISK_CACHE=64MiB", `LAKE_ACCESS=
support: {token: s, read: [orders, "ticket*", "my_*"], write: [orders, "my_*", drop_box], hide: {orders: [card], ticket_sums: [card]}}`)
	handler, err := server.Alone(a, cdcsql.Function)
	if err != nil {
		t.Fatal(err)
	}
	g := guarded{t, a, handler}
	g.admin(script).Expect(200)
	return g
}

func (g guarded) admin(script string) apptest.Answer {
	return apptest.Call(g, g.handler, "POST /", script, "Authorization: Bearer admin")
}

// support also checks that the answer names nothing hidden, unless the script did.
func (g guarded) support(script string, status int, texts ...string) {
	g.Helper()
	for _, secret := range []string{"card", "VISA", "payroll", "salary"} {
		if !strings.Contains(strings.ToLower(script), secret) {
			texts = append(texts, "!"+secret)
		}
	}
	apptest.Call(g, g.handler, "POST /", script, "Authorization: Bearer s").Expect(status, texts...)
}

const shop = `
	CREATE TABLE orders (id INT PRIMARY KEY, card TEXT, total INT, placed TIMESTAMP); INSERT INTO orders VALUES (1, 'VISA', 5, '2026-01-01');
	CREATE TABLE tickets (id INT PRIMARY KEY); INSERT INTO tickets VALUES (7);
	CREATE TABLE payroll (id INT PRIMARY KEY, salary INT); INSERT INTO payroll VALUES (1, 5);
	CREATE VIEW ticket_all AS FROM orders; CREATE VIEW ticket_paid AS SELECT card FROM orders; CREATE VIEW ticket_staff AS FROM payroll;
	CREATE VIEW payroll_view AS FROM tickets;
	CREATE SCAN ticket_orders ON orders USING STREAM; CREATE SCAN ticket_feed ON tickets USING STREAM; CREATE SCAN ticket_pay ON payroll USING STREAM;
	CREATE STREAM payroll_copy INSERT INTO tickets SELECT salary FROM ticket_pay WHERE false;`

func TestANamedTokenReads(t *testing.T) {
	g := newGuarded(t, shop)
	for _, query := range []string{
		"FROM orders", "FROM ORDERS", "FROM lake.main.orders AT (VERSION => 'latest')", "FROM orders WHERE id = 1", "SELECT o FROM orders o",
		"SELECT COLUMNS('.*') FROM orders", "FROM table_changes('orders', 'earliest', source := true)", "FROM ticket_all", "FROM ticket_orders",
		"DESCRIBE orders", "SUMMARIZE orders", "FROM information_schema.columns", "FROM table_history('orders')",
		"FROM tumble(orders, placed, INTERVAL 1 HOUR)",
	} {
		g.support(query, 200, "total")
	}
	g.support("SHOW TABLES", 200, `[{"name":"orders"},{"name":"tickets"}]`)
	g.support("SHOW VIEWS", 200, `[{"name":"ticket_all",`, `"sql":"FROM orders"}]`)
	g.support("SHOW SCANS", 200, "ticket_orders", "!ticket_pay")
	g.support("SHOW STREAMS", 200, `"rows":[]`)
	g.support("", 200, `"rows":[]`)
	for _, table := range []string{"tables", "views", "table_constraints", "key_column_usage"} {
		g.support("FROM information_schema."+table, 200, "ticket", "!ticket_staff")
	}
	for _, query := range []string{
		"FROM payroll", "FROM PAYROLL", "FROM payrol", "DESCRIBE payroll", "EXPLAIN FROM payroll", "FROM table_changes('pay' || 'roll', 'earliest') -- payroll",
		"FROM tickets WHERE id IN (SELECT id FROM payroll)", "FROM ticket_paid", "FROM ticket_staff", "FROM payroll_view",
		"FROM table_history('payroll')", "FROM session(payroll, id, INTERVAL 1 HOUR)",
	} {
		g.support(query, 403, "!VISA", "!did you mean")
	}
	g.support("FROM ticket_pay", 404)
	g.support("FROM order_", 403, "orders")
	g.support("SELECT car FROM orders", 400)
	g.support("FROM orders WHERE card LIKE '4%'", 400, "not found")
}

func TestANamedTokenWritesAndDefines(t *testing.T) {
	g := newGuarded(t, shop)
	for script, refusal := range map[string]string{
		"UPDATE orders SET total = 6":                           "needs them all",
		"EXPLAIN DELETE FROM orders":                            "needs them all",
		"DELETE FROM tickets WHERE false":                       "may not write",
		"CREATE TABLE other (k INT PRIMARY KEY)":                "may not write",
		"CREATE TABLE my_pay AS FROM payroll":                   "may not read",
		"CREATE OR REPLACE VIEW ticket_all AS SELECT 1":         "may not write",
		"CREATE VIEW my_view AS FROM payroll":                   "may not read",
		"CREATE SCAN my_scan ON payroll USING BATCH":            "may not read",
		"DROP VIEW ticket_all":                                  "may not write",
		"DROP SCAN ticket_feed":                                 "may not write",
		"CREATE STREAM s DELETE FROM tickets USING ticket_feed": "may not write",
	} {
		g.support(script, 403, refusal)
	}
	g.support("DROP STREAM payroll_copy", 404)
	g.support("CREATE TABLE my_orders AS FROM orders; FROM my_orders", 200, `"total":5`)
	g.support("CREATE TABLE drop_box AS FROM tickets", 200, "created")
	g.support("FROM drop_box", 403)

	// A stream runs with all rights, so it must not be a way to them.
	g.support("CREATE TABLE my_copy (v TEXT PRIMARY KEY); CREATE TABLE my_log (v TEXT PRIMARY KEY)", 200)
	g.support("CREATE STREAM s INSERT INTO my_copy SELECT o::TEXT FROM ticket_orders o", 403, "a stream needs them all")
	g.support("CREATE STREAM s INSERT INTO my_copy SELECT o::TEXT FROM ticket_feed, ticket_all o", 403)
	g.support("CREATE STREAM s INSERT INTO my_copy SELECT table_name FROM ticket_feed, information_schema.tables", 403, "information_schema")
	g.support("CREATE STREAM own INSERT INTO my_copy SELECT id FROM ticket_feed; RUN STREAMS", 200, `[{"name":"own","steps":1`)
	g.support("FROM my_copy", 200, `[{"v":"7"}]`)
	g.support("CREATE STREAM later INSERT INTO my_log SELECT t::TEXT FROM ticket_feed, Tickets t", 200)
	g.admin("SHOW STREAMS").Expect(200, "payroll_copy", "own", "later")
	// This name, in this case, now means a table that the token may not read.
	apptest.Write(t, apptest.With(t, app.Options{Store: g.app.Lake.Store()}, "LAKE_TABLES=defaults: {key: [id]}"), "Tickets", `{"id":1}`)
	g.support("RUN STREAMS", 200, "when token support defined it")
	g.support("FROM my_log", 200, `"rows":[]`)
	g.support("DROP STREAM own; DROP STREAM later; SHOW STREAMS", 200, `"rows":[]`)
}

func TestANamedTokenAndMaterializedViews(t *testing.T) {
	g := newGuarded(t, shop+`
		CREATE MATERIALIZED VIEW ticket_sums AS SELECT card, sum(total) AS total FROM orders GROUP BY card;
		CREATE MATERIALIZED VIEW my_broken AS SELECT id, if(id = 1, 0, card::INT) AS n FROM orders;
		CREATE MATERIALIZED VIEW payroll_size AS SELECT count(*) AS n FROM payroll;
		INSERT INTO orders VALUES (2, 'VISA', 1, NULL)`)
	g.support("RUN STREAMS", 200, "ticket_sums", "it has stopped")
	g.support("SHOW VIEWS", 200, "ticket_sums", "it has stopped")
	g.support("FROM ticket_sums", 200, `[{"total":6}]`)
	g.support("FROM table_changes('ticket_sums', 'earliest')", 200, "total")
	g.support("FROM information_schema.columns", 200, "ticket_sums", "!_view_")
	g.support("REFRESH MATERIALIZED VIEW my_broken", 403, "may not read all")
	g.support("DROP MATERIALIZED VIEW ticket_sums", 403, "may not write")
	g.support("CREATE MATERIALIZED VIEW my_view AS SELECT id FROM orders", 403, "needs them all")
	g.support("CREATE MATERIALIZED VIEW my_view AS FROM payroll", 403, "may not read")
	g.support("CREATE MATERIALIZED VIEW ticket_count AS FROM tickets", 403, "may not write")
	g.support("CREATE MATERIALIZED VIEW drop_box AS FROM tickets", 200, "created")
	g.support(`CREATE MATERIALIZED VIEW my_view AS SELECT max(id) AS top FROM tickets; REFRESH MATERIALIZED VIEW my_view; FROM my_view`, 200, `[{"top":7}]`)
	g.support("DROP MATERIALIZED VIEW my_view; DROP MATERIALIZED VIEW drop_box", 200, "dropped")
}

func TestANamedTokenHasCopiesOfItsOwn(t *testing.T) {
	g := newGuarded(t, `CREATE TABLE orders (id INT PRIMARY KEY, card TEXT, total INT);
		INSERT INTO orders SELECT range, 'VISA-' || range || sha256(range::TEXT), range % 10 FROM range(5000); UPDATE orders SET total = 100 WHERE id = 3`)
	g.admin("SELECT max(card) FROM orders").Expect(200, "VISA-999")
	// The base file is large enough to be copied by columns, and to have its bounds tested.
	g.support("SELECT count(*) AS n FROM orders WHERE total < 0", 200, `[{"n":0}]`)
	g.support("SELECT sum(total)::INT AS n, max(id) AS m FROM orders WHERE total > 8", 200, `[{"n":4600,"m":4999}]`)

	shared, _ := filepath.Glob(filepath.Join(g.app.Scratch.Path, "*.parquet"))
	own, _ := filepath.Glob(filepath.Join(g.app.Scratch.Path, "*", "*.parquet"))
	if len(shared) < 2 || len(own) < 2 {
		t.Fatalf("the copies are %v and %v, want the base file's and the log's in each", shared, own)
	}
	for _, path := range own {
		if content, err := os.ReadFile(path); err != nil || strings.Contains(string(content), "VISA-") {
			t.Errorf("%s holds the hidden column (%v)", path, err)
		}
	}
}
