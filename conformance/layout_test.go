//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func TestEveryStageOfAZOrder(t *testing.T) {
	t.Parallel()
	for _, tableType := range []lakefmt.TableType{lakefmt.MergeOnRead, lakefmt.CopyOnWrite} {
		t.Run(string(tableType), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t)
			h.config.Type, h.config.ClusterBy, h.config.Compact.GroupSize = tableType, []string{"written", "id"}, 40
			h.write(lakefmt.OpUpsert, "d1", 8, 1, 6, 3, 4, 5, 2, 7)
			h.write(lakefmt.OpUpsert, "d2", 9)
			h.write(lakefmt.OpUpsert, "d1", 2, 6, 10)
			h.config.Compact.QuietFor = 0
			h.write(lakefmt.OpUpsert, "d1", 5)

			h.recording = true
			h.staged = func() {
				h.write(lakefmt.OpUpsert, "d2", 1, -2)
				h.write(lakefmt.OpUpsert, "d1", 3, 11)
			}
			h.service((*lake.Table).Compact, false)
			view, err := h.replica().View(t.Context())
			check(t, err)
			cells := slices.DeleteFunc(view.Status().Groups, func(g lakefmt.GroupStatus) bool { return g.Clustered == 0 })
			if h.staged != nil || len(cells) < 3 {
				t.Errorf("after %v the clustered groups are %+v", h.tasks, cells)
			}
			// These leave their cells.
			h.write(lakefmt.OpUpsert, "d1", 4, -7, 8)
			h.publish()
			h.keep("the publication of all formats")
			tb := h.eachStage([]string{"order"}, func(tb table, when string, rows []row) { tb.expectRows(t, when, rows) })
			tb.expectSameChanges(t, "after a Z-order", 0)
			tb.run(t, "verify", tb.name)
		})
	}
}

func TestEveryStageOfACopyOnWriteTable(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	h.config.Type = lakefmt.CopyOnWrite
	h.live()

	// The stages of a publication: its files lie beside those that they replace, and must not count before its marker.
	h.recording, h.later = false, true
	before, first := h.stages[len(h.stages)-1].rows, len(h.stages)
	h.write(lakefmt.OpUpsert, "d1", 1, 3, 9)
	h.write(lakefmt.OpUpsert, "d3", 9, -2, 10)
	h.recording = true
	h.publish()
	published, stage := slices.IndexFunc(h.stages[first:], func(s stage) bool { return strings.HasSuffix(s.after, ".commit") }), 0
	if published < 3 {
		t.Fatalf("the marker is stage %d of the publication", published)
	}
	tb := h.eachStage([]string{"cluster", "clean", "archive"}, func(tb table, when string, rows []row) {
		tb.expectOwnRows(t, when, "", rows)
		if first <= stage && stage < first+published {
			rows = before
		}
		tb.expectRead(t, when, testbed.Query{}, rows)
		stage++
	})
	publications := tb.publications(t)
	after, err := lakefmt.ParseInstant(publications[len(publications)-2].instant)
	check(t, err)
	tb.expectSameChanges(t, "after archiving", after)
	tb.run(t, "verify", tb.name)
}

func TestRangesOfACopyOnWriteTable(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	tables := strings.Replace(spelledTable(lakefmt.DataBeforeAfter), "cdc:", "type: copy_on_write, cdc:", 1)
	s := &script{table: inFolder(t).with(onRequest+tables).serve(t, "t"), words: map[byte]string{}}
	var (
		published []publication
		rows      [][]row
	)
	for i, r := range ranges {
		for commit := range strings.SplitSeq(r.commits, " | ") {
			s.commit(t, commit)
		}
		published, rows = append(published, s.publishRange(t)), append(rows, s.want(t))
		s.expectRows(t, r.name, rows[i])
		if i > 0 {
			s.expectIncrement(t, r.name, published[i-1])
		}
	}
	for i, p := range published {
		s.expectRead(t, "as of "+ranges[i].name, testbed.Query{AsOf: p.instant}, rows[i])
	}
	if s.view(t).Config().Type != lakefmt.CopyOnWrite {
		t.Fatal("the table has the wrong type")
	}
	s.expectRead(t, "from base files alone", testbed.Query{Kind: "read_optimized"}, rows[len(rows)-1])
	s.expectSameChanges(t, "at the end", lakefmt.Beginning)
	s.expectViews(t, "at the end", byPath)
	s.run(t, "verify", s.name)
}

// The second change makes every file be written again, which is a compaction in the other type of table.
func TestChangesOfTypeInAClusteredCopyOnWriteTable(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	tb := inFolder(t).with("tables: {t: {key: [id], type: copy_on_write, cluster_by: [v, id], compact: {group_size: 30}}}").serve(t, "t")
	lsn := 0
	for step, rest := range [][]column{
		{plain("v", "int32", `-7`), decimal(8, 2, `"z8c="`), plain("w", "boolean", `true`)},
		{plain("v", "int64", `5000000000`), decimal(20, 2, `"AQAAAAAAAA=="`), plain("w", "boolean", `false`)},
		{plain("v", "int64", `3`), decimal(24, 4, `"z8c="`), plain("w", "string", `"maybe"`)},
	} {
		rest[1].name = "amount"
		var events []string
		for id := range 4 {
			lsn++
			events = append(events, typedEvent(lsn, append([]column{plain("id", "int32", fmt.Sprint(3*step+id))}, rest...)...))
		}
		tb.send(t, events...)
		when, rows := fmt.Sprint("at step ", step), tb.rows(t, "")
		tb.expectSameRows(t, when, testbed.Query{})
		tb.compact(t)
		tb.expectRows(t, when+", clustered", rows)
		tb.expectViews(t, when+", clustered", byPath)
	}
	if status := tb.view(t).Status(); status.Rows != 10 || status.Groups[0].Clustered == 0 {
		t.Errorf("the status is %+v", status)
	}
	if !slices.ContainsFunc(tb.timeline(t), func(e lakefmt.TimelineEntry) bool { return e.Operation == "COMPACT" }) {
		t.Error("no change of type had the files written again")
	}
	tb.run(t, "verify", tb.name)
}
