//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

// event is a PostgreSQL change with no schema. A delete's image is its before.
func event(op string, lsn int, image string) string {
	before, after := "null", image
	if op == "d" {
		before, after = image, "null"
	}
	return fmt.Sprintf(`{"before":%s,"after":%s,"op":%q,"source":{"connector":"postgresql","name":"pg","db":"shop",`+
		`"schema":"public","table":"t","ts_ms":1798191311884,"snapshot":"%t","lsn":%d}}`, before, after, op, op == "r", lsn)
}

type requests = [][]string

// Each of these has a way to go wrong in the files alone, where our own reader would not notice.
var scenarios = map[string]struct {
	settings string
	requests requests
	want     []string
}{
	"the only row is deleted": {
		`key: [id]`, requests{{event("c", 1, `{"id":1}`)}, {event("d", 2, `{"id":1}`)}}, nil,
	},
	"a delete holds filler for the partition": {
		`key: [id], partition: [day], columns: {day: date}`,
		requests{{event("c", 1, `{"id":1,"day":19844}`), event("c", 2, `{"id":2,"day":19844}`)}, {event("d", 3, `{"id":1,"day":0}`)}},
		[]string{`{"id":2,"day":"2024-05-01"}`},
	},
	"a deleted key returns in another partition": {
		`key: [id], partition: [p]`,
		requests{{event("r", 1, `{"id":1,"p":"D"}`)}, {event("d", 2, `{"id":1,"p":null}`)}, {event("c", 3, `{"id":1,"p":"E"}`)}},
		[]string{`{"id":1,"p":"E"}`},
	},
	"a row moves on and back": {
		`key: [id], partition: [p]`,
		requests{{event("c", 1, `{"id":1,"p":"A"}`)}, {event("u", 2, `{"id":1,"p":"B"}`)}, {event("u", 3, `{"id":1,"p":"C"}`), event("u", 4, `{"id":1,"p":"A","n":1}`)}},
		[]string{`{"id":1,"p":"A","n":1}`},
	},
	"a key is deleted and made again, in one request and in several": {
		`key: [id]`,
		requests{
			{event("c", 1, `{"id":1,"v":"a"}`), event("d", 2, `{"id":1}`), event("c", 3, `{"id":1,"v":"b"}`), event("c", 4, `{"id":2,"v":"a"}`)},
			{event("d", 5, `{"id":2}`)}, {event("c", 6, `{"id":2,"v":"b"}`)},
		},
		[]string{`{"id":1,"v":"b"}`, `{"id":2,"v":"b"}`},
	},
	"a truncate and a late insert": {
		`key: [id]`,
		requests{{event("c", 10, `{"id":1}`)}, {event("t", 20, `null`), event("c", 30, `{"id":2}`)}, {event("c", 15, `{"id":3}`)}},
		[]string{`{"id":2}`},
	},
	"composite keys that Hudi would join into one": {
		`key: [x, y]`,
		requests{
			{event("c", 1, `{"x":"a,y:b","y":"c"}`), event("c", 2, `{"x":"a","y":"b,y:c"}`), event("c", 3, `{"x":"","y":"__empty__"}`)},
			{event("u", 4, `{"x":"a","y":"b,y:c","n":1}`), event("c", 5, `{"x":"__empty__","y":""}`)},
		},
		[]string{`{"x":"a,y:b","y":"c"}`, `{"x":"a","y":"b,y:c","n":1}`, `{"x":"","y":"__empty__"}`, `{"x":"__empty__","y":""}`},
	},
	"a second snapshot, and a replay": {
		`key: [id]`,
		requests{
			{event("r", 1, `{"id":1,"v":"a"}`), event("r", 1, `{"id":2,"v":"b"}`)}, {event("r", 5, `{"id":1,"v":"a"}`), event("r", 5, `{"id":2,"v":"c"}`)},
			{event("u", 7, `{"id":1,"v":"x"}`), event("u", 8, `{"id":1,"v":"y"}`)}, {event("u", 7, `{"id":1,"v":"x"}`)},
		},
		[]string{`{"id":1,"v":"y"}`, `{"id":2,"v":"c"}`},
	},
	"an unchanged TOAST value": {
		`key: [id]`,
		requests{{event("c", 1, `{"id":1,"n":1,"big":"X"}`)}, {event("u", 2, `{"id":1,"n":2,"big":"__debezium_unavailable_value"}`)}},
		[]string{`{"id":1,"n":2,"big":"X"}`},
	},
	"old and new shapes in one batch, and columns that start as null": {
		`key: [id]`,
		requests{
			{event("c", 1, `{"id":1,"late":null,"never":null,"z":1}`)}, {event("u", 2, `{"id":1,"late":null,"never":null,"z":2}`)},
			{event("c", 3, `{"id":2}`), event("c", 4, `{"id":3,"late":true,"extra":{"a":[1]}}`), event("c", 5, `{"id":4}`)},
		},
		[]string{`{"id":1,"z":2}`, `{"id":2}`, `{"id":3,"late":true,"extra":{"a":[1]}}`, `{"id":4}`},
	},
	"names that Avro or Spark would refuse": {
		`key: ["order id"], partition: ["größe"]`,
		requests{
			{event("c", 1, `{"order id":1,"größe":"s","a":1,"A":2,"1st":3,"a.b":4,"a_b":5,"_hoodie_record_key":6,"_hoodie_operation":"D"}`)},
			{event("c", 2, `{"order id":2,"größe":"s","a":7,"A":8,"_hoodie_operation":"D"}`)},
		},
		[]string{
			`{"order id":1,"größe":"s","a":1,"A":2,"1st":3,"a.b":4,"a_b":5,"_hoodie_record_key":6,"_hoodie_operation":"D"}`,
			`{"order id":2,"größe":"s","a":7,"A":8,"_hoodie_operation":"D"}`,
		},
	},
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb := inFolder(t).with("tables: {t: {"+scenario.settings+"}}").serve(t, "t")
			for _, request := range scenario.requests {
				tb.send(t, request...)
			}
			tb.expectRows(t, "before compaction", parseRows(t, scenario.want...))
			tb.expectViews(t, "before compaction", byPath)
			tb.compact(t)
			tb.expectRows(t, "after compaction", parseRows(t, scenario.want...))
			tb.expectViews(t, "after compaction", quickWays)
		})
	}
}

// Spark takes a partition's values from its path, and hudi-rs from its files.
func TestPartitionValues(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	text := []string{`null`, `"a b"`, `"a/b"`, `"../x"`, `"100%"`, `"%2F"`, `"k=v:#?"`, `"雪"`, `".hoodie"`, `"x.parquet"`, `"a+b"`, `"007"`, `"[*]{a,b}"`}
	times := []string{`"2026-12-01T23:59:59.999999"`, `"1999-01-02T03:04:05"`, `null`}
	for name, c := range map[string]struct {
		open     func(*testing.T) site
		settings string
		values   []string
	}{
		"text in a folder": {inFolder, `partition: [p]`, text},
		"text in a bucket": {inBucket, `partition: [p]`, text},
		"integers":         {inFolder, `partition: [p]`, []string{`-1`, `9223372036854775807`, `null`}},
		"booleans":         {inFolder, `partition: [p]`, []string{`true`, `false`, `null`}},
		"parts of a time":  {inFolder, `partition: ["year(p) as y", "month(p) as m", "day(p) as d", "hour(p) as h"], columns: {p: timestamp}`, times},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tb := c.open(t).with("tables: {t: {key: [id], "+c.settings+"}}").serve(t, "t")
			for round := range 2 { // The first makes base files, and the second logs.
				var rows []string
				for i, value := range c.values {
					rows = append(rows, fmt.Sprintf(`{"id":%d,"p":%s}`, 2*i+round, value))
				}
				tb.post(t, "table=t&input=rows", rows...)
			}
			if got := len(tb.rows(t, "")); got != 2*len(c.values) {
				t.Errorf("%d rows, want %d", got, 2*len(c.values))
			}
			tb.expectSameRows(t, "after ingest", testbed.Query{})
			// Polars fails to undo the escapes of Delta's paths on S3.
			tb.expectViews(t, "after ingest", slices.DeleteFunc(slices.Clone(byPath), func(w way) bool {
				return name == "text in a bucket" && w == way{testbed.Polars, testbed.Delta}
			}))
		})
	}
}
