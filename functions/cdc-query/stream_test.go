package cdcquery_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// lines splits an NDJSON answer into its items and its last line.
func lines(body string) (items []string, last page) {
	items = strings.Split(strings.TrimSuffix(body, "\n"), "\n")
	return items[:len(items)-1], decode[page](items[len(items)-1])
}

func TestLinesEndWithTheirCursor(t *testing.T) {
	r := newRig(t)
	r.commit("1=a\nb")
	last := r.commit("1=c")
	a := r.get("?table=t&limit=1", "Accept", "text/event-stream;q=0, "+ndjson)
	items, first := lines(a.body)
	r.equal("the first page", []any{a.header.Get("Content-Type"), len(items), first.End.More}, []any{ndjson, 1, true})

	items, second := lines(r.ok(r.get("?format=delta&limit=1&cursor="+first.End.Cursor, "Accept", ndjson)))
	r.equal("an update is never split", []any{decode[object](items[0])["_change_type"], decode[object](items[1])["_change_type"]},
		"[update_preimage update_postimage]")
	r.equal("its end", []any{second.End.More, second.End.To}, []any{false, last})

	items, rows := lines(r.ok(r.get("/rows?table=t", "Accept", ndjson)))
	r.equal("rows", []any{items, rows.End.Instant}, []any{`[{"id":1,"v":"c"}]`, last})
}

// event is a server-sent event, with the last id that was seen.
type event struct{ name, id, data string }

// listen opens an event stream and returns the function that waits for its next block.
func (r *rig) listen(path string, headers ...string) func() event {
	response := r.open(http.MethodGet, "/function/cdc-query"+path, "", append(headers, "Accept", events)...)
	r.Cleanup(func() { response.Body.Close() })
	scanner, id := bufio.NewScanner(response.Body), ""
	return func() (e event) {
		for scanner.Scan() && scanner.Text() != "" {
			field, value, _ := strings.Cut(scanner.Text(), ": ")
			*map[string]*string{"event": &e.name, "id": &id, "data": &e.data}[field] = value
		}
		e.id = id
		return e
	}
}

func (e event) story() string { return story([]change{decode[change](e.data)}) }

func TestEventsFollowAndResume(t *testing.T) {
	r := newRig(t)
	r.commit("1=a")
	next := r.listen("?table=t&from=latest")
	opening := next()
	r.replica().commit("2=a", `{"id":3,"v":"a","added":true}`)
	second, third := next(), next()
	r.equal("events", []any{second.story(), third.story(), decode[change](third.data).After["added"]}, "[i2:>a i3:>a true]")

	r.equal("from before any event", r.listen("?table=t&from=latest", "Last-Event-ID", opening.id)().story(), "i2:>a")
	next = r.listen("?table=t&from=latest&format=delta", "Last-Event-ID", second.id)
	r.equal("from inside a commit", decode[object](next().data)["id"], 3)
	caughtUp := next()
	r.commit("1=b")
	before, after := next(), next()
	if before.id != caughtUp.id || after.id == caughtUp.id || !strings.Contains(after.data, "update_postimage") {
		t.Errorf("only an update's second row may move the id: got %v, then %v", before, after)
	}
}

func TestWaiting(t *testing.T) {
	r := newRig(t)
	start := r.commit("1=a")
	reader, polling := r.replica(), make(chan struct{})
	reader.tells("", "i1:>a")
	looks := new(atomic.Int32)
	reader.store.setHook(func(bool, string) error {
		if looks.Add(1) == 4 {
			close(polling)
		}
		return nil
	})
	var waiter sync.WaitGroup
	waiter.Go(func() { r.equal("from", reader.tells("key=1&wait=1m&from="+start, "u1:a>b").From, start) })
	<-polling
	r.commit("2=not this key")
	r.commit("1=b")
	waiter.Wait()
	r.tells("wait=1h&from=earliest&to=earliest", "")
}

func TestTheTimeBudgetEndsWaitsAndStreams(t *testing.T) {
	r := newRig(t)
	last := r.commit("1=a")
	r.variables = append(r.variables, "LAKE_TIME_BUDGET=100ms")
	r = r.replica()
	r.equal("to", r.tells("from=latest&wait=1h", "").To, last)
	body := r.ok(r.get("?table=t", "Accept", events))
	_, end, _ := strings.Cut(body, "event: end\n")
	_, end, _ = strings.Cut(end, "data: ")
	r.equal("the end event", decode[page](end).To, last)
}

// slowClient pauses over each chunk.
type slowClient struct {
	*httptest.ResponseRecorder
	pause time.Duration
}

func (c slowClient) Write(chunk []byte) (int, error) {
	<-time.After(c.pause) // on the bubble's clock
	return c.ResponseRecorder.Write(chunk)
}

func TestTheTimeBudgetEndsAPage(t *testing.T) {
	r := newRig(t)
	rows := make([]string, 2000)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d=%01000d", i, i)
	}
	r.commit(rows...)
	answer := slowClient{httptest.NewRecorder(), 2 * time.Second}
	synctest.Test(t, func(t *testing.T) {
		handler := cdcquery.New(apptest.With(t, app.Options{Store: r.store}, "LAKE_TIME_BUDGET=1s"))
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/?table=t", nil))
	})
	part := decode[page](answer.Body.String())
	r.equal("the first page", []any{part.More, part.To, part.Error.Code}, []any{true, "", ""})
	r.equal("with the rest", append(part.Changes, r.page("?cursor="+part.Cursor).Changes...), r.page("?table=t").Changes)
}

// failing returns a cold replica whose store fails on the last file that a request reads.
func (r *rig) failing(path string) *rig {
	var last atomic.Value
	trial := r.replica()
	trial.store.setHook(func(_ bool, key string) error {
		if !strings.Contains(key, "/journal/") {
			last.Store(key)
		}
		return nil
	})
	trial.ok(trial.get(path))
	broken := r.replica()
	broken.store.setHook(func(_ bool, key string) error {
		if key == last.Load() {
			return storage.ErrUnavailable
		}
		return nil
	})
	return broken
}

func TestAFailureNeverLooksLikeAnEnd(t *testing.T) {
	r := newRig(t, "LAKE_TABLES={tables: {t: {key: [id], partition: [p]}}}")
	const commits, each = 3, 100 // too large to sit in the journal
	noise, value := rand.NewChaCha8([32]byte{}), make([]byte, 6000)
	for p := range commits {
		rows := make([]string, each)
		for i := range rows {
			must(noise.Read(value))
			rows[i] = fmt.Sprintf(`{"id":%d,"p":%d,"v":"%x"}`, p*each+i, p, value)
		}
		r.commit(rows...)
	}
	broken, end := r.failing("?table=t&last=1"), r.page("?table=t&from=latest").To
	items, last := lines(r.ok(broken.get("?table=t", "Accept", ndjson)))
	r.equal("lines", []any{len(items) < commits*each, last.Error.Code, last.End}, "[true unavailable <nil>]")
	r.equal("events", strings.Contains(broken.get("?table=t&to="+end, "Accept", events).body, "event: error\ndata: {\"error\""), true)

	part := broken.page("?table=t")
	r.equal("a page", []any{part.More, part.To, part.Error.Code}, "[true  unavailable]")
	broken.refuses("?cursor="+part.Cursor, http.StatusServiceUnavailable, "again")
	r.equal("with the rest", len(part.Changes)+len(r.page("?cursor="+part.Cursor).Changes), commits*each)

	r.failing("/rows?table=t&partition=p=2").refuses("/rows?table=t&format=csv", http.StatusServiceUnavailable, "again")
}

func TestCompression(t *testing.T) {
	r := newRig(t)
	r.commit("1=" + strings.Repeat("long ", 1000))
	plain := r.ok(r.get("?table=t"))
	for encoding, open := range map[string]func(io.Reader) io.Reader{
		"gzip": func(body io.Reader) io.Reader { return must(gzip.NewReader(body)) },
		"zstd": func(body io.Reader) io.Reader { return must(zstd.NewReader(body, zstd.WithDecoderConcurrency(1))) },
	} {
		a := r.get("?table=t", "Accept-Encoding", encoding)
		r.equal("the encoding", a.header.Get("Content-Encoding"), encoding)
		r.equal(encoding, string(must(io.ReadAll(open(strings.NewReader(a.body))))), plain)
	}
}
