package render_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var (
	accounts = render.Table{Name: "accounts", Schema: columns("id", "int", "owner", "string", "n", "int"), Key: []string{"id"}}
	formats  = []render.Format{render.Native, render.Debezium, render.DebeziumSchemas, render.Delta}
)

func account(owner string, n int64) schema.Row {
	return schema.Row{}.AppendInt(7).AppendString(owner).AppendInt(n)
}

func change(op lakefmt.ChangeOp, before, after schema.Row) *lakefmt.Change {
	return &lakefmt.Change{Op: op, Instant: must(lakefmt.ParseInstant("20261225101500123")), Version: 42, Seq: 3, Before: before, After: after}
}

func TestFormats(t *testing.T) {
	update, deletion := change(lakefmt.Updated, account("a", 1), account("a", 2)), change(lakefmt.Deleted, account("a", 2), nil)
	update.Source = []byte("{\n\"txId\":812}")
	const (
		one, two = `{"id":7,"owner":"a","n":1`, `{"id":7,"owner":"a","n":2`
		native   = `"instant":"20261225101500123","version":42,"seq":3,"ts_ms":1798193700123,"key":{"id":7}`
		delta    = `"_commit_version":42,"_commit_timestamp":"2026-12-25T10:15:00.123000Z","_change_seq":3}`
		source   = `"source":{"connector":"cdclake","name":"cdclake","db":"lake","table":"accounts","key":["id"],` +
			`"ts_ms":1798193700123,"instant":"20261225101500123","version":42,"seq":3,"snapshot":"false"}`
	)
	for _, c := range []struct {
		format render.Format
		change *lakefmt.Change
		want   string
	}{
		{render.Native, update, `{"op":"u",` + native + `,"before":` + one + `},"after":` + two + `},"source":{"txId":812}}`},
		{render.Native, deletion, `{"op":"d",` + native + `,"before":` + two + `},"after":null,"source":null}`},
		{render.Delta, update, one + `,"_change_type":"update_preimage",` + delta + "|" + two + `,"_change_type":"update_postimage",` + delta},
		{render.Delta, deletion, two + `,"_change_type":"delete",` + delta},
		{render.Debezium, update, `{"before":` + one + `},"after":` + two + `},` + source + `,"op":"u","ts_ms":1798193700123}`},
		{render.Debezium, change(lakefmt.Inserted, nil, account("a", 1)), `{"before":null,"after":` + one + `},` + source + `,"op":"c","ts_ms":1798193700123}`},
	} {
		plan := must(render.NewChanges(accounts, c.format))
		must(plan.AppendJSON(nil, &lakefmt.Change{Op: lakefmt.Inserted, After: account("of another commit", 0)}, false, ""))
		if got := string(must(plan.AppendJSON(nil, c.change, false, "|"))); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.format, got, c.want)
		}
	}
}

func TestDeltaRefusesToShadowAColumn(t *testing.T) {
	_, err := render.NewChanges(render.Table{Schema: columns("_change_type", "string")}, render.Delta)
	if !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), "_change_type") {
		t.Errorf("got %v", err)
	}
}

// order is an update of a row of twelve columns.
func order() (render.Table, *lakefmt.Change) {
	s := columns("id", "bigint", "customer", "int", "status", "string", "total", "decimal(12,2)", "currency", "string", "items", "int",
		"weight", "double", "gift", "boolean", "city", "string", "note", "string", "created_at", "timestamp", "updated_at", "timestamptz")
	row := func(status string, cents, updated int64) schema.Row {
		r := must(schema.Row{}.AppendInt(1_000_123).AppendInt(48_211).AppendString(status).AppendSmallDecimal(s.Columns[3].Type, cents))
		return r.AppendString("EUR").AppendInt(3).AppendFloat64(12.75).AppendBool(false).AppendString("Ljubljana").
			AppendString("leave it with the neighbour at number 12").AppendInt(1_798_193_700_123_456).AppendInt(updated)
	}
	c := change(lakefmt.Updated, row("paid", 129_900, 1_798_193_700_123_456), row("shipped", 131_400, 1_798_197_300_654_321))
	c.Source = []byte(`{"ts_ms":1798193699870,"txId":812,"lsn":24023128}`)
	return render.Table{Name: "orders", Schema: s, Key: []string{"id"}}, c
}

func TestNoAllocationPerChange(t *testing.T) {
	table, c := order()
	buf := make([]byte, 0, 1<<16)
	for _, format := range formats {
		plan := must(render.NewChanges(table, format))
		if n := testing.AllocsPerRun(10, func() { must(plan.AppendJSON(buf, c, false, ",")) }); n != 0 {
			t.Errorf("%s allocates %v times", format, n)
		}
	}
	rows := must(render.NewRows(table.Schema))
	if n := testing.AllocsPerRun(10, func() { must(rows.AppendCSV(must(rows.AppendJSON(buf, c.After)), c.After)) }); n != 0 {
		t.Errorf("rows allocate %v times", n)
	}
}

func TestABatchEqualsItsChangesOneByOne(t *testing.T) {
	for _, format := range formats {
		plan := must(render.NewChanges(accounts, format))
		var got, want []byte
		collect := func(items []byte) error {
			got = append(append(got, items...), '|')
			return nil
		}
		batch, reused := render.NewBatch(nil, must(render.NewChanges(accounts, format)), false, "|", collect), schema.Row(nil)
		const count = 20_000
		for n := range int64(count) {
			reused = append(reused[:0], account("a", n+1)...)
			c := change(lakefmt.Updated, account("a", n), reused)
			c.Version, c.Seq = lakefmt.Version(n/100), n%100
			want = append(must(plan.AppendJSON(want, c, false, "|")), '|')
			if err := batch.Add(c); err != nil {
				t.Fatal(err)
			}
		}
		if err := batch.Drain(); err != nil {
			t.Fatal(err)
		}
		if string(got) != string(want) {
			t.Errorf("%s: the %d bytes differ from the %d of single changes", format, len(got), len(want))
		}
	}
}

func TestABatchPassesNothingOnAfterAnError(t *testing.T) {
	const bad = 9000
	passed := 0
	batch := render.NewBatch(nil, must(render.NewChanges(accounts, render.Native)), false, "\n", func(items []byte) error {
		passed += 1 + bytes.Count(items, []byte("\n"))
		return nil
	})
	var err error
	for n := int64(0); err == nil && n < 10*bad; n++ {
		c := change(lakefmt.Updated, account("a", n), account("a", n+1))
		if n == bad {
			c.After = c.After[1:]
		}
		err = batch.Add(c)
	}
	if last := batch.Drain(); !errors.Is(err, schema.ErrMalformed) || !errors.Is(last, schema.ErrMalformed) || passed == 0 || passed > bad {
		t.Errorf("%d changes were passed on, with the errors %v and %v", passed, err, last)
	}
}

func BenchmarkUpdate(b *testing.B) {
	table, c := order()
	for _, format := range formats {
		b.Run(string(format), func(b *testing.B) {
			plan, buf := must(render.NewChanges(table, format)), []byte(nil)
			for b.Loop() {
				buf = must(plan.AppendJSON(buf[:0], c, false, "\n"))
			}
			b.SetBytes(int64(len(buf)))
		})
	}
}
