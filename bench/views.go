package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

const viewRows, viewChanges, viewRounds = 1_000_000, 1000, 5

// viewKinds has a view of each kind that is kept incrementally. A buyer has 10 orders on average, whatever the tables' size.
var viewKinds = []struct{ name, query string }{
	{"filter", "SELECT id, buyer, total * 2 AS doubled FROM orders WHERE total > 100"},
	{"union", "SELECT id, total FROM orders UNION ALL SELECT id, balance FROM customers"},
	{"join", "SELECT o.id, o.total, c.city FROM orders o JOIN customers c ON c.id = o.buyer"},
	{"outer-join", "SELECT o.id, o.total, c.city FROM orders o FULL JOIN customers c ON c.id = o.buyer"},
	{"sums", "SELECT buyer, count(*) AS n, sum(total) AS total, avg(shop) AS mean FROM orders GROUP BY buyer HAVING count(*) > 1"},
	{"join-sums", "SELECT c.city, count(*) AS n, sum(o.total) AS total FROM orders o JOIN customers c ON c.id = o.buyer GROUP BY c.city"},
	{"min-max", "SELECT shop, min(total) AS least, max(total) AS most FROM orders GROUP BY shop"},
	{"count-distinct", "SELECT shop, count(DISTINCT buyer) AS buyers FROM orders GROUP BY shop"},
	{"distinct", "SELECT DISTINCT buyer, shop % 2 AS odd FROM orders"},
	{"window", "SELECT id, sum(total) OVER (PARTITION BY buyer ORDER BY id) AS so_far FROM orders"},
	{"top", "SELECT buyer, id, total FROM orders QUALIFY row_number() OVER (PARTITION BY buyer ORDER BY total DESC, id) <= 3"},
	{"hop", "SELECT window_start, sum(total) AS total FROM hop(orders, placed_at, INTERVAL 30 MINUTE, INTERVAL 1 HOUR) GROUP BY ALL"},
	{"session", "SELECT buyer, window_start, count(*) AS n FROM session(orders, placed_at, INTERVAL 30 DAY, by := buyer) GROUP BY ALL"},
}

func viewNames() (names []string) {
	for _, kind := range viewKinds {
		names = append(names, kind.name)
	}
	return names
}

// viewTimes is how long a view took to fill, and then to follow some changes.
type viewTimes struct{ fill, follow time.Duration }

// views times each kind of view on two tables, and again on tables ten times as large.
func (b *bench) views() (figures []figure, _ error) {
	binary, err := testbed.Build(b.dir, "sql")
	if err != nil {
		return nil, err
	}
	rows := b.scaled(viewRows)
	small, err := b.timeViews(binary, rows)
	if err != nil {
		return nil, err
	}
	large, err := b.timeViews(binary, 10*rows)
	if err != nil {
		return nil, err
	}
	for _, name := range b.kinds {
		s, l := small[name], large[name]
		figures = append(figures,
			figure{Name: fmt.Sprintf("%s: fill from %s rows", name, number(rows)), Value: s.fill.Seconds(), Unit: seconds},
			figure{Name: fmt.Sprintf("%s: follow %s changes", name, number(viewChanges)), Value: s.follow.Seconds(), Unit: seconds},
			figure{Name: name + ": times faster than the fill", Value: float64(s.fill) / float64(s.follow), Goal: &goal{AtLeast: 10}},
			figure{Name: fmt.Sprintf("%s: times as long at %s rows", name, number(10*rows)), Value: float64(l.follow) / float64(s.follow), Goal: &goal{AtMost: 2}})
	}
	return figures, nil
}

// shop is a lake with that many orders and customers.
type shop struct {
	*replica
	rows, round int
}

func (b *bench) timeViews(binary string, rows int) (map[string]viewTimes, error) {
	folder := filepath.Join(b.dir, "shop")
	defer os.RemoveAll(folder)
	// After each drop the compactor waits for a lease.
	env := []string{"LAKE_URL=" + folder, "LAKE_TIME_BUDGET=10m", "LAKE_LEASE=5s"}
	s := &shop{replica: &replica{binary: binary, env: env}, rows: rows}
	defer s.stop()
	if err := s.start(); err != nil {
		return nil, err
	}
	err := s.sql(`CREATE TABLE orders (id BIGINT PRIMARY KEY, buyer BIGINT, shop INTEGER, total DECIMAL(12,2), placed_at TIMESTAMP);
		CREATE TABLE customers (id BIGINT PRIMARY KEY, city VARCHAR, balance DECIMAL(12,2))`)
	const atOnce = 250_000
	for from := 0; err == nil && from < rows; from += atOnce {
		ids := fmt.Sprintf("range(%d, %d) ids(id)", from, min(from+atOnce, rows))
		err = s.sql(s.putOrders(ids) + ";" + s.putCustomers(ids))
	}
	times := map[string]viewTimes{}
	for _, kind := range viewKinds {
		if err == nil && slices.Contains(b.kinds, kind.name) {
			times[kind.name], err = s.timeView(`"`+kind.name+`"`, kind.query)
			log.Printf("%s at %s rows: %+v", kind.name, number(rows), times[kind.name])
		}
	}
	return times, err
}

func (s *shop) sql(script string) error {
	return s.Call(&struct{}{}, http.MethodPost, "cdc-sql", []byte(script))
}

// The values follow from a row's id and the round, so that each round changes all of them.
func (s *shop) putOrders(ids string) string {
	return fmt.Sprintf(`INSERT OR REPLACE INTO orders SELECT id, 10 * (hash(id, %d, 'buyer') %% %d), hash(id, %[1]d, 'shop') %% 1000,
		hash(id, %[1]d, 'total') %% 100000 / 100, TIMESTAMP '2026-01-01' + INTERVAL (hash(id, %[1]d, 'time') %% 31536000) SECOND FROM %[3]s`, s.round, max(s.rows/10, 1), ids)
}

func (s *shop) putCustomers(ids string) string {
	return fmt.Sprintf("INSERT OR REPLACE INTO customers SELECT id, 'city ' || hash(id, %d) %% 1000, hash(id, %[1]d, 'balance') %% 1000 FROM %s", s.round, ids)
}

// change replaces rows at scattered keys. A view that reads both tables gets half of its changes in each.
func (s *shop) change(both bool) error {
	s.round++
	ids := func(count int) string {
		return fmt.Sprintf("(SELECT DISTINCT (hash(range, %d) %% %d)::BIGINT AS id FROM range(%d) ORDER BY hash(id) LIMIT %d)", s.round, s.rows, 2*count, count)
	}
	if both {
		return s.sql(s.putOrders(ids(viewChanges/2)) + ";" + s.putCustomers(ids(viewChanges/2)))
	}
	return s.sql(s.putOrders(ids(viewChanges)))
}

func (s *shop) timeView(name, query string) (t viewTimes, err error) {
	if err := s.tend(); err != nil {
		return t, err
	}
	t.fill, err = timed(func() error { return cmp.Or(s.sql("CREATE MATERIALIZED VIEW "+name+" AS "+query), s.runViews()) })
	if err == nil {
		err = s.tend()
	}
	rounds := make([]time.Duration, viewRounds)
	for i := 0; err == nil && i < len(rounds); i++ {
		if err = s.change(strings.Contains(query, "customers")); err == nil {
			rounds[i], err = timed(s.runViews)
		}
	}
	t.follow = median(rounds)
	if err == nil {
		err = s.checkView(name, query)
	}
	return t, errors.Join(err, s.sql("DROP MATERIALIZED VIEW IF EXISTS "+name))
}

// tend publishes and compacts all tables, so that none of that is left to slow the next measurement.
func (s *shop) tend() error {
	return s.Call(new(any), http.MethodPost, "compactor?force=true", nil)
}
