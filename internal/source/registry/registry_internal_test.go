package registry

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hamba/avro/v2"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

const sampleSchema = `{"type":"record","name":"Value","namespace":"shop","fields":[
	{"name":"mood","type":{"type":"enum","name":"Mood","symbols":["calm","busy"]}},
	{"name":"again","type":["Mood","null"],"default":"calm"},
	{"name":"price","type":{"type":"fixed","name":"Price","size":2,"logicalType":"decimal","precision":4,"scale":2}},
	{"name":"ratios","type":{"type":"array","items":"double"}},
	{"name":"tags","type":{"type":"map","values":["null","string","long"]}}]}`

func sampleDatum() []byte {
	w := avro.NewWriter(nil, 0)
	w.WriteInt(1)
	w.WriteLong(1)
	_, _ = w.Write([]byte{0xcf, 0xc7})
	w.WriteBlockCB(func(w *avro.Writer) int64 {
		w.WriteDouble(0.1)
		w.WriteDouble(math.NaN())
		return 2
	})
	w.WriteLong(0)
	w.WriteLong(1)
	w.WriteString(`k"`)
	w.WriteLong(2)
	w.WriteLong(math.MinInt64)
	w.WriteLong(0)
	return w.Buffer()
}

func transcode(schema string, datum []byte) (string, error) {
	p, err := compile([]byte(schema))
	if err != nil {
		return "", err
	}
	text, err := p.appendJSON(nil, datum, 1<<16)
	return string(text), err
}

func TestADatumBecomesConnectsJSON(t *testing.T) {
	got, err := transcode(sampleSchema, sampleDatum())
	for _, want := range []string{
		`"payload":{"mood":"busy","again":null,"price":"z8c=","ratios":[0.1,"NaN"],"tags":{"k\"":-9223372036854775808}}}`,
		`"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"4"},"field":"price"`,
		`{"type":"string","optional":true,"field":"again","default":true}`,
	} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("got %s, %v; want %s in it", got, err, want)
		}
	}
}

func TestADatumOfTheWrongLengthIsRefused(t *testing.T) {
	datum := append(sampleDatum(), 0)
	for length := range len(datum) + 1 {
		if _, err := transcode(sampleSchema, datum[:length]); (err == nil) != (length == len(datum)-1) {
			t.Errorf("%d of %d bytes give %v", length, len(datum)-1, err)
		}
	}
}

func TestACountIsNotTrusted(t *testing.T) {
	if _, err := transcode(`{"type":"array","items":"null"}`, []byte{0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f, 0}); !errors.Is(err, jsontape.ErrLimit) {
		t.Errorf("a trillion nulls give %v", err)
	}
}

func FuzzTranscode(f *testing.F) {
	f.Add(sampleSchema, sampleDatum())
	f.Add(`{"type":"record","name":"R","fields":[{"name":"r","type":["null","R"]}]}`, []byte{2, 0})
	f.Add(`["bytes","float","boolean"]`, []byte{0, 0})
	f.Fuzz(func(t *testing.T, schema string, datum []byte) {
		if text, err := transcode(schema, datum); err == nil && utf8.ValidString(text) && !json.Valid([]byte(text)) {
			t.Errorf("not JSON: %s", text)
		}
	})
}
