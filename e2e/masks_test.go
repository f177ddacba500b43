//go:build e2e

package e2e

import (
	"io/fs"
	"os"
	"strings"

	"github.com/cdclake/cdclake/internal/pgcheck"
)

// checkMasks follows a database in which the masked texts have SECRET in them.
func checkMasks(r checkRig) {
	const key = "LAKE_MASK_KEY=a key"
	tables := func(mail string) string {
		return "LAKE_TABLES=tables: {people: {mask: {id: hash, ssn: drop, note: blank, pay: hash, card: keep_last(4), " + mail + ": hash}}, " +
			"logins: {mask: {mail: hash}}, visits: {mask: {person: hash, ip: drop}}}"
	}
	r.sql(`CREATE TABLE people (id int PRIMARY KEY, ssn text, note text, pay numeric(9,2), card text, mail text, n int);
		ALTER TABLE people ALTER mail SET STORAGE EXTERNAL;
		CREATE TABLE logins (mail text PRIMARY KEY, n int); CREATE TABLE visits (person bigint, ip text, n int); ALTER TABLE visits REPLICA IDENTITY FULL;
		INSERT INTO people SELECT n, 'SECRET', 'SECRET', 1.50, 'SECRET-1234', repeat('SECRET' || n, 500), 0 FROM generate_series(1, 4) n;
		INSERT INTO logins SELECT 'SECRET' || n, 0 FROM generate_series(1, 4) n; INSERT INTO visits SELECT id, 'SECRET', 0 FROM people`)
	r.variables = []string{tables("mail"), key}
	r.cdclake("sync", "--once")
	r.sql(`UPDATE people SET n = 1 WHERE id = 1; UPDATE people SET id = 9 WHERE id = 2; DELETE FROM people WHERE id = 3;
		UPDATE visits SET n = 1 WHERE person = 1; DELETE FROM visits WHERE person = 3; DELETE FROM logins WHERE mail = 'SECRET1'`)

	// The slot keeps the changes, so the table gets each of them and needs no new copy.
	without := r
	without.variables = r.variables[:1]
	without.says(1, "LAKE_MASK_KEY", "sync", "--once")
	r.same(strings.Contains(r.says(0, "", "sync", "--once"), "copying"), false)
	r.same(r.compare(0, "")["people"].Uncompared, []pgcheck.Uncompared{{Column: "ssn", Reason: "it is masked"}, {Column: "note", Reason: "it is masked"}})

	r.plant("logins", `{"mail":"SECRET2","n":5}`+"\n"+`{"mail":"SECRET3","__deleted":true}`+"\n"+`{"mail":"SECRET9","n":0}`)
	r.same(strings.Contains(r.says(1, "missing", "check", "logins"), "SECRET"), false)
	r.compare(0, "public.logins repaired -1 +1 ~1 lag 0 repaired 3", "--repair")

	// A new copy must not take the hashed keys for rows that the database lacks.
	r.sql(`ALTER TABLE people RENAME mail TO email; UPDATE people SET email = 'SECRET' WHERE id = 1; ALTER TABLE logins ALTER n TYPE bigint USING n + 1`)
	r.says(1, `was renamed to \"email\"`, "sync", "--once")
	r.variables[0] = tables("email")
	r.cdclake("sync", "--once")
	r.same(r.compare(0, "")["logins"].Rows, int64(3))

	lake := os.DirFS(r.dir + "/lake")
	r.check(fs.WalkDir(lake, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(string(must(fs.ReadFile(lake, name))(r.world)), "SECRET") {
			r.Errorf("%s has a clear value", name)
		}
		return err
	}))
}
