//go:build conformance && engines

package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// TestTrino reads every capture through the catalog, which is set up as the manual says, and as Delta.
func TestTrino(t *testing.T) {
	orders, guarded := manualOrders(t)
	snippets := guarded.manual(t)["Trino"]
	properties, query := snippets[0].code, snippets[1].code
	_, store, _ := strings.Cut(properties, "fs.native-s3.enabled=true\n")
	trino, err := testbed.StartTrino(t.TempDir(), map[string]string{
		"lake": properties,
		"delta": "connector.name=delta_lake\ndelta.register-table-procedure.enabled=true\nhive.metastore=file\n" +
			"hive.metastore.catalog.dir=" + orders.url + "-metastore\nfs.native-s3.enabled=true\n" + store,
	})
	check(t, err)
	defer trino.Kill()
	run := func(sql string) []map[string]any {
		rows, err := trino.Query(sql)
		check(t, err)
		return rows
	}
	run("CREATE SCHEMA delta.default")
	if got, want := len(run(query)), len(expectedOrders(t)); got != want {
		t.Errorf("the manual's query gives %d rows, want %d", got, want)
	}

	// Trino asks for every name in lower case.
	capitals := orders.with("defaults: {key: [Id]}").serve(t, "dbo_Orders")
	capitals.post(t, "table=dbo_Orders&input=rows", `{"Id":1}`)
	capitals.run(t, "publish", capitals.name)
	if got := fmt.Sprint(run("SELECT Id FROM lake.default.dbo_Orders")); got != "[map[Id:1]]" {
		t.Errorf("a table with capitals in its name gives %s", got)
	}

	for name, table := range captureTables {
		tb, records := orders.serve(t, table), capture(t, name)
		for batch := range slices.Chunk(records, len(records)/9+1) {
			tb.post(t, "table="+table, batch...)
			tb.run(t, "publish")
		}
		_, err := trino.Query(fmt.Sprintf("CALL delta.system.register_table('default', '%s', '%s/%[1]s')", table, tb.url))
		check(t, err)
		tb.expectInTrino(t, "with changes in logs", trino)
		tb.compact(t)
		tb.expectInTrino(t, "after compaction", trino)
		tb.clean(t)
		guarded.restart(t)
		tb.expectInTrino(t, "after cleaning", trino)
	}
	if got := len(run("SHOW TABLES FROM lake.default")); got != len(captureTables)+2 {
		t.Errorf("the catalog shows %d tables, want %d", got, len(captureTables)+2)
	}
	before := orders.keys(t, "")
	run(fmt.Sprintf("CALL delta.system.register_table('default', 'orders', '%s/orders')", orders.url))
	for _, change := range []string{
		"CALL delta.system.vacuum('default', 'orders', '7d')", "DELETE FROM delta.default.orders WHERE order_id > 0", "DROP TABLE lake.default.orders",
	} {
		_, err := trino.Query(change)
		t.Log(err)
		if err == nil {
			t.Errorf("Trino ran %s", change)
		}
	}
	check(t, difference(orders.keys(t, ""), before))
}

func (tb table) expectInTrino(t *testing.T, when string, trino *testbed.Trino) {
	t.Helper()
	tb.run(t, "publish", tb.name)
	columns := tb.view(t).Schema()
	for _, catalog := range []string{"lake", "delta"} {
		want := tb.rows(t, "")
		fields := fitToTrino(t, columns, want, catalog == "delta")
		found, err := trino.Query(fmt.Sprintf("SELECT %s FROM %s.default.%s", strings.Join(fields, ", "), catalog, tb.name))
		check(t, err)
		for _, r := range found {
			for _, c := range columns.Columns {
				r[c.Field] = counted(&c.Type, r[c.Field])
			}
		}
		got, err := viewRows("trino", columns, found)
		check(t, err)
		if err := difference(sorted(got), sorted(want)); err != nil {
			t.Errorf("%s %s, in the catalog %s: %v", tb.name, when, catalog, err)
		}
	}
}

// fitToTrino changes rows as the manual says that Trino does, and returns the fields to select.
// It leaves out a column with an infinite timestamp.
func fitToTrino(t *testing.T, columns *schema.Schema, rows []row, toMilliseconds bool) (fields []string) {
	for _, c := range columns.Columns {
		isTimestamp := c.Type.Kind == schema.Timestamp
		infinite := isTimestamp && slices.ContainsFunc(rows, func(r row) bool { return strings.HasSuffix(fmt.Sprint(r[c.Name]), "infinity") })
		if c.Type.Kind != schema.Unknown && !infinite {
			fields = append(fields, fmt.Sprintf("%q AS %[1]q", c.Field))
		}
		for _, r := range rows {
			micros, present := counted(&c.Type, r[c.Name]).(int64)
			switch {
			case infinite:
				delete(r, c.Name)
			case isTimestamp && present && toMilliseconds:
				var err error
				r[c.Name], err = stored.value(&c.Type, time.UnixMicro(micros).Round(time.Millisecond).UnixMicro())
				check(t, err)
			}
		}
	}
	return fields
}

var timeText = regexp.MustCompile(`^([+-]?\d+)-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d):(\d\d)\.(\d+)(?: UTC|Z)?)?$`)

// counted turns the text of a date or a timestamp into days or microseconds.
func counted(t *schema.Type, value any) any {
	if items, ok := value.([]any); ok && t.Kind == schema.List {
		items = slices.Clone(items)
		for i := range items {
			items[i] = counted(t.Elem, items[i])
		}
		return items
	}
	match := timeText.FindStringSubmatch(fmt.Sprint(value))
	if match == nil || t.Kind != schema.Date && t.Kind != schema.Timestamp {
		return value
	}
	match[7] = (match[7] + "000000000")[:9]
	var n [8]int
	for i := range n {
		n[i], _ = strconv.Atoi(match[i]) // A date has no hours.
	}
	at := time.Date(n[1], time.Month(n[2]), n[3], n[4], n[5], n[6], n[7], time.UTC)
	if t.Kind == schema.Date {
		return at.Unix() / (24 * 60 * 60)
	}
	return at.UnixMicro()
}
