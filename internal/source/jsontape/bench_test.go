package jsontape_test

import (
	"fmt"
	"testing"

	"github.com/go-faster/jx"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// orderEvents returns updates to a table of twelve columns, each about 560 bytes long.
func orderEvents() [][]byte {
	events := make([][]byte, 1000)
	for i := range events {
		events[i] = fmt.Appendf(nil, `{"before":null,"after":{"id":%d,"customer_id":%d,"status":"packed","total":"AQ%02d","currency":"EUR",`+
			`"items":%d,"city":"Lisbon","gift":false,"weight":%d.25,"note":"leave at the door %[1]d","created_at":%[6]d,"updated_at":%[6]d},`+
			`"source":{"version":"2.4.2.Final","connector":"postgresql","name":"shop","ts_ms":1798191309113,"snapshot":"false","db":"shop",`+
			`"sequence":"[\"%[7]d\",\"%[7]d\"]","schema":"public","table":"orders","txId":1473,"lsn":%[7]d,"xmin":null},`+
			`"op":"u","ts_ms":1798191309254,"transaction":null}`,
			i, i*7%9973, i%100, i%9, i%40, 1796000000000000+i*1_000_000, 40287376+i*100)
	}
	return events
}

// walk checks a value with jx and visits all that is in it. It builds no index, so it does less than Parse.
func walk(d *jx.Decoder) error {
	if d.Next() == jx.Object {
		return d.ObjBytes(func(d *jx.Decoder, _ []byte) error { return walk(d) })
	}
	_, err := d.Raw()
	return err
}

// BenchmarkParse gives the time for one event, on a tape and with the library that the tape stands in for.
func BenchmarkParse(b *testing.B) {
	events := orderEvents()
	b.Run("tape", func(b *testing.B) {
		var tape jsontape.Tape
		for i := 0; b.Loop(); i++ {
			if _, err := tape.Parse(events[i%len(events)]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("jx", func(b *testing.B) {
		var d jx.Decoder
		for i := 0; b.Loop(); i++ {
			d.ResetBytes(events[i%len(events)])
			if err := walk(&d); err != nil {
				b.Fatal(err)
			}
		}
	})
}
