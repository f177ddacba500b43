//go:build e2e

package e2e

import (
	"strings"

	"github.com/cdclake/cdclake/internal/testbed"
)

// says runs a verb, and expects an exit status and a text in its output, which it returns.
func (r checkRig) says(status int, want string, args ...string) string {
	r.Helper()
	cmd := testbed.Command(r.env(), r.binary, args...)
	out, _ := cmd.CombinedOutput() // The status is compared.
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), want) {
		r.Fatalf("%q: status %d, want %d and %q\n%s", args, cmd.ProcessState.ExitCode(), status, want, out)
	}
	return string(out)
}

// checkReadOnlyRole makes a newcomer's mistakes, with a role that may only read and replicate.
func checkReadOnlyRole(r checkRig) {
	r.sql(`CREATE ROLE guest LOGIN REPLICATION PASSWORD 'guest'; CREATE TABLE events (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (10); INSERT INTO events VALUES (1)`)
	r.url += map[bool]string{false: "?", true: "&"}[strings.Contains(r.url, "?")] + "user=guest&password=guest"
	_, setup, _ := strings.Cut(r.says(1, "Have a superuser", "sync", "--once"), "\n\n")
	r.sql(setup)
	r.cdclake("sync", "--once")

	r.says(1, "has no table that matches", "sync", "--once", "--include=event")
	r.says(0, "pattern-unmatched", "sync", "--once", "--exclude=event")
	r.says(0, "pattern-unmatched", "sync", "--once") // The pattern is remembered.

	r.sql("CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20)")
	r.sql("INSERT INTO events VALUES (11)")
	r.same(strings.Contains(r.says(0, `"copied":0`, "sync", "--once", "--include=*"), "pattern-unmatched"), false)
	r.sql("CREATE TABLE events_2 (LIKE events); INSERT INTO events_2 VALUES (21); ALTER TABLE events ATTACH PARTITION events_2 DEFAULT")
	r.says(0, `"copied":3`, "sync", "--once")
	r.compare(0, "")

	r.sql("CREATE TABLE coupons (code text PRIMARY KEY)")
	r.says(1, "not being followed", "sync", "--once")
	r.compare(1, "public.coupons failed -0 +0 ~0 lag 0 repaired 0")
	r.says(1, "GRANT SELECT", "check")
	r.says(2, "the lake's name", "check", "public.events")
}
