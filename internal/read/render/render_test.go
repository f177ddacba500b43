package render_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// columns makes a schema from pairs of a name and a type.
func columns(pairs ...string) *schema.Schema {
	s := new(schema.Schema)
	for pair := range slices.Chunk(pairs, 2) {
		s.Columns = append(s.Columns, schema.Column{Name: pair[0], Type: must(schema.ParseType(pair[1]))})
	}
	return s
}

func TestValues(t *testing.T) {
	var row schema.Row
	money, wide := must(schema.ParseType("decimal(12,2)")), must(schema.ParseType("decimal(38,10)"))
	for _, c := range []struct {
		typ                string
		value              schema.Row
		json, connect, csv string
	}{
		{"bigint", row.AppendInt(math.MinInt64), `-9223372036854775808`, "", `-9223372036854775808`},
		{"boolean", row.AppendBool(true), `true`, "", `true`},
		{"float", row.AppendFloat32(0.1), `0.1`, "", `0.1`},
		{"double", row.AppendFloat64(-1e300), `-1e+300`, "", `-1e+300`},
		{"double", row.AppendFloat64(math.NaN()), `"NaN"`, "", `NaN`},
		{"float", row.AppendFloat32(float32(math.Inf(-1))), `"-Infinity"`, "", `'-Infinity`},
		{"decimal(12,2)", must(row.AppendSmallDecimal(money, -12345)), `"-123.45"`, `"z8c="`, `-123.45`},
		{"decimal(12,2)", must(row.AppendSmallDecimal(money, 128)), `"1.28"`, `"AIA="`, `1.28`},
		{"decimal(38,10)", must(row.AppendSmallDecimal(wide, -5)), `"-0.0000000005"`, `"+w=="`, `-0.0000000005`},
		{"string", row.AppendString("a\"\\\n\x01é"), `"a\"\\\n\u0001é"`, "", "\"a\"\"\\\n\x01é\""},
		{"string", row.AppendString(""), `""`, "", `""`},
		{"string", row.AppendNull(schema.String), `null`, "", ``},
		{"bytes", row.AppendBytes([]byte{0xf8}), `"+A=="`, "", `'+A==`},
		{"date", row.AppendInt(-1), `"1969-12-31"`, `-1`, `1969-12-31`},
		{"date", row.AppendInt(schema.DateInfinity), `"infinity"`, `2146033979`, `infinity`},
		{"time", row.AppendInt(3_600_000_001), `"01:00:00.000001"`, `3600000001`, `01:00:00.000001`},
		{"timestamp", row.AppendInt(1), `"1970-01-01T00:00:00.000001"`, `1`, `1970-01-01T00:00:00.000001`},
		{"timestamptz", row.AppendInt(0), `"1970-01-01T00:00:00.000000Z"`, "", `1970-01-01T00:00:00.000000Z`},
		{"json", row.AppendString("[1,\r\n2]"), `[1,2]`, `"[1,\r\n2]"`, "\"[1,\r\n2]\""},
		{"array<date>", row.AppendList(2, row.AppendInt(0).AppendNull(schema.Date)), `["1970-01-01",null]`, `[0,null]`, `"[""1970-01-01"",null]"`},
		{"array<int>", row.AppendList(0, nil), `[]`, "", `[]`},
		{"unknown", nil, `null`, "", ``},
	} {
		s, whole := columns("id", "int", "v", c.typ), append(row.AppendInt(1), c.value...)
		rows := must(render.NewRows(s))
		if got, want := string(must(rows.AppendJSON(nil, whole))), `{"id":1,"v":`+c.json+`}`; got != want {
			t.Errorf("%s as JSON: got %s, want %s", c.typ, got, want)
		}
		if got, want := string(must(rows.AppendCSV(nil, whole))), "1,"+c.csv+"\r\n"; got != want {
			t.Errorf("%s as CSV: got %q, want %q", c.typ, got, want)
		}
		if c.connect == "" {
			c.connect = c.json
		}
		plan := must(render.NewChanges(render.Table{Name: "t", Schema: s, Key: []string{"id"}}, render.DebeziumSchemas))
		got := must(plan.AppendJSON(nil, &lakefmt.Change{Op: lakefmt.Inserted, After: whole}, false, ""))
		if want := `"after":{"id":1,"v":` + c.connect + `}`; !json.Valid(got) || !strings.Contains(string(got), want) {
			t.Errorf("%s for Connect: got %s, want %s in it", c.typ, got, want)
		}
	}
}

func TestSpreadsheetsRunNothing(t *testing.T) {
	for _, text := range []string{"=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", `=HYPERLINK("a","b")`} {
		rows := must(render.NewRows(columns(text, "string")))
		file := must(rows.AppendCSV(rows.AppendCSVHeader(nil), schema.Row{}.AppendString(text)))
		records := must(csv.NewReader(strings.NewReader(string(file))).ReadAll())
		if want := "'" + text; len(records) != 2 || records[0][0] != want || records[1][0] != want {
			t.Errorf("%q was written as %q", text, file)
		}
	}
	rows := must(render.NewRows(columns("v", "string")))
	for row, want := range map[string]string{string(schema.Row{}.AppendString("a;=1")): `"a;=1"`, "\x00": `""`} {
		if got := string(must(rows.AppendCSV(nil, schema.Row(row)))); got != want+"\r\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestChosenColumns(t *testing.T) {
	s, row := columns("a", "int", `b"`, "int", "c", "int"), schema.Row{}.AppendInt(1).AppendInt(2).AppendInt(3)
	if got := string(must(must(render.NewRows(s, "c", `b"`)).AppendJSON(nil, row))); got != `{"c":3,"b\"":2}` {
		t.Errorf("got %s", got)
	}
	for _, names := range [][]string{{"x"}, {"a", "a"}} {
		if _, err := render.NewRows(s, names...); !errors.Is(err, lakefmt.ErrInvalid) {
			t.Errorf("columns %v: got %v", names, err)
		}
	}
	if _, err := must(render.NewRows(s)).AppendJSON(nil, row[:3]); !errors.Is(err, lakefmt.ErrCorrupt) {
		t.Errorf("a short row: got %v", err)
	}
}

func TestEveryByteOfAStringIsEscapedWhereverItStands(t *testing.T) {
	for length := 1; length < 20; length++ {
		for at := range length {
			for c := range rune(0x100) {
				text := strings.Repeat("a", at) + string(c) + strings.Repeat("b", length-at-1)
				var got string
				quoted := render.AppendValue(nil, &schema.Type{Kind: schema.String}, schema.Value(schema.Row{}.AppendString(text)[1:]))
				if err := json.Unmarshal(quoted, &got); err != nil || got != text {
					t.Fatalf("%q is written as %s: %v", text, quoted, err)
				}
			}
		}
	}
}
