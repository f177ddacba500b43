package ingest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// orderEvent is a change to a table of twelve columns, about 580 bytes long.
func orderEvent(i int) string {
	return fmt.Sprintf(`{"before":null,"after":{"id":%d,"customer_id":%d,"status":"packed","total":%q,"currency":"EUR","items":%d,`+
		`"city":"Lisbon","gift":false,"weight":%d.25,"note":"leave at the door %d","created_at":%d,"updated_at":%[7]d},`+
		`"source":{"version":"2.4.2.Final","connector":"postgresql","name":"shop","ts_ms":1798191309113,"snapshot":"false","db":"shop",`+
		`"sequence":"[\"%[8]d\",\"%[8]d\"]","schema":"public","table":"orders","txId":1473,"lsn":%[8]d,"xmin":null},"op":"u","ts_ms":1798191309254,"transaction":null}`,
		i, i%9973, base64.StdEncoding.EncodeToString([]byte{1, byte(i >> 8), byte(i)}), i%9, i%40, i, 1796000000000000+i*1_000_000, 40287376+i*100)
}

func orderSchema() string {
	var fields []string
	for column := range strings.FieldsSeq("id:int64 customer_id:int64 status:string total:bytes currency:string items:int64 " +
		"city:string gift:boolean weight:double note:string created_at:int64 updated_at:int64") {
		name, kind, _ := strings.Cut(column, ":")
		fields = append(fields, fmt.Sprintf(`{"type":%q,"optional":true,"doc":"%040d","field":%q}`, kind, 0, name))
	}
	row := `{"type":"struct","fields":[` + strings.Join(fields, ",") + `],"optional":true,"field":`
	return `{"type":"struct","fields":[` + row + `"before"},` + row + `"after"},{"type":"string","field":"op"}],"name":"shop.public.orders.Envelope"}`
}

var orderForms = map[string]string{
	"values":  "%[1]s\n",
	"schemas": `{"schema":` + orderSchema() + `,"payload":%[1]s}` + "\n",
	"records": `{"topic":"shop.public.orders","partition":0,"offset":%[2]d,"key":{"id":%[2]d},"value":%[1]s,"headers":{}}` + "\n",
}

func orderBody(format string, events int) (body []byte) {
	for i := range events {
		body = fmt.Appendf(body, format, orderEvent(i), i)
	}
	return body
}

func orderService(t testing.TB) *Service {
	set, err := tables.Load(`defaults: {key: [id], partition: ["day(created_at)"], columns: {total: "decimal(12,2)", created_at: timestamp, updated_at: timestamp}}`)
	if err != nil {
		t.Fatal(err)
	}
	s, _ := New(lake.Open(memory.New(time.Now), lake.Options{}), Options{Tables: set})
	return s
}

// decoding returns a function that takes a body of events to the batch for a table that exists.
func decoding(t testing.TB, format string, events int) func() {
	body, s := orderBody(format, events), orderService(t)
	if _, err := s.Body(t.Context(), Request{}, Body{Reader: bytes.NewReader(body[:bytes.IndexByte(body, '\n')])}); err != nil {
		t.Fatal(err)
	}
	return func() {
		records, _, _ := new(framing.Splitter).Lines(body, true, events)
		j, err := s.decode(t.Context(), Request{}, input{count: len(records), read: func(d *decoder, i int) {
			d.text(records[i], form{as: asText}, lakefmt.Place{Record: i + 1})
		}})
		if err != nil || len(j.merge(j.targets[0]).events) != events {
			t.Fatalf("not every event was decoded: %v", err)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	const events = 10_000
	for name, format := range orderForms {
		b.Run(name, func(b *testing.B) {
			decode := decoding(b, format, events)
			b.ReportAllocs()
			for b.Loop() {
				decode()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
		})
	}
}

func TestDecodingAllocatesNothingPerEvent(t *testing.T) {
	const events = 5000
	for name, format := range orderForms {
		if allocations := testing.AllocsPerRun(1, decoding(t, format, events)); allocations > events/5 {
			t.Errorf("%s: %.0f allocations for %d events", name, allocations, events)
		}
	}
}

// BenchmarkBody takes the same body to a commit again and again, as a busy server does.
func BenchmarkBody(b *testing.B) {
	const events = 10_000
	body := orderBody(orderForms["values"], events)
	s := orderService(b)
	b.ReportAllocs()
	for b.Loop() {
		answer, err := s.Body(b.Context(), Request{}, Body{Reader: bytes.NewReader(body), Length: int64(len(body))})
		if err != nil || answer.Received != events {
			b.Fatal(answer, err)
		}
	}
}
