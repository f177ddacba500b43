package basefile_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
)

const benchRows = 33_000

func orders(count int) (records []groupfile.Record) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		records = append(records, groupfile.Record{Key: keyOf(i), Row: rowtest.Order(rng, i), Instant: someInstant, Seq: int64(i)})
	}
	return records
}

func reportRows(b *testing.B, rows int) {
	b.Helper()
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkWrite(b *testing.B)  { benchmarkWrite(b, write) }
func BenchmarkEncode(b *testing.B) { benchmarkWrite(b, encode) }

func benchmarkWrite(b *testing.B, write writeFunc) {
	b.Helper()
	for _, count := range []int{3, benchRows} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s, records := rowtest.Orders(), orders(count)
			var data []byte
			for b.Loop() {
				data = write(b, s, records)
			}
			reportRows(b, count)
			b.ReportMetric(float64(len(data))/float64(count), "bytes/row")
		})
	}
}

func BenchmarkScan(b *testing.B) {
	s := rowtest.Orders()
	data := write(b, s, orders(benchRows))
	for b.Loop() {
		for _, err := range basefile.Scan(data, s, nil, nil) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	reportRows(b, benchRows)
}

func BenchmarkLookup(b *testing.B) {
	s := rowtest.Orders()
	store := storeOf(b, write(b, s, orders(benchRows)))
	index, err := basefile.ReadIndex(b.Context(), store, key, s)
	must(b, err)
	for _, count := range []int{1, 50, 2000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			keys := make([][]byte, count)
			for i := range keys {
				keys[i] = keyOf((2*i + 1) * benchRows / (2 * count))
			}
			for b.Loop() {
				must(b, index.Lookup(b.Context(), rowtest.Uncached(store), key, keys, func(int, *groupfile.Record) {}))
			}
			reportRows(b, count)
		})
	}
}
