package schema_test

import (
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func parse(t *testing.T, text string) schema.Type {
	t.Helper()
	parsed, err := schema.ParseType(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"BIGINT": "bigint", "numeric(12, 2)": "decimal(12,2)", "decimal(5)": "decimal(5,0)",
		"array<text>": "array<string>", "timestamptz": "timestamptz",
	} {
		if got := parse(t, text).String(); got != want {
			t.Errorf("%s is read as %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "decimal", "decimal(39,0)", "decimal(2,3)", "array<array<int>>", "array", "money"} {
		if got, err := schema.ParseType(text); err == nil {
			t.Errorf("%q is read as %s", text, got)
		}
	}
}

func TestWiden(t *testing.T) {
	for _, c := range []struct{ have, in, want string }{
		{"unknown", "date", "date"},
		{"int", "bigint", "bigint"},
		{"bigint", "int", "bigint"},
		{"int", "float", "double"},
		{"bigint", "string", "string"},
		{"decimal(10,2)", "decimal(6,4)", "decimal(12,4)"},
		{"decimal(38,0)", "decimal(4,2)", "string"},
		{"decimal(10,2)", "int", "decimal(10,2)"},
		{"timestamp", "timestamptz", "timestamptz"},
		{"array<bigint>", "array<int>", "array<bigint>"},
		{"array<int>", "array<bigint>", ""},
		{"int", "decimal(10,2)", ""},
		{"boolean", "string", ""},
		{"date", "timestamp", ""},
	} {
		got, ok := schema.Widen(parse(t, c.have), parse(t, c.in))
		if ok != (c.want != "") || ok && got.String() != c.want {
			t.Errorf("%s with %s gives %s, %v; want %q", c.have, c.in, got, ok, c.want)
		}
	}
}

// Stored rows must survive every change that Widen allows.
func TestEveryWideningConverts(t *testing.T) {
	rng, columns := rand.New(rand.NewPCG(1, 2)), rowtest.EveryType().Columns
	for _, have := range columns {
		for _, in := range columns {
			wider, ok := schema.Widen(have.Type, in.Type)
			if !ok {
				continue
			}
			from, to := &schema.Schema{Columns: []schema.Column{have}}, &schema.Schema{Columns: []schema.Column{{Type: wider}, in}}
			converter := schema.NewConverter([]*schema.Schema{from, to})
			for range 20 {
				row, err := converter.Convert(append(schema.Row{}, rowtest.Random(rng, from)...))
				if err == nil {
					_, err = to.Split(row, nil)
				}
				if err != nil {
					t.Fatalf("%s to %s: %v", have.Type, wider, err)
				}
			}
		}
	}
}

func TestConverterTakesEachStep(t *testing.T) {
	versions := []*schema.Schema{rowtest.Schema("n decimal(4,2)"), rowtest.Schema("n decimal(20,4)"), rowtest.Schema("n string", "added int")}
	row, _ := schema.Row{}.AppendSmallDecimal(versions[0].Columns[0].Type, -150)
	got, err := schema.NewConverter(versions).Convert(row)
	if want := (schema.Row{}).AppendString("-1.5000").AppendNull(schema.Int32); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestText(t *testing.T) {
	huge, _ := new(big.Int).SetString("-99999999999999999999999999999999999999", 10)
	wide, _ := schema.Row{}.AppendBigDecimal(parse(t, "decimal(38,10)"), huge)
	small, _ := schema.Row{}.AppendDecimal(parse(t, "decimal(12,4)"), []byte{0xfb})
	for _, c := range []struct {
		typ  string
		row  schema.Row
		want string
	}{
		{"decimal(38,10)", wide, "-9999999999999999999999999999.9999999999"},
		{"decimal(12,4)", small, "-0.0005"},
		{"date", schema.Row{}.AppendInt(-719529), "-0001-12-31"},
		{"date", schema.Row{}.AppendInt(schema.DateInfinity), "infinity"},
		{"timestamptz", schema.Row{}.AppendInt(-1), "1969-12-31T23:59:59.999999Z"},
		{"time", schema.Row{}.AppendInt(-838 * 3600e6), "-838:00:00.000000"},
		{"double", schema.Row{}.AppendFloat64(1e21), "1e+21"},
	} {
		s := rowtest.Schema("v " + c.typ)
		values, err := s.Split(c.row, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(s.Columns[0].Type.AppendText(nil, values[0])); got != c.want {
			t.Errorf("%s: got %s, want %s", c.typ, got, c.want)
		}
	}
	if _, err := (schema.Row{}).AppendSmallDecimal(parse(t, "decimal(3,1)"), 1000); err == nil {
		t.Error("100.0 fits decimal(3,1)")
	}
}

// Whatever Split accepts, its values make up the row again.
func FuzzSplit(f *testing.F) {
	s := rowtest.EveryType()
	f.Add([]byte(rowtest.Random(rand.New(rand.NewPCG(3, 4)), s)))
	f.Fuzz(func(t *testing.T, data []byte) {
		values, err := s.Split(data, nil)
		if err != nil {
			return
		}
		var row schema.Row
		for i, v := range values {
			row = row.AppendValue(s.Columns[i].Type.Kind, v)
		}
		if !slices.Equal(row, data) {
			t.Errorf("%x comes back as %x", data, row)
		}
	})
}
