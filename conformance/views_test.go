//go:build conformance

package conformance

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A way is an engine and its route to a table.
type way struct {
	engine testbed.Engine
	route  testbed.Route
}

func (w way) String() string { return fmt.Sprintf("%s through %s", w.engine, w.route) }

// waysWhere returns the ways to a table's rows that keep accepts.
func waysWhere(keep func(way) bool) (ways []way) {
	for _, engine := range slices.Sorted(maps.Keys(testbed.Routes)) {
		for _, route := range testbed.Routes[engine] {
			ways = append(ways, way{engine, route})
		}
	}
	return slices.DeleteFunc(ways, func(w way) bool { return !keep(w) })
}

var (
	allWays = waysWhere(func(way) bool { return true })
	// byPath leaves out the catalog, which leads to the same files.
	byPath = waysWhere(func(w way) bool { return w.route != testbed.Catalog })
	// quickWays need no JVM.
	quickWays = waysWhere(func(w way) bool { return w.route != testbed.Catalog && w.engine != testbed.Spark })
)

// anyToken passes where no token is set. Some clients insist on one.
const anyToken = "any"

func (tb table) catalogURL() string { return tb.server.URL + "/function/cdc-query/iceberg" }

// address fills in where a route finds the table.
func (tb table) address(route testbed.Route, q testbed.ViewQuery) testbed.ViewQuery {
	q.Path = tb.url + "/" + tb.name
	switch route {
	case testbed.Iceberg:
		q.Path += "/.hoodie/cdclake/iceberg"
	case testbed.Catalog:
		q.Path, q.Table, q.Token = tb.catalogURL(), tb.name, anyToken
	case testbed.Delta, testbed.Feed:
	}
	return q
}

// readView returns the rows that one way gives, as cdc-query would.
func (tb table) readView(w way, columns *schema.Schema, q testbed.ViewQuery) ([]row, error) {
	found, err := viewReaders[w.engine].Read(w.route, tb.address(w.route, q))
	if err != nil {
		return nil, err
	}
	return viewRows(w.engine, columns, found)
}

func viewRows(engine testbed.Engine, columns *schema.Schema, found []map[string]any) (rows []row, err error) {
	rows = make([]row, len(found))
	for i := range found {
		if engine == testbed.ClickHouse {
			decodeText(columns, found[i])
		}
		if rows[i], err = stored.row(columns, found[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// decodeText turns the bytes that ClickHouse gives for text into text.
func decodeText(columns *schema.Schema, found map[string]any) {
	var decoded func(t *schema.Type, value any) any
	decoded = func(t *schema.Type, value any) any {
		switch value := value.(type) {
		case []any:
			for i := range value {
				value[i] = decoded(t.Elem, value[i])
			}
		case string:
			if t.Kind == schema.String || t.Kind == schema.Object {
				text, _ := base64.StdEncoding.DecodeString(value) // A failure shows as a wrong value.
				return string(text)
			}
		}
		return value
	}
	for _, c := range columns.Columns {
		if value, ok := found[c.Field]; ok {
			found[c.Field] = decoded(&c.Type, value)
		}
	}
}

// saturated holds the dates that ClickHouse gives for the infinite ones.
var saturated = map[string]string{"-infinity": "0000-01-01", "infinity": "9999-12-31"}

// asKnownToDiffer returns rows as the manual says that an engine gives them.
func asKnownToDiffer(engine testbed.Engine, columns *schema.Schema, rows []row) []row {
	if engine != testbed.ClickHouse {
		return rows
	}
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] = maps.Clone(rows[i])
		for _, c := range columns.Columns {
			if c.Type.Kind == schema.List && rows[i][c.Name] == nil {
				rows[i][c.Name] = []any{}
			}
			if last, ok := saturated[fmt.Sprint(rows[i][c.Name])]; ok && c.Type.Kind == schema.Date {
				rows[i][c.Name] = last
			}
		}
	}
	return rows
}

// eachWay runs a test for all ways at once.
func eachWay(t *testing.T, when string, ways []way, test func(way) error) {
	t.Helper()
	errs := make([]error, len(ways))
	var all sync.WaitGroup
	for i, w := range ways {
		all.Go(func() { errs[i] = test(w) })
	}
	all.Wait()
	for i, err := range errs {
		if err != nil {
			t.Errorf("%s, %s: %v", when, ways[i], err)
		}
	}
}

// expectViewRows fails unless each way answers a query with the given rows.
func (tb table) expectViewRows(t *testing.T, when string, ways []way, q testbed.ViewQuery, want []row) {
	t.Helper()
	columns := tb.view(t).Schema()
	eachWay(t, when, ways, func(w way) error {
		got, err := tb.readView(w, columns, q)
		if err != nil {
			return err
		}
		return difference(sorted(got), sorted(asKnownToDiffer(w.engine, columns, want)))
	})
}

// expectViews publishes the table, and fails unless each way gives the rows that cdc-query does.
func (tb table) expectViews(t *testing.T, when string, ways []way) {
	t.Helper()
	tb.run(t, "publish", tb.name)
	tb.expectViewRows(t, when, ways, testbed.ViewQuery{}, tb.rows(t, ""))
}

// call makes an empty call to a function.
func (tb table) call(t *testing.T, function string) {
	t.Helper()
	check(t, tb.server.Call(new(any), http.MethodPost, function, nil))
}
