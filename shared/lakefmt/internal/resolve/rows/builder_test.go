package rows_test

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var orders = &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "region string", "at timestamp")}

func newBuilder(t *testing.T) *rows.Builder {
	config := &lakefmt.Config{Key: []string{"id"}, Partition: []lakefmt.PartitionField{
		{Name: "region"}, {Name: "day", Transform: lakefmt.Day, Source: "at"},
	}}
	empty := &state.State{}
	v := evolve.New(empty, config)
	if err := cmp.Or(v.Add(orders, 0), v.CheckSettings()); err != nil {
		t.Fatal(err)
	}
	return rows.NewBuilder(v, config, placement.New(empty, placement.Limits{MaxPath: 500}, 0), nil)
}

// order is a row of the last microsecond of 1969.
func order(id int64, region string) schema.Row {
	return schema.Row{}.AppendInt(id).AppendString(region).AppendInt(-1)
}

func TestBuildSpellsTheKeyAndThePartition(t *testing.T) {
	b := newBuilder(t)
	var got rows.Built
	if err := b.Build(&lakefmt.Event{Shape: orders, Row: order(1<<53+1, "a/b")}, lakefmt.Put, &got); err != nil {
		t.Fatal(err)
	}
	if string(got.Key) != "9007199254740993" || got.Partition.Path != "region=a%2Fb/day=1969-12-31" || !b.BeyondDouble[0] {
		t.Errorf("got key %s in %s, and %v", got.Key, got.Partition.Path, b.BeyondDouble)
	}
	if want := order(1<<53+1, "a/b").AppendInt(-1); !bytes.Equal(got.Row, want) {
		t.Errorf("got row %x, want %x", got.Row, want)
	}
}

func TestAFilledValueChoosesThePartition(t *testing.T) {
	b := newBuilder(t)
	e := &lakefmt.Event{Shape: orders, Row: schema.Row{}.AppendInt(1).AppendNull(schema.String).AppendInt(-1), Unavailable: []int{1}}
	var got rows.Built
	built := b.Build(e, lakefmt.Put, &got)
	_, err := b.Fill(e, order(1, "eu").AppendInt(-1), &got)
	if err := cmp.Or(built, err); err != nil {
		t.Fatal(err)
	}
	if got.Partition.Path != "region=eu/day=1969-12-31" {
		t.Errorf("got %s", got.Partition.Path)
	}
}

func TestBadRecordsAreErrors(t *testing.T) {
	for name, row := range map[string]schema.Row{
		"null key":    schema.Row{}.AppendNull(schema.Int64).AppendString("eu").AppendInt(0),
		"long folder": order(1, strings.Repeat("x", 250)),
		"short row":   schema.Row{}.AppendInt(1),
	} {
		if newBuilder(t).Build(&lakefmt.Event{Shape: orders, Row: row}, lakefmt.Put, &rows.Built{}) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
