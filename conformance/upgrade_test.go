//go:build conformance

package conformance

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// countRows counts each partition of t from its changes, so one that is missed or taken twice shows for good.
const countRows = `CREATE TABLE totals (p VARCHAR PRIMARY KEY, n BIGINT);
CREATE SCAN moves ON t USING STREAM;
CREATE STREAM count_rows MERGE INTO totals
USING (SELECT p, sum(if(_change_type IN ('insert', 'update_postimage'), 1, -1)) AS n FROM moves GROUP BY p) s ON totals.p = s.p
WHEN MATCHED THEN UPDATE SET n = totals.n + s.n
WHEN NOT MATCHED THEN INSERT VALUES (s.p, s.n)`

func document(id int, partition, text string) string {
	return fmt.Sprintf(`{"id":%d,"p":%q,"text":%q}`, id, partition, text)
}

// The events that the release commits, a request each. The last two are a bad record, and half of a change of key from 4 to 40.
var releasedRequests = requests{
	{event("c", 1, document(1, "a", "one")), event("c", 2, document(2, "a", "two")), event("c", 3, document(3, "b", "three"))},
	{event("c", 4, document(4, "b", "large")), event("u", 5, document(1, "a", "uno"))},
	{event("u", 6, document(2, "b", "moved")), event("d", 7, `{"id":3}`)},
	{event("u", 8, document(1, "a", "eins")), event("c", 9, document(5, "c", "five"))},
	{event("c", 10, `{"id":null,"p":"a"}`)},
	{event("c", 20, document(40, "b", "__debezium_unavailable_value"))},
}

// An upgrade is one lake, as the release and the checkout each serve it.
type upgrade struct {
	old, next table
	// asleep is a process of the release that is not called again until the entries that it knows are trimmed.
	asleep table
	// cursors are the feed's, in mid-range and at its end, and that of rows.
	cursors [3]string
	// last is the release's last commit.
	last string
}

type ingested struct {
	Skipped struct{ Replay int }
	Commits []any
}

func (tb table) ingest(t *testing.T, lines []string) (answer ingested) {
	t.Helper()
	check(t, tb.server.Call(&answer, http.MethodPost, "cdc-ingestor?table=t", []byte(strings.Join(lines, "\n"))))
	return answer
}

func (tb table) ingestOnce(t *testing.T) (answer ingested) {
	t.Helper()
	check(t, tb.server.Call(&answer, http.MethodPost, "cdc-ingestor?table=t&input=rows", []byte(document(6, "c", "six")), "Idempotency-Key", "once"))
	return answer
}

func TestUpgradeFromTheRelease(t *testing.T) {
	t.Parallel()
	release, err := testbed.Part("release")
	check(t, err)
	oldSite := inFolder(t).with(counters)
	// The cleaner trims the journal after four leases.
	oldSite.env = append(oldSite.env, "LAKE_LEASE=3s")
	nextSite := oldSite
	oldSite.binary, nextSite.binary = buildWithSQL(t, release), buildWithSQL(t, testbed.Root())
	u := &upgrade{old: oldSite.serve(t, "t"), asleep: oldSite.serve(t, "t"), next: nextSite.serve(t, "t")}

	answers := u.fillWithTheRelease(t)
	// In format 1 a commit counts only once it is published, so neither binary shows the last one yet.
	u.next.expectUntouched(t, "by reading", func() { u.expectAnswers(t, "before the upgrade", u.answers(t, u.old)) })
	u.goOn(t)
	u.expectAnswers(t, "after the upgrade", answers)
	u.refuse(t)
	u.takeTheSaving(t)
	u.expectAnswers(t, "at the end", answers)
	u.next.expectSameChanges(t, "at the end", lakefmt.Beginning)
}

// fillWithTheRelease leaves one of everything that the release can store, and returns its answers from just before it died.
func (u *upgrade) fillWithTheRelease(t *testing.T) map[string]string {
	old := u.old
	old.ingest(t, releasedRequests[0])
	old.run(t, "sql", countRows, "--run")
	old.ingest(t, releasedRequests[1])
	old.ingest(t, releasedRequests[2])
	if report := old.run(t, "compact", "t", "--force"); !bytes.Contains(report, []byte(`"pack"`)) {
		t.Fatalf("nothing was packed: %s", report)
	}
	check(t, old.server.Call(new(any), http.MethodPost, "cdc-sql", nil))
	u.asleep.ingestOnce(t)
	var page struct{ Cursor, Instant string }
	for i, query := range [][2]string{{"", "&limit=4"}, {"", ""}, {"/rows", "&limit=2"}} {
		old.query(t, &page, query[0], query[1])
		u.cursors[i] = page.Cursor
	}
	for _, request := range releasedRequests[3:] {
		old.ingest(t, request)
	}

	var answers map[string]string
	dying := old.serve(t, "t")
	old.dieAfterCommit(t, func() {
		dying.ingest(t, []string{event("u", 11, document(5, "a", "unpublished")), event("c", 12, document(7, "d", "seven"))})
		dying.query(t, &page, "/rows", "")
		u.last = page.Instant
		answers = u.answers(t, dying)
		dying.server.Kill()
	})
	old.leaveSpooled(t, 0, event("c", 13, document(8, "a", "spooled")))

	status := old.view(t).Status()
	logs := slices.ContainsFunc(status.Groups, func(g lakefmt.GroupStatus) bool { return g.Logs > 0 })
	if status.Format != 1 || !logs || status.DeadLetters != 1 || status.Waiting != 1 || old.lastPublication(t).instant >= u.last {
		t.Fatalf("the release left too little to upgrade: %+v", status)
	}
	return answers
}

// answers asks about all that the release has committed.
func (u *upgrade) answers(t *testing.T, tb table) map[string]string {
	t.Helper()
	all := map[string]string{}
	for route, member := range map[string]string{
		"/rows?table=t&as_of=" + u.last:             "rows",
		"?table=t&to=" + u.last:                     "changes",
		"?table=t&net=true&to=" + u.last:            "changes",
		"?table=t&key=1&to=" + u.last:               "changes",
		"?cursor=" + u.cursors[0]:                   "changes",
		"?cursor=" + u.cursors[1] + "&to=" + u.last: "changes",
		"/rows?cursor=" + u.cursors[2]:              "rows",
		"/dead-letters?table=t":                     "dead_letters",
		"/schema?table=t":                           "columns",
	} {
		var answer map[string]any
		check(t, tb.server.Call(&answer, http.MethodGet, "cdc-query"+route, nil))
		if items, _ := answer[member].([]any); len(items) == 0 {
			t.Fatalf("%s has no %s: %v", route, member, answer)
		}
		all[route] = fmt.Sprint(answer[member])
	}
	return all
}

func (u *upgrade) expectAnswers(t *testing.T, when string, want map[string]string) {
	t.Helper()
	for route, got := range u.answers(t, u.next) {
		if got != want[route] {
			t.Errorf("%s, %s gives\n%s\nand the release gave\n%s", when, route, got, want[route])
		}
	}
}

// goOn has the checkout take up all that the release left open.
func (u *upgrade) goOn(t *testing.T) {
	next := u.next
	next.post(t, "table=t&publish=later", event("d", 20, `{"id":4}`))
	view := next.view(t)
	if status, every := view.Status(), view.Config().Publish.Interval(); status.Format != 2 || every != 0 || next.behind(t) > 0 || status.Waiting > 0 {
		t.Fatalf("after the first write, publish.every is %v, and the status %+v", every, status)
	}
	next.expectSameRows(t, "after the first write", testbed.Query{})

	for _, request := range releasedRequests[:5] {
		if answer := next.ingest(t, request); len(answer.Commits) > 0 {
			t.Errorf("%s was taken again: %+v", request, answer)
		}
	}
	if answer := next.ingestOnce(t); answer.Skipped.Replay != 1 {
		t.Errorf("a request with the same Idempotency-Key was taken again: %+v", answer)
	}
	next.run(t, "compact")
	next.expectRows(t, "after the spool was drained", parseRows(t,
		document(1, "a", "eins"), document(2, "b", "moved"), document(40, "b", "large"), document(5, "a", "unpublished"),
		document(6, "c", "six"), document(7, "d", "seven"), document(8, "a", "spooled")))

	var page struct{ Changes []change }
	next.query(t, &page, "", "&cursor="+u.cursors[1])
	var since []string
	for _, c := range page.Changes {
		since = append(since, c.Op+pick(c.After, c.Before, []string{"id"})[0])
	}
	if want := `u"1" i"5" u"5" i"7" d"4" i"40" i"8"`; strings.Join(since, " ") != want {
		t.Errorf("the release's last cursor leads on to %s, want %s", since, want)
	}
	u.expectSound(t, "after the upgrade")
}

// expectSound runs the stream, and checks its result and both tables.
func (u *upgrade) expectSound(t *testing.T, when string) {
	t.Helper()
	next, totals := u.next, u.next
	totals.name = "totals"
	next.run(t, "sql", "--run")
	counts := map[any]int{}
	for _, r := range next.rows(t, "") {
		counts[r["p"]]++
	}
	var want []row
	for p, n := range counts {
		want = append(want, row{"p": p, "n": n})
	}
	totals.expectRows(t, when+", the stream's result", want)
	next.run(t, "verify", "t")
	next.run(t, "verify", "totals")
}

// refuse checks that the release can do nothing to the upgraded lake, and loses no record by trying.
func (u *upgrade) refuse(t *testing.T) {
	old, next, change := u.old, u.next, event("c", 30, document(9, "new", "refused"))
	next.send(t, event("u", 21, document(6, "b", "for the stream")), event("c", 22, document(10, "c", "ten")))
	old.expectUntouched(t, "by the release", func() {
		old.expectWarmRefusals(t, change)
		old.postRecord(t, 1, event("c", 23, document(11, "a", "spooled by the release")))
		old.expectWarmRefusals(t, change)
		old.server.Kill()
		old.expectColdRefusals(t, change)
	})
	if spooled := next.lakeKeys(t, spoolFolder); len(spooled) != 1 {
		t.Fatalf("the spool holds %v, want the record that the release could not commit", spooled)
	}
	next.run(t, "compact")
	if rows := next.rows(t, "&key=11"); len(rows) != 1 {
		t.Errorf("the record that the release spooled gave %v", rows)
	}

	// Once the journal is trimmed, the number of a sleeper's next entry is free again.
	journal := next.lakeKeys(t, "t/.hoodie/cdclake/journal/")
	for n := range 70 {
		next.send(t, event("u", 100+n, document(10, "c", fmt.Sprint(n))))
	}
	for deadline := time.Now().Add(2 * time.Minute); slices.Contains(next.lakeKeys(t, "t/.hoodie/cdclake/journal/"), journal[len(journal)-1]); {
		if time.Now().After(deadline) {
			t.Fatal("the journal was never trimmed")
		}
		time.Sleep(3 * time.Second)
		next.run(t, "clean", "t", "--force")
	}
	old.expectUntouched(t, "by the release, after a trim", func() {
		u.asleep.expectWarmRefusals(t, change)
		u.asleep.server.Kill()
	})
	u.expectSound(t, "after the refusals")
}

// takeTheSaving sets publish.every, which no write has changed until then.
func (u *upgrade) takeTheSaving(t *testing.T) {
	if every := u.next.view(t).Config().Publish.Interval(); every != 0 {
		t.Errorf("publish.every became %v unasked", every)
	}
	u.next.server.Kill()
	u.next = u.next.with(onRequest+counters).serve(t, "t")
	u.next.run(t, "apply", "t")
	for n, partition := range []string{"b", "e", "a"} {
		u.next.postLater(t, "table=t", event("u", 200+n, document(1, partition, "later")))
	}
	u.next.expectPublishedPrefix(t, "with publish.every set")
	u.next.publishRange(t)
	u.next.expectSameRows(t, "with publish.every set", testbed.Query{})
}
