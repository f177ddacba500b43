//go:build sql

package sql_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/plan"
)

// expectLines compares the one text column of a query with some lines, in any order.
func (r *rig) expectLines(query string, want []string) {
	r.Helper()
	var got []string
	for line := range strings.Lines(r.exec("FROM (" + query + ") AS lines(line)")) {
		var row struct{ Line string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			r.Fatal(err)
		}
		got = append(got, row.Line)
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		r.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

// click has the zero time in place of a null or an infinity.
type click struct {
	who string
	at  time.Time
}

// span is the bounds of a window.
type span [2]time.Time

// hops tries every window from long before the clicks, one by one.
func hops(slide, size func(t time.Time, n int) time.Time) func(click, []click) []span {
	return func(c click, _ []click) (spans []span) {
		epoch := time.Unix(0, 0).UTC()
		for n := -3000; !slide(epoch, n).After(c.at); n++ {
			if start := slide(epoch, n); c.at.Before(size(start, 1)) {
				spans = append(spans, span{start, size(start, 1)})
			}
		}
		return spans
	}
}

func every(d time.Duration) func(time.Time, int) time.Time {
	return func(t time.Time, n int) time.Time { return t.Add(time.Duration(n) * d) }
}

func everyMonths(months int) func(time.Time, int) time.Time {
	return func(t time.Time, n int) time.Time { return t.AddDate(0, n*months, 0) }
}

// sessions grows a click's own window by each that touches it.
func sessions(gap time.Duration, byWho bool) func(click, []click) []span {
	return func(c click, all []click) []span {
		s := span{c.at, c.at.Add(gap)}
		for range all {
			for _, other := range all {
				end := other.at.Add(gap)
				if !other.at.IsZero() && (!byWho || other.who == c.who) && !other.at.After(s[1]) && !end.Before(s[0]) {
					s = span{slices.MinFunc([]time.Time{s[0], other.at}, time.Time.Compare), slices.MaxFunc([]time.Time{s[1], end}, time.Time.Compare)}
				}
			}
		}
		return []span{s}
	}
}

func TestWindowsEqualThoseFoundOneByOne(t *testing.T) {
	const day = 24 * time.Hour
	calls := map[string]func(click, []click) []span{
		"tumble(c, %s, INTERVAL 7 HOUR)":                   hops(every(7*time.Hour), every(7*time.Hour)),
		"tumble(c, %s, INTERVAL 1 WEEK)":                   hops(every(7*day), every(7*day)),
		"tumble(c, %s, INTERVAL 5 MONTH)":                  hops(everyMonths(5), everyMonths(5)),
		"hop(c, %s, INTERVAL 12 HOUR, INTERVAL 2 DAY)":     hops(every(12*time.Hour), every(2*day)),
		"hop(c, %s, INTERVAL 5 HOUR, INTERVAL '1 day 1s')": hops(every(5*time.Hour), every(day+time.Second)),
		"hop(c, %s, INTERVAL 2 MONTH, INTERVAL 5 MONTH)":   hops(everyMonths(2), everyMonths(5)),
		"session(c, %s, INTERVAL 1 DAY)":                   sessions(day, false),
		"session(c, %s, INTERVAL 2 DAY, by := who)":        sessions(2*day, true),
	}
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	clicks, values := []click{{}, {}, {}}, []string{"(0, NULL, NULL)", "(1, NULL, 'infinity')", "(2, NULL, '-infinity')"}
	for id := len(clicks); id < 120; id++ {
		// Many are at a bound or a gap apart, or miss that by a microsecond. Half are before 1970.
		at := time.Unix(0, 0).UTC().Add(time.Duration(random.IntN(160)-80)*12*time.Hour + time.Duration(random.IntN(5)-2)/2*time.Microsecond)
		clicks = append(clicks, click{[]string{"", "a", "b"}[random.IntN(3)], at})
		values = append(values, fmt.Sprintf("(%d, nullif('%s', ''), '%s')", id, clicks[id].who, at.Format(time.RFC3339Nano)))
	}
	r.execf("CREATE TABLE c AS SELECT id, who, t::TIMESTAMP AS t, t::TIMESTAMPTZ AS z, t::DATE AS d FROM (VALUES %s) v(id, who, t)", strings.Join(values, ", "))
	for _, column := range []string{"t", "z", "d"} {
		if column == "d" {
			for i := range clicks {
				clicks[i].at = clicks[i].at.Truncate(day)
			}
		}
		for call, windows := range calls {
			want := []string{"0", "1", "2"}
			for id := len(want); id < len(clicks); id++ {
				for _, s := range windows(clicks[id], clicks) {
					want = append(want, fmt.Sprint(id, s[0].UnixMicro(), s[1].UnixMicro()))
				}
			}
			r.expectLines("SELECT concat_ws(' ', id, epoch_us(window_start), epoch_us(window_end), nullif(isfinite(window_start), true)) FROM "+fmt.Sprintf(call, column), want)
		}
	}
}

func TestATreeWithItsWindowsExpandedIsPlainSQL(t *testing.T) {
	db, err := duck.Open(duck.Limits{Memory: 64 << 20, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	tree, err := db.Parse(t.Context(), `WITH c AS (SELECT make_timestamp(range * 10) AS t FROM range(3))
		SELECT count(*), max(epoch_us(s.window_end)) FROM session((SELECT window_end AS e FROM hop(c, t, '10 us', '20 us')), e, '10 us') s`)
	if err == nil {
		tree, err = plan.ExpandWindows(t.Context(), db, tree)
	}
	if err != nil {
		t.Fatal(err)
	}
	query, err := db.Print(t.Context(), tree)
	if err != nil {
		t.Fatal(err)
	}
	if rows, err := db.Values(t.Context(), query); err != nil || fmt.Sprint(rows) != "[[6 50]]" {
		t.Errorf("%s gave %v, %v", query, rows, err)
	}
}
