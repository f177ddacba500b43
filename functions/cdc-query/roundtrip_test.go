package cdcquery_test

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func (r *rig) ingestCapture(name string) {
	capture := must(os.ReadFile("../../internal/ingest/testdata/captures/" + name + ".jsonl.gz"))
	r.post("cdc-ingestor?table=origin", string(capture), "Content-Type", "application/vnd.kafka.json.v2+json", "Content-Encoding", "gzip")
}

// describe gives what two equal tables have in common: the key, the types, the rows and the changes.
func (r *rig) describe(table string) (shape, rows, changes any) {
	shape = decode[struct {
		Key     []string
		Columns []struct{ Name, Type, Semantic string }
	}](r.ok(r.get("/schema?table=" + table)))
	items, _ := lines(r.ok(r.get("/rows?table="+table, "Accept", ndjson)))
	slices.Sort(items)
	return shape, items, decode[struct {
		Changes []struct{ Op, Before, After any }
	}](r.ok(r.get("?table=" + table)))
}

func TestDebeziumWithSchemasRebuildsTheTable(t *testing.T) {
	const partitioned = `{key: [order_id], partition: ["day(updated_at) as order_date"], columns: {order_total: "decimal(12,2)", updated_at: timestamp}}`
	for name, tables := range map[string]string{
		"types": "", "mysql": "", "evolve": "", "toast": "", "orders": "{tables: {origin: " + partitioned + ", twin: " + partitioned + "}}",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "LAKE_TABLES="+tables)
			r.ingestCapture(name)
			r.rebuilds()
		})
	}
	t.Run("plain rows", func(t *testing.T) {
		r := newRig(t, "LAKE_TABLES={tables: {origin: {key: [id]}}}")
		r.post("cdc-ingestor?table=origin&input=rows", `{"id":1,"never":null,"nested":{"a":[1,{}]},"odd name":"__debezium_unavailable_value"}`)
		r.rebuilds()
	})
}

func (r *rig) rebuilds() {
	shape, rows, changes := r.describe("origin")
	for table, from := range map[string]string{"twin": "earliest", "snapshot": "snapshot"} {
		feed, _ := lines(r.ok(r.get("?table=origin&format=debezium&schemas=true&from="+from, "Accept", ndjson)))
		for range 2 { // the second time is a replay
			r.post("cdc-ingestor?table="+table, strings.Join(feed, "\n"))
		}
		copiedShape, copiedRows, copiedChanges := r.describe(table)
		r.equal("the columns of "+table, copiedShape, shape)
		r.equal("the rows of "+table, copiedRows, rows)
		if from == "earliest" {
			r.equal("the changes of "+table, copiedChanges, changes)
		}
	}
}
