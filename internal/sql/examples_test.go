//go:build sql

package sql_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 1, "how many seeds each example is raced with")

func TestAUserWhoMovesTakesOneFromACityAndAddsOneToAnother(t *testing.T) {
	r := newRig(t)
	r.exec(r.example("city_population") + `
		INSERT INTO user_name_tbl VALUES (1, 'Ada'), (2, 'Bo'), (3, 'Cy');
		INSERT INTO user_city_tbl VALUES (1, 'Oslo'), (2, 'Oslo'), (3, 'Rome'), (4, 'Nameless');
		RUN STREAMS`)
	r.clock.advance(time.Hour)
	r.exec("UPDATE user_city_tbl SET city = 'Rome' WHERE user_id = 2; RUN STREAMS")
	r.expect(`SELECT list(city || ' ' || population ORDER BY city, _change_type DESC) AS images
		FROM table_changes('city_population', '2026-03-01T12:30:00Z')`, `{"images":["Oslo 2","Oslo 1","Rome 1","Rome 2"]}`)
}

func TestABusyAccountShowsThoughItsBalanceIsUnchanged(t *testing.T) {
	r := newRig(t)
	script := r.example("busy_accounts")
	r.exec(script + "INSERT INTO accounts VALUES (1, 100), (2, 100), (3, 100)")
	r.exec(strings.Repeat("UPDATE accounts SET balance = balance + 5 WHERE account_id < 3; UPDATE accounts SET balance = balance - 5 WHERE account_id = 1;", 10))
	r.catchUp()
	_, question, _ := strings.Cut(script, "It reads one partition.")
	r.expect(strings.Replace(question, "current_date", "DATE '2026-03-02'", 1), `{"account_id":1,"updates":20}`)
}

func TestALateUpdateMovesRevenueBetweenHours(t *testing.T) {
	r := newRig(t)
	r.exec(r.example("revenue_per_hour") + `
		INSERT INTO orders VALUES (1, 10, '2026-01-01 09:15'), (2, 20, '2026-01-01 09:45'), (3, 40, '2026-01-01 10:00'); RUN STREAMS;
		UPDATE orders SET order_total = 25, updated_at = '2026-01-01 08:59' WHERE order_id = 2; DELETE FROM orders WHERE order_id = 3; RUN STREAMS`)
	r.expect("FROM revenue_per_hour ORDER BY hour", `{"hour":"2026-01-01T08:00:00.000000","orders":1,"revenue":"25.00"}
{"hour":"2026-01-01T09:00:00.000000","orders":1,"revenue":"10.00"}`)
}

// examples gives each one's inputs, as a row made of the random numbers k and v, and its recomputations.
var examples = []struct {
	name            string
	inputs, derived map[string]string
}{
	{
		"testdata/join_by_hand",
		map[string]string{"user_city_tbl": "k, nullif('city ' || v % 6, 'city 0')", "user_name_tbl": "k, 'name ' || v % 3"},
		map[string]string{
			"user_name_city_tbl":  "SELECT user_id, name, city FROM user_city_tbl JOIN user_name_tbl USING (user_id)",
			"city_population_tbl": "SELECT city, count(*) AS population FROM user_city_tbl JOIN user_name_tbl USING (user_id) WHERE city IS NOT NULL GROUP BY city",
		},
	},
	{
		"busy_accounts",
		map[string]string{"accounts": "k, v % 4 * 2.5"},
		map[string]string{"account_activity": `
			SELECT a.account_id, a._commit_timestamp::DATE AS day, count(*) AS updates, sum(a.balance - b.balance) AS net_change
			FROM table_changes('accounts', 'earliest') a JOIN table_changes('accounts', 'earliest') b USING (_commit_version, _change_seq)
			WHERE a._change_type = 'update_postimage' AND b._change_type = 'update_preimage' GROUP BY ALL`},
	},
}

func TestExamplesEqualARecomputationThoughRunsRaceAndDie(t *testing.T) {
	for _, example := range examples {
		for seed := range *seeds {
			t.Run(fmt.Sprint(example.name, "/seed=", seed), func(t *testing.T) {
				r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
				r.exec(r.example(example.name))
				var killed atomic.Int64
				for round := range 6 {
					r.raceRound(random, example.inputs, &killed)
					if round%3 < 2 {
						continue
					}
					r.catchUp()
					for table, recomputation := range example.derived {
						want := r.exec("FROM (" + recomputation + ") ORDER BY ALL")
						r.expect("FROM "+table+" ORDER BY ALL", want)
						if want == "" {
							t.Errorf("%s is empty", table)
						}
					}
				}
				if killed.Load() == 0 {
					t.Error("no run was killed")
				}
			})
		}
	}
}

// raceRound changes the inputs while three replicas run the streams in small steps and die.
func (r *rig) raceRound(random *rand.Rand, inputs map[string]string, killed *atomic.Int64) {
	var runs sync.WaitGroup
	defer runs.Wait()
	for range 3 {
		ctx, kill := context.WithCancel(r.Context())
		writes, lands := new(atomic.Int64), random.IntN(2) == 0
		writes.Store(random.Int64N(16) + 1)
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
		mortal.engine.Step.Changes = 2 + random.Int64N(20)
		runs.Go(func() {
			defer kill()
			for range 2 {
				if run, err := mortal.engine.RunStreams(ctx, nil); ctx.Err() != nil {
					killed.Add(1)
					return
				} else if err != nil || run.Failed() > 0 {
					r.Errorf("a live run failed: %v %+v", err, run)
				}
			}
		})
	}
	var script strings.Builder
	for range 3 {
		for _, table := range slices.Sorted(maps.Keys(inputs)) {
			fmt.Fprintf(&script, "INSERT OR REPLACE INTO %s SELECT %s FROM (SELECT range AS k, (hash(k, %d) %% 10000)::INT AS v FROM range(20)) WHERE v < 3000;",
				table, inputs[table], random.Int32())
			fmt.Fprintf(&script, "DELETE FROM %s AS t WHERE hash(t, %d) %% 8 = 0;", table, random.Int32())
		}
	}
	r.exec(script.String())
	r.clock.advance(7 * time.Hour)
}
