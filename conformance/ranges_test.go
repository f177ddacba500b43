//go:build conformance

package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Bars part a range's commits. A word is a row as spell takes it, -KEY a delete, or T a truncate.
// A commit may begin with an operation and a colon.
var ranges = []struct {
	name, commits string
	// compact has the table compacted afterwards.
	compact bool
}{
	{"the first range", "1a0 2a0 | 3b0 1a1 | 4b0 5c0 | 9z0 | -9", false},
	{"keys change many times, come and go", "1a2 | 1a3 1a4 6a0 | -6 -2 | 2a2 1a5 | -3 | 7b0 -7", false},
	{"keys move on and back", "1b6 | 1c7 | 1a8 4a1 | 4c2 | 5a1 | -5", true},
	{"partitions are born, and two end empty", "6d0 | 7d0 6d1 | 8e0 | -8 | 3f0 | 3d1", false},
	{"a range nets to nothing", "8a0 | -8", false},
	{"empty groups fill", "8e1 | 8e2 | 9z1 | 5f0", true},
	{"a truncate", "1a9 | 2b3 0g0 | T 3a0 | 4d0 | 3a1", false},
	{"a bulk insert and an overwrite", "5a0 | bulk_insert: 7h0 8h0 | 7h1 1d0 | insert_overwrite: 6d0 | 6d1 | 5a1 -8", false},
}

// A script plays ranges to a table, and keeps the rows that it should have.
type script struct {
	table
	lsn   int
	words map[byte]string
}

func (s *script) commit(t *testing.T, text string) {
	t.Helper()
	operation, words, given := strings.Cut(text, ":")
	if !given {
		operation, words = "upsert", text
	}
	var events []string
	for word := range strings.FieldsSeq(words) {
		s.lsn++
		switch word[0] {
		case 'T':
			clear(s.words)
			events = append(events, event("t", s.lsn, "null"))
		case '-':
			delete(s.words, word[1])
			events = append(events, event("d", s.lsn, `{"id":`+word[1:]+`}`))
		default:
			if operation == "insert_overwrite" {
				maps.DeleteFunc(s.words, func(_ byte, other string) bool { return other[1] == word[1] })
			}
			s.words[word[0]] = word
			events = append(events, event("u", s.lsn, spell(word)[0]))
		}
	}
	s.postLater(t, "table=t&op="+operation, events...)
}

func (s *script) want(t *testing.T) []row {
	return parseRows(t, spell(strings.Join(slices.Collect(maps.Values(s.words)), " "))...)
}

func TestRangesInEveryLoggingMode(t *testing.T) {
	t.Parallel()
	for _, mode := range sample(lakefmt.DataBeforeAfter, lakefmt.DataBefore, lakefmt.OpKeyOnly) {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			s := &script{table: inFolder(t).with(onRequest+spelledTable(mode)).serve(t, "t"), words: map[byte]string{}}
			// The modes differ in what a publication reads, so one is enough for the other kinds of query.
			thorough := mode == lakefmt.DataBeforeAfter
			var published []publication
			var rows [][]row
			for i, r := range ranges {
				for commit := range strings.SplitSeq(r.commits, " | ") {
					s.commit(t, commit)
				}
				s.expectOwnRows(t, r.name+", unpublished", "", s.want(t))
				if thorough && i > 0 {
					s.expectPublishedPrefix(t, r.name)
				}
				published, rows = append(published, s.publishRange(t)), append(rows, s.want(t))
				s.expectRows(t, r.name, rows[i])
				if thorough && i > 0 {
					s.expectIncrement(t, r.name, published[i-1])
				}
				if r.compact {
					s.compact(t)
					s.expectIncrement(t, r.name+", compacted", published[i-1])
				}
			}
			for i, p := range published {
				s.expectOwnRows(t, "as of "+ranges[i].name, "&as_of="+p.instant, rows[i])
				if thorough || i == 1 {
					s.expectRead(t, "as of "+ranges[i].name, testbed.Query{AsOf: p.instant}, rows[i])
				}
			}
			s.expectSameChanges(t, "at the end", lakefmt.Beginning)
			s.run(t, "verify", s.name)
		})
	}
}

func TestSchemaEvolutionBetweenOpenCommits(t *testing.T) {
	t.Parallel()
	tb, lsn := inFolder(t).with(onRequest+counters).serve(t, "t"), 0
	for i, columns := range [][]column{
		{plain("v", "int32", `-7`), plain("f", "float", `0.5`)},
		{plain("v", "int32", `8`), plain("f", "float", `0.5`), plain("added", "string", `"x"`)},
		{plain("v", "int64", `5000000000`), plain("f", "double", `0.1`), plain("added", "string", `"y"`)},
		{plain("v", "int64", `9`), plain("f", "double", `0.2`), plain("added", "string", `"z"`), plain("last", "boolean", `true`)},
	} {
		// One key takes every shape, and each shape has a partition that no other reaches.
		for _, at := range [][2]int{{1, 0}, {10 + i, i + 1}, {1, 0}, {20 + i, 0}} {
			lsn++
			key := []column{plain("id", "int32", fmt.Sprint(at[0])), plain("p", "string", fmt.Sprintf(`"p%d"`, at[1]))}
			tb.postLater(t, "table=t", typedEvent(lsn, append(key, columns...)...))
		}
		if i > 0 {
			tb.expectPublishedPrefix(t, fmt.Sprint("in shape ", i))
		}
	}
	tb.publishRange(t)
	rows := tb.rows(t, "")
	if len(rows) != 9 {
		t.Errorf("want 9 rows, got %v", rows)
	}
	tb.expectSameRows(t, "before compaction", testbed.Query{})
	tb.expectSameChanges(t, "before compaction", lakefmt.Beginning)
	tb.compact(t)
	tb.expectRows(t, "after compaction", rows)
	tb.run(t, "verify", tb.name)
}

func TestOrdersInRanges(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	orders := inBucket(t).with(onRequest+ordersTable).serve(t, "orders")
	batches := slices.Collect(slices.Chunk(capture(t, "orders"), 13))
	var published []publication
	for i, third := range slices.Collect(slices.Chunk(batches, len(batches)/3+1)) {
		for _, batch := range third {
			orders.post(t, "publish=later", batch...) // The first holds no change, and so makes no table.
		}
		orders.awaitPublisher(t)
		when := fmt.Sprint("range ", i)
		published = append(published, orders.publishRange(t))
		orders.expectSameRows(t, when, testbed.Query{})
	}
	orders.expectRows(t, "at the end", expectedOrders(t))
	orders.expectIncrement(t, "at the end", published[1])
	orders.expectSameRows(t, "as of the first range", testbed.Query{AsOf: published[0].instant})
	orders.expectSameChanges(t, "at the end", lakefmt.Beginning)
	orders.run(t, "verify", orders.name)
}

// liveInRanges is live with a range open whenever a service runs. The compactor is not forced, since that would publish.
func (h *history) liveInRanges() {
	const upsert = lakefmt.OpUpsert
	h.later, h.config.Publish.Every = true, new(30*24*time.Hour)
	h.config.Compact.GroupSize = 1
	h.write(upsert, "d1", 1)
	h.write(upsert, "d1", 2)
	h.config.Compact.GroupSize = 1 << 20
	h.write(upsert, "d2", 3, 4)
	h.publish()
	h.write(upsert, "d2", 3, -4, 7)
	h.write(upsert, "d2", 7)
	h.publish()

	h.write(upsert, "d2", 3, 5)
	h.pass(2 * time.Hour)
	h.config.Compact.QuietFor = 24 * time.Hour
	h.write(upsert, "d2", 5)
	h.planned = func() { h.write(upsert, "d2", 3, -7, 8) }
	h.service((*lake.Table).Compact, false)
	if h.planned != nil || h.behind() == 0 {
		h.t.Fatal("no range spans the completion of a compaction")
	}
	h.write(upsert, "d2", 8, -5)
	h.keep("a compaction inside a range")
	h.recording = true
	h.publish()
	h.recording = false

	h.config.Compact.QuietFor = time.Hour
	h.write(upsert, "d1", 1)
	h.write(upsert, "d2", 9)
	for range 3 {
		h.pass(2 * time.Hour)
		h.service((*lake.Table).Compact, false)
	}
	h.write(upsert, "d2", 2)
	h.write(upsert, "d1", 1, -9)
	h.keep("clustering")
	for range 4 {
		h.pass(2 * time.Hour)
		h.service((*lake.Table).Clean, true)
	}
	h.keep("cleaning under a range older than the retention")
	h.write(upsert, "d1", 4, -8)
	h.publish()
	h.write(upsert, "d1", 4, 6)
	h.write(upsert, "d2", 4, -1)
	h.publish()
	h.keep("archiving")
}

func (h *history) publish() {
	_, err := h.replica().Publish(h.t.Context())
	check(h.t, err)
}

func (h *history) behind() int {
	view, err := h.replica().View(h.t.Context())
	check(h.t, err)
	return view.Status().Publishing[0].Behind
}

func TestTableServicesAmongRanges(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	h.liveInRanges()
	tb := h.eachStage(wholeLife, func(tb table, when string, rows []row) {
		tb.expectOwnRows(t, when, "", rows)
		// The last publication may be a clustering, which is no write.
		instant, newest := tb.lastPublication(t).instant, ""
		for written := range h.committed {
			if written <= instant {
				newest = max(newest, written)
			}
		}
		tb.expectRead(t, when, testbed.Query{}, h.committed[newest])
	})
	publications := tb.publications(t)
	after, err := lakefmt.ParseInstant(publications[len(publications)-2].instant)
	check(t, err)
	tb.expectSameChanges(t, "after archiving", after)
	tb.run(t, "verify", tb.name)
}
