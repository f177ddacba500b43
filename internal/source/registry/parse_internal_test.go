package registry

import (
	"fmt"
	"strings"
	"testing"
)

func record(name, fields string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fields)
}

func TestSchemasThatRegistriesTakeAreRead(t *testing.T) {
	const enum = `{"name":"a","type":{"type":"enum","name":"E","symbols":["x y"]}}`
	for _, test := range []struct{ why, schema, datum, want string }{
		{"names that Avro forbids", record("my-shop.1st.Value", `{"name":"größe","type":"int"}`), "\x02", `"name":"my-shop.1st.Value"`},
		{"a default of the second branch", record("R", `{"name":"a","type":["null","int"],"default":7}`), "\x00", `"field":"a","default":true`},
		{"a default of the wrong type", record("R", `{"name":"a","type":"int","default":null,"doc":1,"order":"up"}`), "\x02", `{"a":1}`},
		{"a record with no namespace", record("R", ""), "", `"name":"R"`},
		{"a type with no namespace", record("R", enum+`,{"name":"b","type":`+record("n.S", `{"name":"c","type":"E"}`)+"}"), "\x00\x00", `{"c":"x y"}`},
		{"a scale above the precision", `{"type":"bytes","logicalType":"decimal","precision":2,"scale":5}`, "\x00", `{"scale":"5","connect.decimal.precision":"2"}`},
		{"a huge default", record("R", `{"name":"a","default":"","type":[{"type":"fixed","name":"F","size":1000000000000},"null"]}`), "\x02", `{"a":null}`},
	} {
		if got, err := transcode(test.schema, []byte(test.datum)); err != nil || !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, %v; want %s in it", test.why, got, err, test.want)
		}
	}
}

func TestHostileSchemasAreRefused(t *testing.T) {
	doubling := record("T0", "")
	for i := 1; i < 60; i++ {
		doubling = record(fmt.Sprint("T", i), fmt.Sprintf(`{"name":"a","type":%s},{"name":"b","type":"T%d"}`, doubling, i-1))
	}
	for schema, want := range map[string]string{
		record("R", `{"name":"r","type":{"type":"map","values":"R"}}`):   "recursive",
		record("n.R", `{"name":"r","type":["null",{"type":"n.R"}]}`):     "recursive",
		`{"type":"error","name":"R","fields":[{"name":"r","type":"R"}]}`: "recursive",
		record("R", `{"name":"r","type":"Other"}`):                       "unknown type",
		record(strings.Repeat("n", maxName)+".R", ""):                    "longer than",
		strings.Repeat(`{"type":"array","items":`, 1000):                 "nest more than",
		doubling: "too large",
	} {
		if _, err := compile([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gives %v, want %q", schema, err, want)
		}
	}
}
