//go:build conformance

package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

func TestEnginesReadATableAfterAnErasureAndAMask(t *testing.T) {
	t.Parallel()
	const settings = "tables: {t: {key: [id], partition: [place]"
	lake := inBucket(t)
	lake.env = append(slices.Clip(lake.env), "LAKE_LEASE=3s")
	tb := lake.with(settings+"}}").serve(t, "t")
	expect := func(when string, rows []string) {
		t.Helper()
		want := parseRows(t, rows...)
		tb.expectRows(t, when, want)
		tb.expectViewRows(t, when, byPath, testbed.ViewQuery{}, want)
		tb.run(t, "verify", "t")
	}
	tb.post(t, "table=t&input=rows", spell("1a0 2a0 3b0 4b0")...)
	tb.run(t, "publish", "t")
	tb.post(t, "table=t&input=rows", spell("1a1 2b1 5c1")...)
	tb.run(t, "erase", "t", "--key", "2", "--now", "--yes")
	tb.post(t, "table=t&input=rows", spell("3b2")...)
	tb.run(t, "publish", "t")
	rows := spell("1a1 3b2 4b0 5c1")
	expect("after an erasure", rows)

	lake.with(settings+", mask: {price: blank}}}").run(t, "apply", "t", "--rewrite", "--yes")
	for i, row := range rows {
		kept, _, _ := strings.Cut(row, `"price"`)
		rows[i] = kept + `"price":null}`
	}
	expect("after the masking of history", rows)
}
