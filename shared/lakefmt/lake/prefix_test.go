package lake_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

func newViewTable(t *testing.T) (*lake.Table, *lakefmt.Mark) {
	table, err := lake.Open(memory.New(time.Now), lake.Options{}).Table("t")
	config := lakefmt.DefaultConfig()
	config.Keyless = true
	if err == nil {
		_, err = table.Write(t.Context(), &lakefmt.Batch{Config: &config, Declare: notes, Mark: &lakefmt.Mark{Name: lakefmt.ViewMark, To: "m"}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return table, &lakefmt.Mark{Name: lakefmt.ViewMark, From: "m", To: "m"}
}

func TestOnlyItsUpkeepWritesToAView(t *testing.T) {
	table, _ := newViewTable(t)
	for _, batch := range []*lakefmt.Batch{
		{Events: puts(1, 1, "a")}, {Events: []lakefmt.Event{{Kind: lakefmt.Truncate}}},
		{Operation: lakefmt.OpInsertOverwriteTable}, {Bad: []lakefmt.DeadLetter{{Reason: "bad"}}},
	} {
		if _, err := table.Write(t.Context(), batch); !errors.Is(err, lakefmt.ErrConflict) {
			t.Errorf("%+v: %v", batch, err)
		}
	}
}

func TestRowsAreFoundByThePrefixesOfTheirKeys(t *testing.T) {
	table, mark := newViewTable(t)
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for round := range 8 {
		batch := &lakefmt.Batch{Mark: mark, Exact: true, PublishLater: round%2 == 0}
		if round == 2 {
			batch.Operation = lakefmt.OpInsertOverwriteTable
			clear(model)
		}
		for range 600 {
			key, e := fmt.Sprintf("%d%03d", random.IntN(4), random.IntN(400)), put(round, "note", 0)
			model[key] = string(e.Row)
			if random.IntN(3) == 0 || key < "1060" && key > "1" {
				e = lakefmt.Event{Kind: lakefmt.Delete}
				delete(model, key)
			}
			e.Keyless = &lakefmt.Keyless{Key: []byte(key)}
			batch.Events = append(batch.Events, e)
		}
		_, err := table.Write(t.Context(), batch)
		if err == nil && round == 5 {
			_, err = table.Compact(t.Context(), lakefmt.RunOptions{Force: true})
		}
		view, viewErr := table.View(t.Context())
		if err := errors.Join(err, viewErr); err != nil {
			t.Fatal(err)
		}
		keys := slices.Sorted(maps.Keys(model))
		for _, q := range []lakefmt.PrefixQuery{
			{Prefixes: []string{"3", "0", "7"}}, {Prefixes: []string{"1", "2"}, Limit: 1}, {Prefixes: []string{""}, After: keys[9], Limit: 50},
			{Prefixes: []string{keys[3], "1000", keys[40]}},
		} {
			checkPrefixes(t, view, q, model)
		}
	}
	if verdict, err := table.Verify(t.Context()); err != nil || len(verdict.Problems) > 0 {
		t.Errorf("%+v: %v", verdict, err)
	}
}

func checkPrefixes(t *testing.T, view *lake.View, q lakefmt.PrefixQuery, model map[string]string) {
	t.Helper()
	var got, want []string
	q.Length = 4
	for _, prefix := range q.Prefixes {
		matching := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return !strings.HasPrefix(key, prefix) || key <= q.After })
		for i, key := range matching {
			if q.Limit == 0 || i < q.Limit {
				want = append(want, key+model[key])
			}
		}
	}
	for record, err := range view.ByPrefix(t.Context(), q) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(record.Next.Key)+string(record.Row))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("%+v:\n got %q\nwant %q", q, got, want)
	}
}
