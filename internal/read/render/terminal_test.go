package render_test

import (
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestDiffs(t *testing.T) {
	plan := must(render.NewChanges(accounts, render.Native))
	for want, c := range map[string]*lakefmt.Change{
		`+ insert  id=7  owner="a"  n=1`:                      change(lakefmt.Inserted, nil, account("a", 1)),
		`~ update  id=7  n: 1 → 2`:                            change(lakefmt.Updated, account("a", 1), account("a", 2)),
		`~ update  id=7  (no column changed)`:                 change(lakefmt.Updated, account("a", 1), account("a", 1)),
		`~ update  id=7  owner: "" → "\u001b[2J\u009b\u202e"`: change(lakefmt.Updated, account("", 1), account("\x1b[2J\u009b\u202e", 1)),
		`- delete  id=7  owner="a"  n=1`:                      change(lakefmt.Deleted, account("a", 1), nil),
	} {
		if got := string(must(plan.AppendDiff(nil, c, false))); got != "20261225101500123  "+want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGridAlignsCutsAndEscapes(t *testing.T) {
	var out strings.Builder
	grid := render.NewGrid(&out, "n", "text", "end")
	grid.Width = 32
	for _, row := range [][]string{{"1", "日本\x1b\n", "a"}, {"NULL", strings.Repeat("long ", 9), "b"}} {
		if err := grid.Add(row...); err != nil {
			t.Fatal(err)
		}
	}
	const want = `   n  text                   end
   1  日本\x1b\n             a
NULL  long long long long …  b
`
	if err := grid.Flush(); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, &out)
	}
}

func TestGridStreams(t *testing.T) {
	var out strings.Builder
	grid := render.NewGrid(&out, "n")
	for range 1000 {
		if err := grid.Add("1"); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Count(out.String(), "\n"); got != 1001 {
		t.Errorf("%d lines were printed before the end, want 1001", got)
	}
}
