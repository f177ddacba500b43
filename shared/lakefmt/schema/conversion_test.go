package schema_test

import (
	"cmp"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestConversionsAreExactOrFail(t *testing.T) {
	const fails = "fails"
	text := schema.Type{Kind: schema.String}
	for _, c := range []struct{ from, value, to, encoding, want string }{
		{"string", "300", "decimal(9,2)", "", "300.00"},
		{"string", "-1.5e1", "int", "", "-15"},
		{"string", "1.005", "decimal(9,2)", "", fails},
		{"string", "1000", "decimal(4,2)", "", fails},
		{"string", "none", "decimal(9,2)", "", fails},
		{"string", "AeI=", "decimal(9,2)", "base64", "4.82"},
		{"string", "1/2", "double", "", fails},
		{"string", "", "bigint", "", fails},
		{"string", "0.1", "float", "", "0.1"},
		{"string", "NaN", "double", "", "NaN"},
		{"string", "0.12345678901234567890", "double", "", fails},
		{"string", "2147483648", "int", "", fails},
		{"string", "2026-02-30", "date", "", fails},
		{"string", "2026-02-03T04:05:06+01:00", "timestamptz", "", "2026-02-03T03:05:06.000000Z"},
		{"string", `{"a": 1}`, "json", "", `{"a":1}`},
		{"string", "a", "json", "", fails},
		{"string", "ff", "bytes", "hex", "/w=="},
		{"json", `"12"`, "bigint", "", "12"},
		{"decimal(9,2)", "12.00", "bigint", "", "12"},
		{"decimal(9,2)", "12.50", "decimal(3,1)", "", "12.5"},
		{"decimal(9,2)", "12.50", "string", schema.Canonical, "12.5"},
		{"double", "2.5", "int", "", fails},
		{"bigint", "1000", "timestamp", "millis", "1970-01-01T00:00:01.000000"},
		{"bigint", "1", "timestamp", "nanos", fails},
		{"timestamp", "1970-01-01T00:00:01", "bigint", "nanos", "1000000000"},
		{"timestamp", "1970-01-02T00:00:00", "date", "", "1970-01-02"},
		{"timestamp", "1970-01-02T00:00:01", "date", "", fails},
		{"int", "2", "boolean", "", fails},
	} {
		from, errFrom := schema.ParseType(c.from)
		to, errTo := schema.ParseType(c.to)
		v, errValue := schema.NewConversion(text, from, "").Value(schema.Value(schema.Row{}.AppendString(c.value)[1:]))
		if err := cmp.Or(errFrom, errTo, errValue); err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		got := fails
		if v, err := schema.NewConversion(from, to, c.encoding).Value(v); err == nil {
			got = string(to.AppendText(nil, v))
		}
		if got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
