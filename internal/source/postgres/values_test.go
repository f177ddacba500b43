package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func numericOf(precision, scale int32) mapping { return numeric(precision<<16 | scale&0x7ff + 4) }

func arrayOf(item mapping) mapping {
	return mapping{typ: schema.Type{Kind: schema.List, Elem: &item.typ}, read: readArray(item.read)}
}

func spell(t *schema.Type, v schema.Value) string {
	if v == nil {
		return "null"
	}
	if t.Kind != schema.List {
		return string(t.AppendText(nil, v))
	}
	var items []string
	for item := range v.Items(t.Elem) {
		items = append(items, spell(t.Elem, item))
	}
	return "[" + strings.Join(items, "|") + "]"
}

func TestValues(t *testing.T) {
	const unfit = "unfit"
	for _, c := range []struct {
		mapping
		text, typ, want string
	}{
		{numericOf(8, 2), "-0.05", "decimal(8,2)", "-0.05"},
		{numericOf(38, 0), strings.Repeat("9", 38), "decimal(38,0)", strings.Repeat("9", 38)},
		{numericOf(2, -3), "12000", "decimal(5,0)", "12000"},
		{numericOf(3, 5), "0.00123", "decimal(5,5)", "0.00123"},
		{numericOf(39, 1), "1.0", "string", "1.0"},
		{numericOf(8, 0), "NaN", "decimal(8,0)", unfit},
		{builtIn[moneyOID], "-1.234,56 €", "decimal(38,2)", "-1234.56"},
		{builtIn[moneyOID], "($0.07)", "decimal(38,2)", "-0.07"},
		{builtIn[pgtype.DateOID], "0001-12-31 BC", "date", "0000-12-31"},
		{builtIn[pgtype.DateOID], "5874897-12-31", "date", "+5874897-12-31"},
		{builtIn[pgtype.TimestamptzOID], "0044-03-15 12:00:00.5+00 BC", "timestamptz", "-0043-03-15T12:00:00.500000Z"},
		{builtIn[pgtype.TimestampOID], "294276-12-31 23:59:59", "timestamp", unfit},
		{builtIn[pgtype.TimetzOID], "00:00:00+15:59:01", "string", "08:00:59.000000Z"},
		{builtIn[pgtype.IntervalOID], "-1 years -2 mons +3 days -04:05:06.000007", "string", "P-1Y-2M3DT-4H-5M-6.000007S"},
		{builtIn[pgtype.IntervalOID], "-infinity", "string", "-infinity"},
		{extensions["hstore"], `"<"=>NULL, "a\"b"=>"c"`, "string", `{"<":null,"a\"b":"c"}`},
		{extensions["vector"], "[1,-2.5]", "array<double>", "[1|-2.5]"},
		{arrayOf(asText), `{"",NULL,"NULL","a,\\\"}","]={"}`, "array<string>", `[|null|NULL|a,\"}|]={]`},
		{arrayOf(builtIn[pgtype.ByteaOID]), `{"\\x00ff"}`, "array<bytes>", "[AP8=]"},
		{arrayOf(builtIn[pgtype.Int4OID]), "[-1:0]={5,6}", "array<int>", "[5|6]"},
		{arrayOf(builtIn[pgtype.Int4OID]), "{}", "array<int>", "[]"},
		{arrayOf(asText), "{{a},{b}}", "array<string>", unfit},
	} {
		got := unfit
		if row, err := c.read(nil, &c.mapping.typ, []byte(c.text)); err == nil {
			value, _, _ := c.mapping.typ.Cut(row)
			got = spell(&c.mapping.typ, value)
		}
		if got != c.want || c.mapping.typ.String() != c.typ {
			t.Errorf("%s gives the %s %s, want the %s %s", c.text, c.mapping.typ, got, c.typ, c.want)
		}
	}
}

func TestASnapshotSeesAcrossTheWraparoundOfTransactionIDs(t *testing.T) {
	const epoch = 5 << 32
	s := Snapshot{xmin: epoch - 3, xmax: epoch + 10, running: []uint64{epoch - 3, epoch + 4}}
	for xid, want := range map[uint32]bool{1<<32 - 4: true, 1<<32 - 3: false, 1<<32 - 1: true, 4: false, 9: true, 10: false, 1 << 20: false} {
		if s.Sees(xid) != want {
			t.Errorf("transaction %d: want %v", xid, want)
		}
	}
}

func TestNamesAndKeysStayText(t *testing.T) {
	table := &Table{Schema: `a"b`, Name: "c; DROP", Columns: []Column{{Number: 2, Name: `k"`, Spelled: "text"}}, Key: []int16{2}}
	where, params := Selection{After: Key{"' OR ''='"}}.where(table)
	if want := ` WHERE true AND (t."k""") > ($1::text::text)`; where != want || len(params) != 1 {
		t.Errorf("got %s with %q", where, params)
	}
	if got := (Publications{Inserts: "p"}).Statements(table, true); got[0] != `ALTER PUBLICATION "p" ADD TABLE ONLY "a""b"."c; DROP"` {
		t.Errorf("got %q", got)
	}
}
