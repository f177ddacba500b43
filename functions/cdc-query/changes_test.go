package cdcquery_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestBounds(t *testing.T) {
	r := newRig(t)
	r.advance(-3 * time.Hour)
	first := r.commit("1=a", "2=b")
	r.advance(2 * time.Hour)
	second := r.commit("1=c")
	r.advance(time.Hour)
	third := r.commit("-2")
	between := must(lakefmt.ParseInstant(first)).Time().Add(time.Minute).In(time.FixedZone("", 3600)).Format(time.RFC3339)
	const beginning = "00000000000000000"
	for query, want := range map[string][3]string{
		"":                                   {"i1:>a i2:>b u1:a>c d2:b>", beginning, third},
		"from=" + first + "&to=" + second:    {"u1:a>c", first, second},
		"from=" + url.QueryEscape(between):   {"u1:a>c d2:b>", first, third},
		"to=" + between:                      {"i1:>a i2:>b", beginning, first},
		"from=2h":                            {"u1:a>c d2:b>", first, third},
		"from=2000-01-01&to=9999-01-01":      {"i1:>a i2:>b u1:a>c d2:b>", beginning, third},
		"from=" + second + "&to=" + second:   {"", second, second},
		"from=latest":                        {"", third, third},
		"from=9999-01-01":                    {"", third, third},
		"to=earliest":                        {"", beginning, beginning},
		"from=snapshot":                      {"i1:>c", beginning, third},
		"from=snapshot&key=2&to=" + second:   {"i2:>b", beginning, second},
		"last=1":                             {"d2:b>", second, third},
		"last=3":                             {"i2:>b u1:a>c d2:b>", beginning, third},
		"last=9&to=" + first:                 {"i1:>a i2:>b", beginning, first},
		"key=01":                             {"i1:>a u1:a>c", beginning, third},
		"key=" + url.QueryEscape(`{"id":2}`): {"i2:>b d2:b>", beginning, third},
		"key=9":                              {"", beginning, third},
	} {
		p := r.tells(query, want[0])
		r.equal("the range of "+query, []string{p.From, p.To}, want[1:])
	}
}

func TestCursors(t *testing.T) {
	r := newRig(t)
	r.commit("1=a", "2=a", "3=a")
	end := r.commit("1=b")
	first := r.page("?table=t&from=earliest&limit=2")
	r.equal("the first page", []any{story(first.Changes), first.More, first.To}, []any{"i1:>a i2:>a", true, ""})

	newer := r.commit("4=a")
	r.tend()
	second := r.replica().tells("from=earliest&limit=2&cursor="+first.Cursor, "i3:>a u1:a>b")
	r.equal("the range's end", second.To, end)
	r.commit("5=a")
	r.tells("cursor="+second.Cursor, "i4:>a i5:>a")
	r.tells("cursor="+second.Cursor+"&to="+newer, "i4:>a")
	r.equal("with no table", story(r.page("?cursor="+second.Cursor).Changes), "i4:>a i5:>a")

	keyed, future := r.tells("key=1&net=true", "i1:>b"), r.tells("from=9999-01-01", "")
	r.commit("1=c", "2=c", "1=d")
	r.tells("cursor="+keyed.Cursor, "u1:b>d")
	r.tells("cursor="+future.Cursor, "")
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	r.commit("1=a", "2=a")
	cursor, rowsCursor := r.page("?table=t&limit=1").Cursor, r.page("/rows?table=t&limit=1").Cursor
	for path, words := range map[string]string{
		"":                                       "table",
		"?table=../x":                            "../x",
		"?table=t&form=2h":                       `"form" (did you mean "from"?)`,
		"?table=t&from=1h&from=2h":               "from",
		"?table=t&from=":                         "from is empty",
		"?table=t&from=yesterday":                "from is",
		"?table=t&from=20261325101500123":        "from is",
		"?table=t&from=2026-12-01T10:00:00":      "from is",
		"?table=t&to=snapshot":                   "to is",
		"?table=t&from=1h&to=2h":                 "is after to",
		"?table=t&limit=0":                       "limit",
		"?table=t&last=1&from=1h":                "last",
		"?table=t&last=100001":                   "last",
		"?table=t&net=maybe":                     "net",
		"?table=t&wait=-1s":                      "wait",
		"?table=t&format=xml":                    "format",
		"?table=t&schemas=true":                  "schemas",
		"?table=t&key=x":                         "key",
		"?table=t&cursor=abc":                    "cursor is damaged",
		"?cursor=" + cursor[:len(cursor)-4]:      "cursor is damaged",
		"?cursor=" + rowsCursor:                  "cursor goes on with rows",
		"?table=other&cursor=" + cursor:          "cursor belongs to table",
		"?net=true&cursor=" + cursor:             "net differs",
		"?key=1&cursor=" + cursor:                "key differs",
		"?from=2h&cursor=" + cursor:              "from differs",
		"?to=2h&cursor=" + cursor:                "to differs",
		"/rows?as_of=2h&cursor=" + rowsCursor:    "as_of differs",
		"/rows?columns=v&cursor=" + rowsCursor:   "columns differs",
		"/rows?table=t&as_of=soon":               "as_of is",
		"/rows?table=t&view=fast":                "view is",
		"/rows?table=t&columns=id,x":             `no column "x"`,
		"/rows?table=t&partition=x=1":            "partition",
		"/rows?table=t&format=xml":               "format",
		"/timeline?table=t&cursor=" + rowsCursor: "cursor",
		"/tables?table=t":                        "table",
		"/schema":                                "table",
	} {
		r.refuses(path, http.StatusBadRequest, words)
	}
	for _, route := range []string{"", "/rows", "/timeline", "/schema", "/status", "/dead-letters"} {
		r.refuses(route+"?table=tt", http.StatusNotFound, `did you mean "t"`)
	}
	r.refuses("/row", http.StatusNotFound, "/rows")
	r.equal("a POST", r.do(http.MethodPost, "/function/cdc-query?table=t", "").status, http.StatusMethodNotAllowed)
}

// all follows a query's pages to the end of its range, each on a cold replica now and then.
func (r *rig) all(route, query string, random *rand.Rand) (whole page) {
	r.Helper()
	for whole.More = true; whole.More; query = "cursor=" + whole.Cursor {
		if random.IntN(8) == 0 {
			r = r.replica()
		}
		limit := 1 + random.IntN(6)
		p := r.page(fmt.Sprintf("%s?table=t&limit=%d&%s", route, limit, query))
		if n := len(p.Changes) + len(p.Rows); n > limit || p.More && n < limit || whole.Cursor != "" && n == 0 {
			r.Errorf("%d items with limit %d and more=%t", n, limit, p.More)
		}
		p.Changes, p.Rows = append(whole.Changes, p.Changes...), append(whole.Rows, p.Rows...)
		whole = p
	}
	return whole
}

// apply plays changes on rows, each of which must be the change's before image.
func (r *rig) apply(rows map[string]any, changes []change) map[string]any {
	r.Helper()
	rows = maps.Clone(rows)
	for _, c := range changes {
		id := fmt.Sprint(c.Key["id"])
		r.equal("the before image of "+id, c.Before["v"], rows[id])
		rows[id] = c.After["v"]
		if c.Op == "d" {
			delete(rows, id)
		}
	}
	return rows
}

func TestRowsPlusChangesEqualRows(t *testing.T) {
	inEveryMode(t, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		instants, states := []string{"00000000000000000"}, []map[string]any{{}}
		for commit := range 12 {
			state, rows := maps.Clone(states[commit]), []string{fmt.Sprintf("99=%d", commit)}
			state["99"] = fmt.Sprint(commit)
			for range 6 {
				id, v := fmt.Sprint(random.IntN(10)), fmt.Sprint(random.IntN(3))
				state[id] = v
				if random.IntN(4) == 0 {
					rows = append(rows, "-"+id)
					delete(state, id)
				} else {
					rows = append(rows, id+"="+v)
				}
			}
			instants, states = append(instants, r.commit(rows...)), append(states, state)
			if commit%5 == 4 {
				r.tend()
			}
		}
		for range 12 {
			ends := []int{random.IntN(len(instants)), random.IntN(len(instants))}
			a, b := slices.Min(ends), slices.Max(ends)
			for query, start := range map[string]int{"from=" + instants[a]: a, "net=true&from=" + instants[a]: a, "from=snapshot": 0} {
				query += "&to=" + instants[b]
				r.equal(query, r.apply(states[start], r.all("", query, random).Changes), states[b])
			}
			rows := map[string]any{}
			for _, row := range r.all("/rows", "as_of="+instants[b], random).Rows {
				rows[fmt.Sprint(row["id"])] = row["v"]
			}
			r.equal("rows as of "+instants[b], rows, states[b])
		}
	})
}

func TestEveryOperationPagesAlike(t *testing.T) {
	inEveryMode(t, func(r *rig) {
		r.variables = append(r.variables, strings.Replace(r.variables[1], "key:", "partition: [v], key:", 1))
		r = r.replica()
		for _, write := range [][2]string{
			{"bulk_insert", rowsBody("1=a", "2=a", "3=b", "4=c")},
			{"insert", rowsBody("5=b")},
			{"insert_overwrite", rowsBody("2=a", "6=a")},
			{"delete_partition&partition=v=b", ""},
			{"delete", rowsBody("4=c")},
			{"insert_overwrite_table", rowsBody("1=d", "6=e")},
		} {
			r.post("cdc-ingestor?table=t&input=rows&op="+write[0], write[1])
		}
		whole, random := r.page("?table=t").Changes, rand.New(rand.NewPCG(1, 2))
		for range 2 {
			r.equal("the rows", r.apply(map[string]any{}, whole), "map[1:d 6:e]")
			r.equal("in pages", r.all("", "from=earliest", random).Changes, whole)
			for n := 1; n <= len(whole); n++ {
				r.tells(fmt.Sprint("last=", n), story(whole[len(whole)-n:]))
			}
			for id := range 7 {
				others := func(c change) bool { return fmt.Sprint(c.Key["id"]) != fmt.Sprint(id) }
				r.tells(fmt.Sprint("key=", id), story(slices.DeleteFunc(slices.Clone(whole), others)))
			}
			r.advance(2 * time.Hour)
			r.tend()
		}
	})
}

func TestASnapshotKeepsToItsCommitAndLeadsOn(t *testing.T) {
	r := newRig(t)
	r.commit("1=a", "2=a")
	taken := r.commit("3=a")
	version := r.page("?table=t&last=1").Changes[0].Version
	first := r.page("?table=t&from=snapshot&limit=1")
	r.commit("2=b", "-3")
	r.tend()
	rest := r.tells("cursor="+first.Cursor, "i2:>a i3:>a")
	for i, c := range append(first.Changes, rest.Changes...) {
		r.equal("its place", []any{c.Instant, c.Version, c.Seq}, []any{taken, version, i})
	}
	r.tells("cursor="+rest.Cursor, "u2:a>b d3:a>")
}

func TestKeysOfEveryType(t *testing.T) {
	r := newRig(t, `LAKE_TABLES={tables: {t: {key: [s, n, d, at], columns: {n: "decimal(6,2)", d: date, at: timestamptz}}}}`)
	r.commit(`{"s":"a,n:b","n":1.5,"d":"2026-12-01","at":"2026-12-01T10:00:00Z","v":"x"}`, `{"s":"a","n":2,"d":"2026-12-01","at":"2026-12-01T10:00:00Z"}`)
	shown := r.ok(r.get("?table=t&limit=1"))
	_, shown, _ = strings.Cut(shown, `"key":`)
	shown, _, _ = strings.Cut(shown, `,"before"`)
	for _, key := range []string{shown, `{"at":"2026-12-01T11:00:00+01:00","d":"2026-12-01","n":1.5,"s":"a,n:b"}`} {
		r.tells("key="+url.QueryEscape(key), "i<nil>:>x")
		r.equal("rows of "+key, len(r.page("/rows?table=t&key="+url.QueryEscape(key)).Rows), 1)
	}
	r.refuses("?table=t&key=a", http.StatusBadRequest, `{"s":…,"n":…,"d":…,"at":…}`)
	r.refuses("?table=t&key="+url.QueryEscape(strings.Replace(shown, "1.50", "1.505", 1)), http.StatusBadRequest, "decimal(6,2)")
}
