package evolve_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// table commits shapes to a schema history, a second apart.
type table struct {
	state  state.State
	config lakefmt.Config
	now    time.Time
}

func newTable() *table {
	return &table{config: lakefmt.Config{Key: []string{"id"}, Schema: lakefmt.Evolve}, now: time.Unix(1e9, 0)}
}

func (tb *table) commit(columns ...string) (*evolve.Evolution, error) {
	shape := &lakefmt.Shape{Schema: *rowtest.Schema(columns...), Whole: true}
	v := evolve.New(&tb.state, &tb.config)
	if err := cmp.Or(v.Add(shape, 0), v.CheckSettings()); err != nil {
		return nil, err
	}
	v.Applied(shape)
	tb.now = tb.now.Add(time.Second)
	if next := v.Result(tb.now); next != nil {
		tb.state.Schemas = append(tb.state.Schemas, lakefmt.SchemaVersion{Instant: lakefmt.InstantAt(tb.now), Schema: next})
	}
	return v, nil
}

func (tb *table) mustCommit(t *testing.T, columns ...string) *evolve.Evolution {
	t.Helper()
	v, err := tb.commit(columns...)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestTypesWidenOrConflict(t *testing.T) {
	tb := newTable()
	tb.mustCommit(t, "id bigint", "n int", "f float")
	if v := tb.mustCommit(t, "id bigint", "n bigint", "f float"); v.Columns[1].Type.Kind != schema.Int64 || v.NeedsCompaction {
		t.Errorf("int to bigint gives %+v", v)
	}
	if v := tb.mustCommit(t, "id bigint", "n bigint", "f double"); !v.NeedsCompaction {
		t.Error("float to double needs no compaction")
	}
	if _, err := tb.commit("id bigint", "n date", "f double"); !errors.Is(err, lakefmt.ErrConflict) {
		t.Errorf("bigint to date gives %v", err)
	}
}

func TestEnforceRefusesEveryChangeOfColumns(t *testing.T) {
	tb := newTable()
	tb.config.Schema = lakefmt.Enforce
	tb.mustCommit(t, "id bigint", "n int")
	for _, columns := range [][]string{{"id bigint"}, {"id bigint", "n bigint"}, {"id bigint", "n int", "more int"}} {
		if _, err := tb.commit(columns...); !errors.Is(err, lakefmt.ErrConflict) {
			t.Errorf("%q gives %v", columns, err)
		}
	}
}

func TestSparseRowsMakeFewVersions(t *testing.T) {
	tb, all := newTable(), []string{"id bigint"}
	for i := range 30 {
		all = append(all, fmt.Sprintf("c%d int", i))
	}
	tb.mustCommit(t, all...)
	for i := range 300 {
		omitted := 1 + i%30
		tb.mustCommit(t, slices.Delete(slices.Clone(all), omitted, omitted+1)...)
	}
	if n := len(tb.state.Schemas); n > 5 {
		t.Errorf("there are %d versions", n)
	}
}

func TestOneFlappingColumnDelaysNoOthersDrop(t *testing.T) {
	tb := newTable()
	for range 5 {
		tb.mustCommit(t, "id bigint", "old int", "flaps int")
		tb.mustCommit(t, "id bigint", "old int")
	}
	if v := tb.mustCommit(t, "id bigint"); !v.Columns[1].Dropped || v.Columns[2].Dropped {
		t.Errorf("got %+v", v.Columns)
	}
}
