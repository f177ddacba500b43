package lake_test

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestSettingsThatWouldFailLaterAreRefused(t *testing.T) {
	partition := func(field lakefmt.PartitionField) func(*lakefmt.Config) {
		return func(c *lakefmt.Config) { c.Partition = []lakefmt.PartitionField{field} }
	}
	for name, edit := range map[string]func(*lakefmt.Config){
		"week":           partition(lakefmt.PartitionField{Name: "w", Transform: "week", Source: "at"}),
		"no source":      partition(lakefmt.PartitionField{Name: "d", Transform: lakefmt.Day}),
		"no transform":   partition(lakefmt.PartitionField{Name: "d", Source: "at"}),
		"its own source": partition(lakefmt.PartitionField{Name: "at", Transform: lakefmt.Day, Source: "at"}),
		"derived key":    partition(lakefmt.PartitionField{Name: "id", Transform: lakefmt.Day, Source: "at"}),
		"NaN":            func(c *lakefmt.Config) { c.Clean.ExpiredShare = math.NaN() },
		"infinity":       func(c *lakefmt.Config) { c.Compact.MaxLogShare = math.Inf(1) },
		"not UTF-8":      func(c *lakefmt.Config) { c.Source = "\xff" },
	} {
		config := lakefmt.DefaultConfig()
		config.Key = []string{"id"}
		edit(&config)
		if err := config.Validate(); !errors.Is(err, lakefmt.ErrInvalid) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestCallersCannotReachTheEnginesMemory(t *testing.T) {
	bubble(t, func(f *fixture) {
		table := f.replica()
		_, err := table.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: puts(1, 1, "one"), PublishLater: true})
		f.must(err)
		config, described, err := table.Describe(f.Context())
		f.must(err)
		config.MaxWait, *config.Publish.Every = time.Second, time.Hour
		_, err = table.Configure(f.Context(), config, false)
		f.must(err)
		if stored := f.view().Config(); !reflect.DeepEqual(stored, config) {
			f.Errorf("the table has %+v", stored)
		}

		view, err := table.View(f.Context())
		f.must(err)
		for _, c := range []*lakefmt.Config{&f.config, config, view.Config()} {
			c.Key[0] = "spoiled"
		}
		for _, s := range []*schema.Schema{described, view.Schema(), view.Schemas()[0].Schema} {
			s.Columns[0].Name = "spoiled"
		}
		for range 2 {
			for record, err := range view.Rows(f.Context(), lakefmt.RowQuery{}) {
				f.must(err)
				if got := f.text(view, record.Row); got != "1:one" {
					f.Errorf("the row is %q", got)
				}
				clear(record.Row)
			}
		}
		config, described, err = table.Describe(f.Context())
		if err != nil || config.Key[0] != "id" || described.Columns[0].Name != "id" {
			f.Errorf("the table has %+v and %+v: %v", config, described, err)
		}
	})
}

func TestAlternatingShapesMakeFewVersions(t *testing.T) {
	for name, edit := range map[string]func(*lakefmt.Event){
		"dropped":  func(e *lakefmt.Event) { e.Shape.Columns, e.Row = e.Shape.Columns[:1], schema.Row{}.AppendInt(1) },
		"required": func(e *lakefmt.Event) { e.Shape.Columns[1].Required = true },
		"semantic": func(e *lakefmt.Event) { e.Shape.Columns[1].Semantic = "uuid" },
	} {
		bubble(t, func(f *fixture) {
			other := put(1, "other", 0)
			other.Shape = &lakefmt.Shape{Schema: *notes.Clone(), Whole: true}
			edit(&other)
			first, second := f.replica(), f.replica()
			for i := range 12 {
				f.write(first, put(2, fmt.Sprint(i), 0))
				f.write(second, other)
			}
			if versions := len(f.view().Schemas()); versions > 3 {
				f.Errorf("%s: there are %d versions", name, versions)
			}
			time.Sleep(time.Hour)
			f.write(second, other)
			if note := f.view().Schema().Columns[1]; !note.Dropped && !note.Required && note.Semantic == "" {
				f.Errorf("%s: a change that lasted does not show: %+v", name, note)
			}
		})
	}
}

func TestMalformedBatchesAreErrors(t *testing.T) {
	edited := func(edit func(*lakefmt.Event)) *lakefmt.Batch {
		e := put(1, "one", 0)
		e.Shape = &lakefmt.Shape{Schema: *notes.Clone()}
		edit(&e)
		return &lakefmt.Batch{Events: []lakefmt.Event{e}}
	}
	wide := schema.Type{Kind: schema.Decimal, Precision: 50}
	bubble(t, func(f *fixture) {
		f.config.OnBadRecord = lakefmt.Reject
		table := f.replica()
		f.write(table, put(1, "kept", 0))
		for name, batch := range map[string]*lakefmt.Batch{
			"nil":                  nil,
			"precision":            edited(func(e *lakefmt.Event) { e.Shape.Columns[1].Type = wide }),
			"declared precision":   {Declare: &lakefmt.Shape{Schema: schema.Schema{Columns: []schema.Column{{Name: "price", Type: wide}}}}},
			"array of nothing":     edited(func(e *lakefmt.Event) { e.Shape.Columns[1].Type.Kind = schema.List }),
			"unavailable too high": edited(func(e *lakefmt.Event) { e.Unavailable = []int{2} }),
			"unavailable negative": edited(func(e *lakefmt.Event) { e.Unavailable = []int{-1} }),
			"no shape":             edited(func(e *lakefmt.Event) { e.Shape = nil }),
			"name twice":           edited(func(e *lakefmt.Event) { e.Shape.Columns[1] = e.Shape.Columns[0] }),
			"no name":              edited(func(e *lakefmt.Event) { e.Shape.Columns[1].Name = "" }),
			"name not UTF-8":       edited(func(e *lakefmt.Event) { e.Shape.Columns[1].Name = "\xff" }),
			"kind":                 edited(func(e *lakefmt.Event) { e.Kind = 9 }),
			"short row":            edited(func(e *lakefmt.Event) { e.Row = e.Row[:3] }),
		} {
			if _, err := table.Write(f.Context(), batch); !errors.Is(err, lakefmt.ErrInvalid) {
				f.Errorf("%s gives %v", name, err)
			}
		}
		if _, err := table.Configure(f.Context(), nil, false); !errors.Is(err, lakefmt.ErrInvalid) {
			f.Errorf("nil settings give %v", err)
		}
		f.expectRows("1:kept")
	})
}

func countItems[T any](f *fixture, items iter.Seq2[T, error]) (n int) {
	for _, err := range items {
		f.must(err)
		n++
	}
	return n
}

func TestZeroQueriesSelectAllAndBeginningNothing(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), puts(1, 3, "note")...)
		view := f.view()
		expect := func(want int, rows lakefmt.RowQuery, changes lakefmt.ChangeQuery) {
			f.Helper()
			r, c := countItems(f, view.Rows(f.Context(), rows)), countItems(f, view.Changes(f.Context(), changes))
			if r != want || c != want {
				f.Errorf("got %d rows and %d changes, want %d", r, c, want)
			}
		}
		expect(3, lakefmt.RowQuery{}, lakefmt.ChangeQuery{})
		expect(0, lakefmt.RowQuery{Columns: []string{"id"}}, lakefmt.ChangeQuery{Net: true})
		expect(0, lakefmt.RowQuery{AsOf: lakefmt.Beginning.Bound()}, lakefmt.ChangeQuery{Through: lakefmt.Beginning.Bound()})
		early, err := view.Resolve(f.Context(), view.Instant()-1)
		f.must(err)
		expect(0, lakefmt.RowQuery{AsOf: early}, lakefmt.ChangeQuery{Through: early})
	})
}

func TestExactHoldsAroundALargeTruncate(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.TruncateRows = 2
		table := f.replica()
		f.write(table, puts(1, 5, "old")...)
		// The row is older than the stored one, so it applies only as part of an exact batch.
		f.write(table, put(1, "positioned", 50))
		events := []lakefmt.Event{put(1, "exact", 10), {Kind: lakefmt.Truncate}, put(9, "new", 0)}
		result, err := table.Write(f.Context(), &lakefmt.Batch{Exact: true, Events: events})
		if err != nil || result.Updated != 1 || result.Replays != 0 {
			f.Errorf("got %+v: %v", result, err)
		}
		f.expectRows("9:new")
	})
}
