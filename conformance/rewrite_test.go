//go:build conformance

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

func TestReadersFollowEachKindOfRewrite(t *testing.T) {
	t.Parallel()
	const columns = `columns: {price: "decimal(9,2)", sold: date}`
	sale := func(id int, shop string, price int) string {
		return fmt.Sprintf(`{"id":%d,"shop":%q,"price":"%d.5","sold":"2026-0%d-11"}`, id, shop, price, 1+id%2)
	}
	lake := inBucket(t)
	tb := lake.with("tables: {t: {key: [id], columns: {sold: date}}}").serve(t, "t")
	tb.post(t, "table=t&input=rows", sale(1, "a", 1), sale(2, "a", 2), sale(3, "b", 3), sale(4, "b", 4))
	for i, step := range []struct {
		settings string
		ways     []way
	}{
		{"key: [id]", byPath},
		{"key: [id], partition: [shop]", quickWays},
		{"key: [id], partition: [shop, month(sold)]", quickWays},
		{"key: [id], partition: [shop], type: copy_on_write", quickWays},
		{"key: [id, shop], partition: [], type: merge_on_read", byPath},
	} {
		next := lake.with("tables: {t: {" + step.settings + ", " + columns + "}}")
		tb.post(t, "table=t&input=rows", sale(1, "b", 10+i))
		next.run(t, "apply", "t", "--rewrite", "--yes")
		tb.server.Kill()
		tb = next.serve(t, "t")
		tb.post(t, "table=t&input=rows", sale(2, "a", 20+i), sale(5+i, "c", 30))
		if rows := tb.rows(t, ""); len(rows) != 5+i {
			t.Fatalf("with %s, the rows are %v", step.settings, rows)
		}
		// hudi-rs reads only the innermost folders, so the old ones have to go first.
		if strings.HasSuffix(step.settings, "copy_on_write") {
			tb.clean(t)
		}
		tb.expectSameRows(t, "with "+step.settings, testbed.Query{})
		tb.expectViews(t, "with "+step.settings, step.ways)
	}
	tb.run(t, "verify", "t")
}
