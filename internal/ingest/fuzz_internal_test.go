package ingest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// FuzzDecode stops short of a commit, so it runs far faster than FuzzBody. Every event must be one that a table can read.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		orderEvent(1),
		`{"topic":"t","partition":0,"offset":1,"key":{"id":1},"value":{"op":"d","before":{"id":0}},"headers":{"__debezium.newkey":"{}"}}`,
		`{"topic":"t","offset":1,"key":"1","payload":null,"headers":["a","b"]}{"topic":"u","key":"eyJpZCI6MX0=","value":"eyJpZCI6MX0="}`,
		`{"op":"u","before":{"id":1},"after":{"id":2,"d":"AQ==","at":"2024-01-01"},"source":{"table":"t","file":"b.1","pos":4}}`,
		"{\"id\":1}\t{\"id\":1,\"a\":null,\"b\":\"__debezium_unavailable_value\",\"__table\":\"t\",\"__lsn\":1}\n{\"id\":2,\"a\":1.5,\"__table\":\"t\"}",
		`{"schema":{"type":"struct","name":"t.Value","fields":[{"field":"id","type":"int32"},{"field":"d","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},` +
			`{"field":"a","type":"array","items":{"type":"bytes","name":"io.debezium.data.Bits","parameters":{"length":"9"}}},` +
			`{"field":"j","type":"string","parameters":{"cdclake.type":"json"}}]},"payload":{"id":1,"d":{"scale":1,"value":"AQ=="},"a":["AQ=="],"j":"1"}}`,
	} {
		f.Add([]byte(seed))
	}
	set, err := tables.Load(`tables: {t: {key: [id], partition: ["day(at)"], columns: {d: "decimal(9,2)"}}}`)
	if err != nil {
		f.Fatal(err)
	}
	s, _ := New(lake.Open(memory.New(time.Now), lake.Options{}), Options{Tables: set})
	f.Fuzz(func(t *testing.T, text []byte) {
		records, _, _ := new(framing.Splitter).Split(text, true, len(text))
		j, _ := s.decode(t.Context(), Request{}, input{count: len(records), read: func(d *decoder, i int) {
			d.text(records[i], form{as: asText}, lakefmt.Place{Record: i + 1})
		}})
		for _, share := range j.decoders[0].batches {
			for _, e := range share.events {
				if e.Source != nil && !json.Valid(e.Source) {
					t.Errorf("the source is not JSON: %s", e.Source)
				}
				if e.Kind == lakefmt.Truncate {
					continue
				}
				if _, err := e.Shape.Split(e.Row, nil); err != nil {
					t.Errorf("%s: %v", e.Place, err)
				}
			}
		}
	})
}
