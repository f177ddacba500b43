//go:build sql

package sql_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

var users = flag.Int("users", 1_000_000, "the rows in each table of BenchmarkRunAgainstRecomputation")

// BenchmarkRunAgainstRecomputation times one run of the city example after 1,000 changes at scattered
// keys, in a warm replica and in a new one, against filling both derived tables from scratch.
func BenchmarkRunAgainstRecomputation(b *testing.B) {
	store, err := folder.Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	start := func() *rig {
		a := apptest.With(b, app.Options{Store: store}, "LAKE_MEMORY=3GiB", "LAKE_TIME_BUDGET=10m")
		return &rig{TB: b, app: a, engine: sql.New(a)}
	}
	r := start()
	r.exec(r.example("city_population"))
	r.execf(`
		INSERT INTO user_city_tbl SELECT range, 'city ' || hash(range) %% 1000 FROM range(%[1]d);
		INSERT INTO user_name_tbl SELECT range, md5(range::VARCHAR)[:16] FROM range(%[1]d);
		RUN STREAMS`, *users)
	for _, table := range []string{"user_city_tbl", "user_name_tbl", "user_name_city_tbl", "city_population_tbl"} {
		if _, err := r.table(table).Compact(b.Context(), lakefmt.RunOptions{Force: true}); err != nil {
			b.Fatal(err)
		}
	}
	var warm, cold, recompute, query time.Duration
	timed := func(total *time.Duration, work func()) {
		began := time.Now()
		work()
		*total += time.Since(began)
	}
	const join = "SELECT user_id, name, city FROM user_city_tbl JOIN user_name_tbl USING (user_id)"
	round := 0
	for b.Loop() {
		round++
		r.scatter(2 * round)
		timed(&cold, func() { start().catchUp() })
		r.scatter(2*round + 1)
		timed(&warm, func() { r.catchUp() })

		r.execf(`CREATE TABLE joined%[1]d (user_id BIGINT PRIMARY KEY, name VARCHAR, city VARCHAR);
			CREATE TABLE summed%[1]d (city VARCHAR PRIMARY KEY, population BIGINT)`, round)
		timed(&recompute, func() {
			r.execf("INSERT INTO joined%[1]d %s; INSERT INTO summed%[1]d SELECT city, count(*) FROM joined%[1]d GROUP BY city", round, join)
		})
		timed(&query, func() { r.exec("SELECT city, count(*), max(name) FROM (" + join + ") GROUP BY city") })
		r.expect("FROM city_population_tbl ORDER BY city", r.exec(fmt.Sprintf("FROM summed%d ORDER BY city", round)))
		r.expect(fmt.Sprintf("FROM joined%d EXCEPT FROM user_name_city_tbl", round), "")
	}
	for unit, total := range map[string]time.Duration{"warm-ms": warm, "cold-ms": cold, "recompute-ms": recompute, "query-only-ms": query} {
		b.ReportMetric(float64(total.Milliseconds())/float64(round), unit)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(recompute)/float64(warm), "x-warm")
	b.ReportMetric(float64(recompute)/float64(cold), "x-cold")
	if *users >= 1_000_000 && warm > recompute/10 {
		b.Error("a run takes more than a tenth of a recomputation")
	}
}

// scatter moves 500 users and renames 500 others.
func (r *rig) scatter(salt int) {
	const some = "SELECT DISTINCT (hash(range, %d, '%s') %% %d)::BIGINT AS id FROM range(600) ORDER BY hash(id) LIMIT 500"
	r.execf(`INSERT OR REPLACE INTO user_city_tbl SELECT id, 'town ' || hash(id, %[1]d) %% 1000 FROM (%[2]s);
		INSERT OR REPLACE INTO user_name_tbl SELECT id, md5(id || '.%[1]d')[:16] FROM (%[3]s)`,
		salt, fmt.Sprintf(some, salt, "city", *users), fmt.Sprintf(some, salt, "name", *users))
}
