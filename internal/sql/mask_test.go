//go:build sql

package sql_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestSQLWritesAreMasked(t *testing.T) {
	const key = "LAKE_MASK_KEY=k"
	plain := newRig(t, key)
	plain.exec("CREATE TABLE early (id INT PRIMARY KEY, v TEXT); CREATE TABLE source (id INT PRIMARY KEY); INSERT INTO source VALUES (7)")
	r := plain.replica(plain.store, key, "LAKE_TABLES=tables: {people: {mask: {id: hash, card: keep_last(2)}}, "+
		"orders: {mask: {person: hash, ip: drop}}, early: {mask: {v: blank}}, streamed: {mask: {id: hash}}}")
	r.exec(`CREATE TABLE people (id INT PRIMARY KEY, card TEXT, n INT); INSERT INTO people VALUES (7, '1234', 1), (8, '5678', 1);
		CREATE TABLE orders AS SELECT 7::BIGINT AS person, 'x' AS ip; INSERT INTO early VALUES (1, 'x'); UPDATE people SET n = 2;
		CREATE TABLE streamed (id INT PRIMARY KEY); CREATE SCAN arrivals ON source USING STREAM; CREATE STREAM s INSERT INTO streamed SELECT id FROM arrivals`)
	plain.catchUp()
	r.expect("SELECT card, n, length(id) AS digits FROM people JOIN orders ON id = person JOIN streamed USING (id)", `{"card":"**34","n":2,"digits":48}`)
	r.expect("SELECT * EXCLUDE (person) FROM orders, early", `{"id":1,"v":null}`)
	if _, err := r.try("INSERT INTO people VALUES (7, '0000', 3) ON CONFLICT DO NOTHING"); err == nil || !strings.Contains(err.Error(), "has already") {
		t.Errorf("a second row of a hashed key gave %v", err)
	}
}

func TestAMaterializedViewHasNoMasksOfItsOwn(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={defaults: {mask: {v: keep_last(1), n: drop}}, tables: {listed: {mask: {v: drop}}}}")
	r.exec(`CREATE TABLE source (id INT PRIMARY KEY, v TEXT); INSERT INTO source VALUES (1, 'aa'), (2, 'ab');
		CREATE MATERIALIZED VIEW counts AS SELECT v, count(*) AS n FROM source GROUP BY v;
		DELETE FROM source WHERE id = 1; INSERT INTO source VALUES (3, 'bb')`)
	r.catchUp()
	r.expect("FROM counts", `{"v":"*b","n":2}`)
	answer, err := r.try("CREATE MATERIALIZED VIEW listed AS FROM source")
	if said := fmt.Sprint(answer, err); !strings.Contains(said, "cannot have masks") {
		t.Errorf("a view with a mask gave %s", said)
	}
}
