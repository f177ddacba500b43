//go:build e2e

package sync

import "testing"

func TestARewriteLetsAStoppedTableGoOn(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec(`CREATE TABLE lines (id int PRIMARY KEY, line int NOT NULL, total numeric); INSERT INTO lines VALUES (1, 1, 99), (2, 1, 300);
		CREATE TABLE bare (id int NOT NULL); ALTER TABLE bare REPLICA IDENTITY FULL; INSERT INTO bare VALUES (1), (2)`)
	r.once()
	r.exec(`ALTER TABLE lines DROP CONSTRAINT lines_pkey, ADD PRIMARY KEY (id, line); INSERT INTO lines VALUES (1, 2, 0.5);
		ALTER TABLE bare ADD PRIMARY KEY (id); DELETE FROM bare WHERE id = 1`)
	r.fails(r.url, "cdclake apply lines --rewrite")
	r.env = []string{`LAKE_TABLES=tables: {lines: {key: [id, line], partition: [line], columns: {total: "decimal(9,2)"}}, bare: {key: [id]}}`}
	r.cdclake("apply", "--rewrite", "--yes")
	r.once()
	r.exec("UPDATE lines SET total = 1.25 WHERE line = 2; INSERT INTO bare VALUES (3)")
	r.once()
	r.expectEqual("bare")
	if got := r.sql("SELECT count(*)::INT n, max(total)::DOUBLE most, sum(total)::DOUBLE total FROM lines"); got != `{"n":3,"most":300,"total":400.25}` {
		t.Errorf("the lake has %s", got)
	}
	r.cdclake("check", "--source", r.url)
	r.cdclake("verify", "lines")
}
