//go:build conformance

package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

// The other tests' tables are too small for dictionaries, or for more than one page or row group.
func TestLargeBaseFiles(t *testing.T) {
	t.Parallel()
	const count = 4000
	tb := inFolder(t).with(`tables: {t: {key: [id], columns: {small: int, ratio: double, day: date, tags: "array<string>", `+
		`price: {type: "decimal(12,2)", encoding: string}, wide: {type: "decimal(30,2)", encoding: string}}}}`).serve(t, "t")
	rng := rand.New(rand.NewPCG(1, 1))
	lines := make([]string, count)
	for i := range lines {
		// Values repeat, and then do not, so that a chunk starts with a dictionary and outgrows it.
		n := rng.IntN(20) - 10
		if i > count/3 {
			n = rng.IntN(200_000) - 100_000
		}
		values := fmt.Sprintf(`"small":%d,"price":"%[1]d.25","wide":"%[1]d000000000000000001.50","ratio":%[1]d.5,"day":"%d-01-02",`+
			`"tags":["a",null,"%[1]d"],"flag":%[3]t,"note":"%[1]d%[4]s",`, n, 2000+n%900, n%2 == 0, strings.Repeat("é", 200))
		if rng.IntN(5) == 0 || i/500 == 1 {
			values = ""
		}
		lines[i] = fmt.Sprintf(`{%s"id":%d,"always":"the same"}`, values, 10_000+i)
	}
	expect := func(when string) {
		want, columns := sorted(tb.rows(t, fmt.Sprint("&limit=", count+1))), tb.view(t).Schema()
		if len(want) != count {
			t.Fatalf("%s: %d rows", when, len(want))
		}
		withEachReader(t, when, func(reader *testbed.Reader) error {
			found, err := reader.Read(testbed.Query{Path: tb.url + "/" + tb.name})
			got := make([]row, len(found))
			for i := 0; i < len(found) && err == nil; i++ {
				got[i], err = stored.row(columns, found[i])
			}
			if err != nil {
				return err
			}
			return difference(sorted(got), want)
		})
	}
	tb.send(t, lines...)
	expect("as loaded")
	tb.send(t, `{"id":10001,"small":7}`)
	tb.compact(t)
	expect("after compaction")
}
