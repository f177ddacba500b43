//go:build sql

package sql_test

import (
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// synced commits as a sync does. A negative id deletes.
func (r *rig) synced(source *cut.Source, name string, ids ...int64) lakefmt.Instant {
	r.Helper()
	config, shape := lakefmt.DefaultConfig(), &lakefmt.Shape{}
	config.Source, config.Keyless, config.Retain = cut.Label(source.Name, "public."+name), name == "log", lakefmt.Retention{}
	if !config.Keyless {
		config.Key = []string{"id"}
	}
	shape.Columns = []schema.Column{{Name: "id", Type: schema.Type{Kind: schema.Int64}}, {Name: "by", Type: schema.Type{Kind: schema.String}}}
	batch := &lakefmt.Batch{Config: &config, Pin: &lakefmt.Pin{Name: "sync", At: lakefmt.Latest}}
	if at, member := source.Cut.Tables[name]; member {
		batch.Pin.At = at
	}
	for _, id := range ids {
		e := lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendInt(max(id, -id)).AppendString("s")}
		if id < 0 {
			e.Kind = lakefmt.Delete
		}
		batch.Events = append(batch.Events, e)
	}
	result, err := r.table(name).Write(r.Context(), batch)
	if err != nil {
		r.Fatal(err)
	}
	return result.Instant
}

func (r *rig) cut(source *cut.Source, tables map[string]lakefmt.Instant) {
	r.Helper()
	source.Cut = cut.Cut{Number: source.Number + 1, Tables: tables}
	if err := cut.Save(r.Context(), r.store, source); err != nil {
		r.Fatal(err)
	}
}

func TestACutHidesOnlyItsSourcesLaterCommits(t *testing.T) {
	r, source := newRig(t), &cut.Source{Name: "shop"}
	expect := func(table, want string) {
		t.Helper()
		r.expect(`SELECT string_agg(id || "by", ' ' ORDER BY id, "by") AS r FROM `+table, `{"r":"`+want+`"}`)
	}
	r.cut(source, map[string]lakefmt.Instant{"t": r.synced(source, "t", 1, 2, 3), "log": r.synced(source, "log", 1, 1, 2)})
	r.exec("INSERT INTO t VALUES (4, 'u')")
	next := map[string]lakefmt.Instant{"t": r.synced(source, "t", -1, -2, 5), "log": r.synced(source, "log", 3)}
	r.synced(source, "copying", 7)
	expect("t", "1s 2s 3s 4u")
	expect("log", "1s 1s 2s")
	expect("copying", "7s")
	expect("t AT (VERSION => 'latest')", "3s 4u 5s")

	r.exec("INSERT INTO t VALUES (2, 'u'); DELETE FROM t WHERE id = 3; DELETE FROM log WHERE id = 2; INSERT INTO log VALUES (1, 'u')")
	for range 3 {
		r.clock.advance(24 * time.Hour)
		_, compacted := r.table("t").Compact(t.Context(), lakefmt.RunOptions{Force: true})
		if _, err := r.table("t").Clean(t.Context(), lakefmt.RunOptions{Force: true}); err != nil || compacted != nil {
			t.Fatal(compacted, err)
		}
	}
	expect("t", "1s 2u 4u")
	expect("log", "1s 1s 1u")

	r.cut(source, next)
	expect("t", "2u 4u 5s")
	expect("log", "1s 1s 1u 3s")
	expect("t AT (VERSION => 'cut:1')", "1s 2s 3s")
}
