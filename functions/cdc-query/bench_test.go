package cdcquery_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
)

// orderEvent is a Debezium event for a row of twelve columns. Its revision changes three of them.
func orderEvent(op string, id, revision int) string {
	row := fmt.Sprintf(`{"id":%d,"customer":%d,"status":%q,"total":%d.%02d,"currency":"EUR","items":%d,"weight":%d.25,"gift":false,`+
		`"city":"Ljubljana","note":"leave it with the neighbour at number %d","created_at":%d,"updated_at":%d}`,
		id, id*7919%100_000, []string{"placed", "paid", "shipped"}[revision%3], id%900, revision%100, id%9, id%40, id%200,
		1_798_000_000_000_000+id*1_000_003, 1_798_000_000_000_000+(id+revision)*1_000_003)
	before, after := "null", row
	if op == "d" {
		before, after = after, before
	}
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","table":"t","ts_ms":%d,"txId":%d,"lsn":%d}}`+"\n",
		op, before, after, 1_798_000_000_000+revision, 800+revision/10, 24_000_000+revision)
}

// BenchmarkFeed reads 100,000 changes over loopback: 20% inserts, 70% updates and 10% deletes, in ten commits.
func BenchmarkFeed(b *testing.B) {
	const rows, commits, each = 100_000, 10, 10_000
	r := newRig(b, `LAKE_TABLES={tables: {t: {key: [id], columns: {total: "decimal(12,2)", created_at: timestamp, updated_at: timestamp}}}}`)
	var body strings.Builder
	for id := range rows {
		body.WriteString(orderEvent("r", id, 0))
	}
	r.post("cdc-ingestor?table=t", body.String())
	loaded, ids := r.page("?table=t&from=latest").To, rand.New(rand.NewPCG(1, 2)).Perm(rows)
	for commit := range commits {
		body.Reset()
		for n := commit * each; n < (commit+1)*each; n++ {
			op, id := cmp.Or(map[int]string{0: "c", 1: "c", 2: "d"}[n%10], "u"), ids[n]
			if op == "c" {
				id += rows
			}
			body.WriteString(orderEvent(op, id, n+1))
		}
		r.post("cdc-ingestor?table=t", body.String())
	}
	for _, c := range [][3]string{
		{"native", "?from=" + loaded}, {"gzip", "?from=" + loaded, "gzip"}, {"zstd", "?from=" + loaded, "zstd"},
		{"delta", "?format=delta&from=" + loaded}, {"arrow", "?format=arrow&from=" + loaded}, {"csv", "?format=csv&from=" + loaded},
		{"net", "?net=true&from=" + loaded}, {"rows", "/rows?as_of=" + loaded},
	} {
		b.Run(c[0], func(b *testing.B) {
			buffer := make([]byte, 256<<10)
			for b.Loop() {
				response := r.open(http.MethodGet, "/function/cdc-query"+c[1]+"&table=t", "", "Accept", ndjson, "Accept-Encoding", c[2])
				b.SetBytes(must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, buffer)))
				response.Body.Close()
				r.equal("status", response.StatusCode, http.StatusOK)
			}
		})
	}
}
