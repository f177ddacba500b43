//go:build conformance

package conformance

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const ordersTable = `tables:
  orders:
    topics: [postgres.public.orders]
    key: [order_id]
    partition: ["day(updated_at) as order_date"]
    columns: {order_total: "decimal(12,2)", updated_at: timestamp}`

// captureTables names the table that each capture fills if there are no settings.
var captureTables = map[string]string{
	"orders": "postgres_public_orders", "types": "lab_public_samples", "toast": "wiki_public_documents",
	"replay": "bank_public_ledger", "replay-2.4": "bank24_public_ledger", "replay-partitioned": "bank3_public_ledger",
	"replay-midtx": "meters_public_counters", "evolve": "catalog_public_items",
	"mysql": "mygarden_garden_plants", "unwrapped": "desk_public_tickets",
}

func capturePath(name string) string {
	return filepath.Join(testbed.Root(), "internal", "ingest", "testdata", "captures", name+".jsonl.gz")
}

func capture(t *testing.T, name string) []string {
	file, err := os.Open(capturePath(name))
	check(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	check(t, err)
	text, err := io.ReadAll(unzipped)
	check(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// expectedOrders is the source table, with the column that ordersTable derives.
func expectedOrders(t *testing.T) []row {
	rows := parseRows(t, capture(t, "orders.expected")...)
	for _, r := range rows {
		r["order_date"], _, _ = strings.Cut(fmt.Sprint(r["updated_at"]), "T")
	}
	return rows
}

func TestOrdersInBatchesOfAnySize(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	for _, c := range []struct {
		store string
		open  func(*testing.T) site
		size  int
	}{
		{"folder", inFolder, 9}, {"folder", inFolder, 97}, {"folder", inFolder, 5000},
		{"MinIO", inBucket, 61}, {"MinIO", inBucket, 500}, {"MinIO", inBucket, 5000},
	} {
		t.Run(fmt.Sprint(c.store, "/", c.size), func(t *testing.T) {
			t.Parallel()
			orders := c.open(t).with(ordersTable).serve(t, "orders")
			for batch := range slices.Chunk(capture(t, "orders"), c.size) {
				orders.post(t, "", batch...)
			}
			orders.expectRows(t, "after ingest", expectedOrders(t))
			orders.expectSameChanges(t, "after ingest", lakefmt.Beginning)
			orders.run(t, "verify", orders.name)
		})
	}
}

// The ingestor's own tests hold each capture to the source's rows, value by value.
func TestCapturesWithNoSettings(t *testing.T) {
	t.Parallel()
	for name, table := range captureTables {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb, records := inFolder(t).serve(t, table), capture(t, name)
			for batch := range slices.Chunk(records, len(records)/9+1) {
				tb.post(t, "", batch...)
			}
			if got, want := len(tb.rows(t, "")), len(capture(t, name+".expected")); got != want {
				t.Errorf("%d rows, want %d", got, want)
			}
			tb.expectSameRows(t, "before compaction", testbed.Query{})
			tb.compact(t)
			tb.expectSameRows(t, "after compaction", testbed.Query{})
			if name != "evolve" {
				tb.expectSameChanges(t, "after compaction", lakefmt.Beginning)
				return
			}
			// Hudi 1.0.2 cannot read a cdc file from before a decimal grew wider.
			schemas := tb.view(t).Schemas()
			tb.expectSameChanges(t, "under the last schema", schemas[len(schemas)-1].Instant-1)
			tb.expectSameChanges(t, "after compaction", lakefmt.Beginning, testbed.Spark102)
		})
	}
}
