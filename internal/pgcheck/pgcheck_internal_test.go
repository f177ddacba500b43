package pgcheck

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestUnequalFindsEachKeyOnceHoweverFewFit(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	random, source, lake, want := rand.New(rand.NewPCG(1, 2)), &spill{}, &spill{}, map[string]bool{}
	defer source.close()
	defer lake.close()
	for n := range 100_000 {
		d := digest{rowID{random.Uint64(), random.Uint64()}, random.Uint64(), schema.Row(strconv.Itoa(n))}
		err, copies := source.add(d, 1), 1
		switch n % 50 {
		case 0:
			d.hash++
		case 1, 2:
			copies = 2 * (n%50 - 1)
		}
		if n%50 < 3 {
			want[string(d.key)] = true
		}
		for range copies {
			err = errors.Join(err, lake.add(d, 1))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if lake.files[0] == nil {
		t.Fatal("nothing was spilled")
	}
	err := unequal(source, lake, 100, func(c *candidate) error {
		if !want[string(c.key)] {
			t.Errorf("key %s is equal, or came twice", c.key)
		}
		delete(want, string(c.key))
		return nil
	})
	if err != nil || len(want) > 0 {
		t.Fatalf("%d keys were missed: %v", len(want), err)
	}
}

// typed reads a column written as "TYPE SEMANTIC", and a value of it.
func typed(t *testing.T, spec, text string) (schema.Column, schema.Value) {
	t.Helper()
	name, semantic, _ := strings.Cut(spec, " ")
	typ, err := schema.ParseType(name)
	var row schema.Row
	switch {
	case err != nil:
	case text == "null":
		row = row.AppendNull(typ.Kind)
	case typ.IsNumber():
		row, err = appendNumber(nil, typ, text)
	case typ.Kind == schema.Timestamp || typ.Kind == schema.Date:
		n, _ := schema.ParseISO(typ.Kind, []byte(text))
		row = row.AppendInt(n)
	default:
		row = row.AppendString(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	v, _, _ := typ.Cut(row)
	return schema.Column{Type: typ, Semantic: semantic}, v
}

func TestSpellings(t *testing.T) {
	const wide, millis = "string io.debezium.data.VariableScaleDecimal", "timestamp org.apache.kafka.connect.data.Timestamp"
	for _, c := range []struct {
		from, value, to, same, other string
		synced                       bool
	}{
		{wide, "1.500", wide, "1.5", "1.501", false},
		{wide, "1.500", wide, "1.500", "1.5", true},
		{wide, "NaN", wide, "null", "0", false},
		{wide, "-Infinity", "string", "NEGATIVE_INFINITY", "null", false},
		{wide, "100", "string", "1E+2", "1", false},
		{wide, "0.1", "double", "0.1", "0.10000001", false},
		{wide, "1.5", "decimal(10,2)", "1.50", "1.51", false},
		{"int", "7", "decimal(12,2)", "7", "7.01", true},
		{"double", "2", "string", "2.0", "two", true},
		{"float", "0.1", "double", "0.1", "0.10000000149", false},
		{"date", "2024-02-29", "timestamp", "2024-02-29T00:00:00", "2024-02-29T00:00:01", true},
		{"timestamp", "1969-12-31T23:59:59.999999", millis, "1969-12-31T23:59:59.999", "1970-01-01T00:00:00", false},
		{"timestamptz", "2024-01-01T12:00:00.5Z", "string", "2024-01-01T13:00:00.500+01:00", "2024-01-01T12:00:00Z", false},
		{"string io.debezium.time.Interval", "P0Y1M0DT0H0M1.5S", "bigint", "2629801500000", "2592001500000", false},
		{"string io.debezium.data.Json", `{"b": 1.0, "a": "é"}`, "json", `{"a":"\u00e9","b":1}`, `{"a":"é","b":"1"}`, false},
		{"string", "", "string", "", "null", false},
	} {
		from, value := typed(t, c.from, c.value)
		to, same := typed(t, c.to, c.same)
		_, other := typed(t, c.to, c.other)
		column := column{source: from.Type, lake: to.Type, rule: ruleFor(sides{from, to, &postgres.Column{Modifier: -1}, "", c.synced})}
		if column.convert == nil || !column.agrees(value, same) || column.agrees(value, other) {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestUnknownSpellingsHaveNoRule(t *testing.T) {
	for _, c := range [][2]string{{"timestamp", "bigint"}, {"bytes", "string"}, {"string", "json"}, {"array<int>", "json"}, {"string io.debezium.data.Bits", "string"}} {
		from, _ := typed(t, c[0], "null")
		to, _ := typed(t, c[1], "null")
		if ruleFor(sides{from: from, to: to, origin: &postgres.Column{TypeOID: pgtype.UnknownOID}}).convert != nil {
			t.Errorf("%s is compared with %s", c[0], c[1])
		}
	}
}

func TestPairing(t *testing.T) {
	set, err := tables.Load("tables:\n  routed: {topics: [shop.sales.orders]}\n  merged: {topics: [shop.sales.orders2, shop.public.orders]}\n")
	if err != nil {
		t.Fatal(err)
	}
	c := &checker{Options: Options{Tables: set}, identity: postgres.Identity{Database: "app"},
		catalog: []*postgres.Table{{Schema: "public", Name: "orders"}, {Schema: "sales", Name: "orders"}, {Schema: "sales", Name: "orders2"}}}
	for _, p := range []struct{ name, label, want string }{
		{"t", "any (app.sales.orders)", "sales.orders"},
		{"t", "shop.sales.orders (staging.sales.orders)", ""},
		{"t", "shop.public.orders", "public.orders"},
		{"t", "shop.republic.orders", ""},
		{"routed", "", "sales.orders"},
		{"merged", "", ""},
		{"orders", "", "public.orders"},
	} {
		paired, got := &table{checker: c, report: &Report{Table: p.name}}, ""
		if found, _ := paired.pairOther(p.label); found != nil {
			got = found.Path()
		}
		if isGuess := got != "" && p.label == ""; got != p.want || isGuess != (paired.refusal != "") {
			t.Errorf("%+v: got %q, and the refusal %q", p, got, paired.refusal)
		}
	}
}

func TestARowThatDoesNotSplitIsAnError(t *testing.T) {
	column, _ := typed(t, "string", "text")
	columns := &schema.Schema{Columns: []schema.Column{column}}
	p, whole := &plan{sent: columns, stored: columns}, schema.Row{}.AppendString("text")
	if rows, err := p.split(&suspect{evidence: evidence{sourceRow: whole}}); err != nil || len(rows.source) != 1 || rows.lake != nil {
		t.Errorf("a row that the lake lacks gave %v: %v", rows, err)
	}
	short := whole[:len(whole)-1]
	for _, e := range []evidence{{sourceRow: short, lakeRow: whole}, {sourceRow: whole, lakeRow: short}} {
		if _, err := p.split(&suspect{evidence: e}); err == nil {
			t.Errorf("%q and %q were split", e.sourceRow, e.lakeRow)
		}
	}
}
