package cdcquery_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const (
	ndjson = "application/x-ndjson"
	events = "text/event-stream"
	// keyedByID gives table t the key id.
	keyedByID = "LAKE_TABLES={tables: {t: {key: [id]}}}"
)

var functions = []server.Function{ingestor.Function, compactor.Function, cleaner.Function, cdcquery.Function, cdcsql.Function}

// rig is one replica of every function behind a gateway on loopback, with a clock that a test can move.
type rig struct {
	testing.TB
	url       string
	token     string
	store     *hookedStore
	skew      *atomic.Int64
	variables []string
}

// hookedStore calls its hook, if it has one, before each read or write of an object.
type hookedStore struct {
	storage.Store
	hook atomic.Pointer[func(write bool, key string) error]
}

func (s *hookedStore) setHook(hook func(write bool, key string) error) { s.hook.Store(&hook) }

func (s *hookedStore) before(write bool, key string) error {
	if hook := s.hook.Load(); hook != nil {
		return (*hook)(write, key)
	}
	return nil
}

func (s *hookedStore) Create(ctx context.Context, key string, body []byte) error {
	if err := s.before(true, key); err != nil {
		return err
	}
	return s.Store.Create(ctx, key, body)
}

func (s *hookedStore) Get(ctx context.Context, key string) ([]byte, error) {
	if err := s.before(false, key); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, key)
}

func (s *hookedStore) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	if err := s.before(false, key); err != nil {
		return nil, err
	}
	return s.Store.GetRange(ctx, key, offset, length)
}

func newRig(t testing.TB, variables ...string) *rig {
	seed := &rig{TB: t, skew: new(atomic.Int64), variables: append([]string{keyedByID}, variables...)}
	seed.store = &hookedStore{Store: memory.New(seed.now)}
	return seed.replica()
}

// replica starts another process on the same store and clock.
func (r *rig) replica() *rig {
	next := *r
	next.store = &hookedStore{Store: r.store.Store}
	a := apptest.With(r.TB, app.Options{Store: next.store, Now: r.now}, r.variables...)
	gateway := httptest.NewServer(must(server.Gateway(a, functions...)))
	r.Cleanup(gateway.Close)
	next.url = gateway.URL
	return &next
}

func (r *rig) now() time.Time          { return time.Now().Add(time.Duration(r.skew.Load())) }
func (r *rig) advance(d time.Duration) { r.skew.Add(int64(d)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var client = &http.Client{Transport: &http.Transport{DisableCompression: true, ReadBufferSize: 256 << 10}}

// open sends a request to a path of the gateway. Headers are pairs of a name and a value.
func (r *rig) open(method, path, body string, headers ...string) *http.Response {
	request := must(http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body)))
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return must(client.Do(request))
}

// answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	body   string
}

func (r *rig) do(method, path, body string, headers ...string) answer {
	response := r.open(method, path, body, headers...)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

// get asks cdc-query.
func (r *rig) get(path string, headers ...string) answer {
	return r.do(http.MethodGet, "/function/cdc-query"+path, "", headers...)
}

// post calls another function, which must succeed.
func (r *rig) post(path, body string, headers ...string) string {
	r.Helper()
	return r.ok(r.do(http.MethodPost, "/function/"+path, body, headers...))
}

func (r *rig) ok(a answer) string {
	r.Helper()
	if a.status != http.StatusOK {
		r.Fatalf("status %d: %s", a.status, a.body)
	}
	return a.body
}

// commit writes plain rows to table t and returns the instant. A row is "1=a", "-1" for a delete, or JSON.
func (r *rig) commit(rows ...string) string {
	r.Helper()
	body := r.post("cdc-ingestor?table=t&input=rows", rowsBody(rows...))
	return decode[struct{ Commits []struct{ Instant string } }](body).Commits[0].Instant
}

func rowsBody(rows ...string) string {
	var body strings.Builder
	for _, row := range rows {
		id, v, _ := strings.Cut(row, "=")
		switch row[0] {
		case '{':
			fmt.Fprintln(&body, row)
		case '-':
			fmt.Fprintf(&body, `{"id":%s,"_hoodie_is_deleted":true}`+"\n", id[1:])
		default:
			fmt.Fprintf(&body, `{"id":%s,"v":%q}`+"\n", id, v)
		}
	}
	return body.String()
}

// tend compacts and cleans twice, with time between for what the first run gave up to be deleted.
func (r *rig) tend() {
	r.Helper()
	for range 2 {
		r.post("compactor?table=t&force=true", "")
		r.post("cleaner?table=t&force=true", "")
		r.advance(10 * time.Minute)
	}
}

type object = map[string]any

type change struct {
	Op, Instant        string
	Version, Seq       int64
	Key, Before, After object
}

// page holds the members of every paged answer.
type page struct {
	From, To, Instant, Cursor string
	More                      bool
	Changes                   []change
	Rows, Instants            []object
	DeadLetters               []object `json:"dead_letters"`
	Error                     struct{ Code, Message, Earliest string }
	End                       *page
}

func decode[T any](text string) (value T) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(fmt.Sprintf("%v in %.500s", err, text))
	}
	return value
}

func (r *rig) page(path string) page {
	r.Helper()
	return decode[page](r.ok(r.get(path)))
}

// story tells changes as "i1:>a u1:a>b d1:b>".
func story(changes []change) string {
	words := make([]string, len(changes))
	for i, c := range changes {
		words[i] = fmt.Sprintf("%s%v:%v>%v", c.Op, c.Key["id"], cmp.Or(c.Before["v"], any("")), cmp.Or(c.After["v"], any("")))
	}
	return strings.Join(words, " ")
}

// tells checks a whole range of table t.
func (r *rig) tells(query, want string) page {
	r.Helper()
	p := r.page("?table=t&" + query)
	if got := story(p.Changes); got != want || p.More {
		r.Errorf("%.80s: got %q and more=%t, want %q", query, got, p.More, want)
	}
	return p
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		r.Errorf("%s:\n got %.2000s\nwant %.2000s", what, g, w)
	}
}

// refuses checks an error's status, and that its message has some words.
func (r *rig) refuses(path string, status int, words string) page {
	r.Helper()
	a := r.get(path)
	p := decode[page](a.body)
	if a.status != status || !strings.Contains(p.Error.Message, words) {
		r.Errorf("%.100s: got %d %.300s, want %d with %q", path, a.status, a.body, status, words)
	}
	return p
}
