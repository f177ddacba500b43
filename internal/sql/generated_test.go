//go:build sql

package sql_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

var firstSeed = flag.Uint64("seed", 0, "the first seed of the generated views")

// Every generated relation has the same columns, so that any shape can read any other.
const generatedColumns = "a INTEGER, b BIGINT, s VARCHAR, d DECIMAL(18,2), f DOUBLE, t TIMESTAMP"

// shapes are queries over the relations $x and $y. One of each list in braces is chosen. Sums of f are exact, since it counts quarters.
var incrementalShapes = []string{
	"SELECT {a|a % 2|coalesce(a, 0)} AS a, b + 1 AS b, upper(s) AS s, d, f, t FROM $x WHERE {a > 0|s IS NULL OR b < 4|d <> 1|true}",
	"SELECT * REPLACE (unnest([a, a, b::INT]) AS a) FROM $x",
	"SELECT u.i AS a, x.* EXCLUDE (a) FROM $x x, unnest([x.a, 2]) u(i)",
	"FROM $x UNION {ALL|ALL|} FROM $y",
	"SELECT {x.a|y.a} AS a, y.b, {x.s|y.s} AS s, x.d, y.f, x.t FROM $x x {|LEFT|RIGHT|FULL} JOIN $y y ON " +
		"{x.a = y.a|x.a = y.b|x.b % 3 = y.a AND x.s = y.s|x.s IS NOT DISTINCT FROM y.s AND y.d = x.d|x.f = y.d} {||AND x.b < y.b|AND x.d > 0|AND y.f > 0} {||WHERE y.s IS NULL}",
	"SELECT a, b, x.s, y.d, x.f, y.t FROM $x x {|LEFT|RIGHT|FULL} JOIN $y y USING (a, b)",
	"SELECT x.a, y.b, z.s, x.d, y.f, z.t FROM $x x, $y y, keyed z WHERE x.a = y.b AND z.id = y.a {|AND x.t <= z.t}",
	"SELECT x.* FROM $x x {SEMI|ANTI} JOIN $y y ON x.b = y.b {|AND x.a <> y.a}",
	"SELECT a, {count(*)|count(s)|sum(b)|count(*) FILTER (d > 0)}::BIGINT AS b, s, sum(d)::DECIMAL(18,2) AS d, {sum(f)|floor(4 * avg(b))|floor(avg(d))|floor(avg(f))} AS f, " +
		"TIMESTAMP '2026-01-01' AS t FROM $x GROUP BY {a, s|1, 3|ALL} {|HAVING count(*) > 1|HAVING sum(a) IS NOT NULL}",
	"SELECT min(a) AS a, b % 2 AS b, max(s) AS s, {min|max}(d) AS d, {max|min|sum}(f) AS f, min(t) AS t FROM $x GROUP BY 2 {|HAVING a > 0}",
	"SELECT count(DISTINCT b)::INT AS a, {count(*)|count(DISTINCT d) FILTER (a > 0)} AS b, s, {sum(DISTINCT d)|max(d)}::DECIMAL(18,2) AS d, min(f) AS f, max(t) AS t FROM $x GROUP BY s",
	"SELECT max(a) AS a, {count(*)|count(DISTINCT s)} AS b, min(s) AS s, sum(d)::DECIMAL(18,2) AS d, sum(f) AS f, min(t) AS t FROM $x",
	"SELECT a, quantile_disc(b, 0.5) AS b, string_agg(s, '' ORDER BY s)[:3] AS s, max(d) AS d, sum(f) AS f, min(t) AS t FROM $x GROUP BY a",
	"SELECT DISTINCT a % 2 AS a, b % 3 AS b, s, 1::DECIMAL(18,2) AS d, sign(f)::DOUBLE AS f, date_trunc('hour', t) AS t FROM $x",
	"SELECT a, {rank()|row_number()|count(*)|lag(b)} OVER (PARTITION BY a ORDER BY b, s, d, f, t) AS b, s, d, " +
		"{sum|max}(f) OVER (PARTITION BY {a|s|a, s}) AS f, t FROM $x",
	"FROM $x QUALIFY row_number() OVER (PARTITION BY {s|a, b % 2} ORDER BY d DESC, a, b, s, f, t) <= {1|2}",
	"SELECT a, count(*) AS b, min(s) AS s, sum(d)::DECIMAL(18,2) AS d, epoch(window_end - window_start) AS f, window_start AS t FROM " +
		"{tumble($x, t, INTERVAL 1 HOUR)|hop($x, t, INTERVAL 30 MINUTE, INTERVAL 1 HOUR)|session($x, t, INTERVAL 40 MINUTE, by := a)} GROUP BY a, window_start, window_end",
	"WITH w AS (FROM $x WHERE b > 0) SELECT l.a, r.b, l.s, r.d, l.f, r.t FROM w l JOIN w r ON l.b = r.a",
}

var recomputedShapes = []string{
	"FROM $x ORDER BY ALL LIMIT 5",
	"FROM $x WHERE a IN (SELECT b FROM $y)",
	"FROM $x {EXCEPT|EXCEPT ALL|INTERSECT} FROM $y WHERE a > 0",
	"SELECT a, rank() OVER (ORDER BY b) AS b, s, d, f, t FROM $x",
}

type generator struct {
	*rand.Rand
	relations []string
}

func (g *generator) pick(list []string) string { return list[g.IntN(len(list))] }

// query fills in a shape with relations that are that many more shapes deep.
func (g *generator) query(shape string, depth int) string {
	for strings.Contains(shape, "{") {
		before, rest, _ := strings.Cut(shape, "{")
		choices, after, _ := strings.Cut(rest, "}")
		shape = before + g.pick(strings.Split(choices, "|")) + after
	}
	for _, name := range []string{"$x", "$y"} {
		relation := g.pick(g.relations)
		if depth > 0 && g.IntN(2) == 0 {
			relation = "(" + g.query(g.pick(incrementalShapes), depth-1) + ")"
		}
		shape = strings.ReplaceAll(shape, name, relation)
	}
	return shape
}

// rows returns a query for some of the keys below 16, each with values that are often null and often alike.
func (g *generator) rows(share int) string {
	value := func(n int) string {
		return fmt.Sprintf("nullif((hash(range, %d) %% %d)::INT, %d)", g.Int32(), n+1, n)
	}
	return fmt.Sprintf("SELECT range AS id, %s AS a, %s AS b, chr(97 + %s) AS s, (%s - 2) / 2 AS d, (%s - 3) / 4 AS f, "+
		"TIMESTAMP '2026-01-01' + INTERVAL (25 * %s) MINUTE AS t FROM range(16) WHERE hash(range, %d) %% 100 < %d",
		value(3), value(5), value(2), value(6), value(8), value(9), g.Int32(), share)
}

func (g *generator) changes() (script string) {
	for _, table := range []string{"keyed", "other"} {
		script += fmt.Sprintf("DELETE FROM %s WHERE hash(id, %d) %% 100 < %s; INSERT OR REPLACE INTO %[1]s %[4]s;",
			table, g.Int32(), g.pick([]string{"0", "10", "10", "30", "100"}), g.rows(10+g.IntN(50)))
	}
	return script + fmt.Sprintf(`UPDATE keyed SET d = d + 1 WHERE id %% 5 = %d; DELETE FROM keyless WHERE hash(a, s, %d) %% 3 = 0;
		INSERT INTO keyless SELECT once.* EXCLUDE (id) FROM (%s) once, range(2)`, g.IntN(5), g.Int32(), g.rows(20))
}

// sorted returns the rows of a query in an order that does not depend on DuckDB's.
func (r *rig) sorted(query string) string {
	r.Helper()
	return strings.Join(slices.Sorted(strings.SplitSeq(strings.ReplaceAll(r.exec(query), ":-0,", ":0,"), "\n")), "\n")
}

// Each seed takes a third of the shapes as the outermost.
func TestGeneratedViewsEqualTheirQueriesThoughRunsRaceAndDie(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r, g := newRig(t), &generator{Rand: rand.New(rand.NewPCG(seed, 1)), relations: []string{"(SELECT * EXCLUDE (id) FROM keyed)", "plain", "keyless"}}
			r.execf(`CREATE TABLE keyed (id INT PRIMARY KEY, %s); CREATE TABLE other (id INT PRIMARY KEY, %[1]s);
				CREATE VIEW plain AS SELECT * EXCLUDE (id) FROM other; CREATE TABLE keyless AS FROM plain; %[2]s`, generatedColumns, g.changes())
			queries := r.createGenerated(g, seed)
			answers := func() (all []string) {
				for _, query := range queries {
					all = append(all, r.sorted(query))
				}
				return all
			}
			var killed atomic.Int64
			for round := range 2 * min(int(*seeds), 2) {
				before, script := answers(), g.changes()
				if round%2 == 0 {
					r.raceViews(g.Rand, &killed, func() { r.exec(script) })
				} else {
					// With no change during the runs, only two states are right for a view that reads no other.
					r.exec(script)
					r.raceViews(g.Rand, &killed, func() {})
					for i, after := range answers() {
						if got := r.sorted(fmt.Sprint("FROM v", i)); got != before[i] && got != after && !strings.Contains(queries[i], `"v`) {
							t.Fatalf("round %d: v%d is in no state that its inputs had: %s\n%s", round, i, queries[i], got)
						}
					}
				}
				r.catchUp()
				for i, want := range answers() {
					if got := r.sorted(fmt.Sprint("FROM v", i)); got != want {
						t.Fatalf("round %d: v%d AS %s\n got\n%s\nwant\n%s", round, i, queries[i], got, want)
					}
				}
				r.tend(round)
			}
			if killed.Load() == 0 {
				t.Error("no run was killed")
			}
		})
	}
}

func (r *rig) createGenerated(g *generator, seed uint64) (queries []string) {
	for i, shape := range slices.Concat(incrementalShapes, recomputedShapes) {
		if uint64(i)%3 != seed%3 {
			continue
		}
		name, query, upkeep := fmt.Sprint("v", len(queries)), g.query(shape, 1), "incremental"
		if i >= len(incrementalShapes) {
			upkeep = "recomputed"
		}
		if got, err := r.try("CREATE MATERIALIZED VIEW " + name + " AS " + query); got != `{"result":"created materialized view `+name+`"}` {
			r.Fatalf("%s: %s %v", query, got, err)
		}
		if got := r.exec("EXPLAIN MATERIALIZED VIEW " + name); !strings.Contains(got, `"upkeep":"`+upkeep) {
			r.Errorf("%s: %s", query, got)
		}
		queries = append(queries, query)
		if len(queries)%3 == 0 {
			g.relations = append(g.relations, `"`+name+`"`)
		}
	}
	// One is filled again by the runs that race.
	c, err := catalog.Load(r.Context(), r.store)
	if err == nil {
		err = matview.Refresh(r.Context(), r.app.Lake, &c.Materialized[g.IntN(len(queries))])
	}
	if err != nil {
		r.Fatal(err)
	}
	return queries
}

// tend lets time pass, and at times compacts every table.
func (r *rig) tend(round int) {
	r.clock.advance(3 * time.Hour)
	tables, err := r.app.Lake.Tables(r.Context())
	// To finish a drop, the compactor would wait for the clock.
	tables = slices.DeleteFunc(tables, func(name string) bool { return slices.Contains(r.app.Lake.Leaving(), name) })
	for i := 0; err == nil && round == 0 && i < len(tables); i++ {
		_, err = r.table(tables[i]).Compact(r.Context(), lakefmt.RunOptions{Force: true})
	}
	if err != nil {
		r.Fatal(err)
	}
}

// raceViews calls meanwhile while two replicas run the views in small steps, and die at some write, before or after it lands.
func (r *rig) raceViews(random *rand.Rand, killed *atomic.Int64, meanwhile func()) {
	var runs sync.WaitGroup
	defer runs.Wait()
	for i := range 2 {
		ctx, kill := context.WithCancel(r.Context())
		writes, lands := new(atomic.Int64), random.IntN(2) == 0
		writes.Store(random.Int64N(int64(10+80*i)) + 1)
		mortal := r.replica(hook(r.store, func(method, _ string, call func() error) error {
			if ctx.Err() == nil && (method != "Create" || writes.Add(-1) != 0) {
				return call()
			}
			if ctx.Err() == nil && lands {
				_ = call()
			}
			kill()
			return context.Canceled
		}))
		mortal.engine.Step.Changes = 2 + random.Int64N(12)
		runs.Go(func() {
			defer kill()
			run, err := mortal.engine.RunStreams(ctx, nil)
			if ctx.Err() != nil {
				killed.Add(1)
			} else if err != nil || run.Failed() > 0 {
				r.Errorf("a live run failed: %v %s", err, failures(run))
			}
		})
	}
	meanwhile()
}

func failures(run sql.Run) (text string) {
	for _, p := range run {
		text += fmt.Sprintln(p.Stream, p.Err)
	}
	return text
}
