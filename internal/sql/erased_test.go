//go:build sql

package sql_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// finishErasures runs the views and the compactor's part until no table has an erasure left.
func (r *rig) finishErasures(check func()) {
	r.Helper()
	for range 12 {
		check()
		tables, err := r.app.Lake.Tables(r.Context())
		open := false
		for _, name := range tables {
			_, failure := r.table(name).Redact(r.Context(), lakefmt.RunOptions{})
			view, unseen := r.table(name).View(r.Context())
			if err := errors.Join(err, failure, unseen); err != nil {
				r.Fatal(name, err)
			}
			open = open || slices.ContainsFunc(view.Receipts(), func(r lakefmt.Receipt) bool { return r.Stage != lakefmt.Finished })
		}
		if !open {
			return
		}
		r.clock.advance(10 * time.Minute)
	}
	r.Fatal("an erasure is not finished")
}

// tablesWith lists those whose feed has a text.
func (r *rig) tablesWith(text string) (found []string) {
	r.Helper()
	tables, err := r.app.Lake.Tables(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	for _, name := range tables {
		if strings.Contains(r.exec(`FROM table_changes('`+name+`', 'earliest')`), text) {
			found = append(found, name)
		}
	}
	return found
}

func TestAnErasureReachesTheHistoryOfViews(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR, city VARCHAR); CREATE TABLE orders (id INT PRIMARY KEY, user_id INT);
		INSERT INTO users VALUES (1, 'secret one', 'Oslo'), (2, 'Bo', 'Oslo'), (3, 'Cy', 'Bern'), (4, 'secret four', 'Rome');
		INSERT INTO orders VALUES (1, 1), (2, 1), (3, 3)`)
	check := r.views(
		"joined", "SELECT o.id, u.name FROM orders o LEFT JOIN users u ON u.id = o.user_id",
		"by_name", "SELECT name, count(*) AS n FROM joined GROUP BY name",
		"others", "SELECT id, max(name) OVER (PARTITION BY city) AS name FROM users",
		"last", "SELECT name FROM users ORDER BY name DESC LIMIT 2",
		"versions", "SELECT id, name FROM table_history('users')")
	r.exec(`UPDATE users SET name = 'secret two', city = 'Rome' WHERE id = 1; UPDATE users SET name = 'Cyd' WHERE id = 3;
		DELETE FROM orders WHERE id = 2; DELETE FROM users WHERE id = 4`)
	// One of the two rows is deleted already, and the views are hours past that.
	for i, key := range []string{"4", "1"} {
		r.clock.advance(3 * time.Hour)
		check()
		if _, err := r.table("users").Erase(t.Context(), lakefmt.Erasure{Keys: [][]string{{key}}}); err != nil {
			t.Fatal(err)
		}
		r.finishErasures(func() { r.catchUp() })
		if found := r.tablesWith([]string{"secret four", "secret"}[i]); found != nil {
			t.Errorf("row %s is still in the feeds of %v", key, found)
		}
	}
	r.exec("UPDATE orders SET user_id = 2 WHERE id = 1; UPDATE users SET city = 'Bern' WHERE id = 2")
	check()
	r.expect("SELECT count(*) AS n FROM table_changes('joined', 'earliest') WHERE name = 'Cy'", `{"n":2}`)
}
