package cdcquery_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// inEveryMode runs a test on table t in each logging mode, since all must give one answer.
func inEveryMode(t *testing.T, test func(r *rig)) {
	for _, mode := range []string{"data_before_after", "data_before", "op_key_only"} {
		t.Run(mode, func(t *testing.T) {
			test(newRig(t, "LAKE_TABLES={tables: {t: {key: [id], cdc: "+mode+"}}}"))
		})
	}
}

func TestCleaningGivesTheWholeAnswerOrNone(t *testing.T) {
	inEveryMode(t, func(r *rig) {
		var instants []string
		for i := range 10 {
			instants = append(instants, r.commit(fmt.Sprintf("1=%d", i)))
			r.advance(12 * time.Hour)
		}
		whole, begun := story(r.page("?table=t").Changes), r.page("?table=t&limit=1")
		r.tend()
		r.tells("from=earliest", whole)

		r.advance(4*24*time.Hour + time.Hour) // the first five are now older than a week
		halfRead := r.page("?table=t&limit=5")
		r.tend()
		r.equal("earliest", r.refuses("?table=t&from="+instants[0], http.StatusGone, instants[4]).Error.Earliest, instants[4])
		r.refuses("?cursor="+begun.Cursor, http.StatusGone, "retain.changes")
		r.refuses("?table=t&to="+instants[1], http.StatusGone, "retain.changes")
		r.refuses("/rows?table=t&as_of="+instants[5], http.StatusGone, "retain.snapshots")
		r.equal("as lines", r.get("?table=t&from="+instants[0], "Accept", ndjson).status, http.StatusGone)

		const rest = "u1:4>5 u1:5>6 u1:6>7 u1:7>8 u1:8>9"
		r.equal("from", r.tells("from=earliest", rest).From, instants[4])
		r.tells("from="+instants[4], rest)
		r.tells("cursor="+halfRead.Cursor, rest)
		r.tells("from=snapshot", "i1:>9")
		r.equal("the oldest rows", r.page("/rows?table=t&as_of=earliest").Rows, "[map[id:1 v:9]]")
	})
}

func TestCompactionNeverShowsInTheFeed(t *testing.T) {
	inEveryMode(t, func(r *rig) {
		r.commit("1=a")
		r.commit("1=b")
		before := r.tells("", "i1:>a u1:a>b")

		dying := r.replica()
		dying.store.setHook(func(write bool, key string) error {
			if write && strings.HasSuffix(key, ".parquet") {
				return errors.New("killed")
			}
			return nil
		})
		dying.do(http.MethodPost, "/function/compactor?table=t&force=true", "")
		instants := r.page("/timeline?table=t").Instants
		r.equal("the compaction", instants[len(instants)-1]["state"], "requested")
		r.equal("while it is planned", r.page("?table=t"), before)

		r.commit("1=c")
		during := r.tells("", "i1:>a u1:a>b u1:b>c")
		r.tend()
		r.equal("after it", r.replica().page("?table=t"), during)
		r.tells("cursor="+before.Cursor, "u1:b>c")
	})
}

func TestASlowWriterIsReadExactlyOnce(t *testing.T) {
	r := newRig(t)
	r.commit("0=old")
	slow := r.replica()
	slow.commit("0=warm")
	stalled, resume := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() { close(stalled); <-resume })
	slow.store.setHook(func(write bool, _ string) error {
		if write {
			stall()
		}
		return nil
	})
	var writer sync.WaitGroup
	writer.Go(func() { slow.do(http.MethodPost, "/function/cdc-ingestor?table=t&input=rows", rowsBody("1=A")) })
	<-stalled
	r.advance(time.Second)
	r.commit("2=B")
	first := r.tells("", "i0:>old u0:old>warm i2:>B")
	close(resume)
	writer.Wait()

	second := r.tells("cursor="+first.Cursor, "i1:>A")
	r.tells("from="+first.To, "i1:>A")
	r.tells("cursor="+second.Cursor, "")
}

func TestAHundredMovementsThatCancelOut(t *testing.T) {
	inEveryMode(t, func(r *rig) {
		opened := r.commit("1=0")
		var rows, want []string
		for i := range 100 {
			rows = append(rows, fmt.Sprintf("1=%d", (i+1)%100))
			want = append(want, fmt.Sprintf("u1:%d>%d", i, (i+1)%100))
		}
		r.commit(rows...)
		r.tells("from="+opened, strings.Join(want, " "))
		r.tells("net=true&from="+opened, "")
		r.tells("net=true", "i1:>0")
	})
}

func TestImagesTakeThePresentSchema(t *testing.T) {
	r := newRig(t)
	r.commit(`{"id":1,"old":"x"}`)
	r.commit(`{"id":1,"new":2}`)
	changes := r.page("?table=t").Changes
	r.equal("before the new column", changes[0].After, "map[id:1 new:<nil> old:x]")
	r.equal("without the old one", changes[1].After, "map[id:1 new:2 old:<nil>]")
}
