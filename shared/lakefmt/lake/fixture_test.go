package lake_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

var notes = &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "note string"), Whole: true}

// put is a streamed row at a log position.
func put(id int, note string, log uint64) lakefmt.Event {
	return lakefmt.Event{Shape: notes, Row: schema.Row{}.AppendInt(int64(id)).AppendString(note), Position: lakefmt.Position{Log: log}}
}

func remove(id int, log uint64) lakefmt.Event {
	e := put(id, "", log)
	e.Kind = lakefmt.Delete
	return e
}

func puts(from, count int, note string) (events []lakefmt.Event) {
	for id := from; id < from+count; id++ {
		events = append(events, put(id, note, 0))
	}
	return events
}

// slowStore takes 30 ms for every request, as S3 does, and counts them. It needs a synctest bubble.
type slowStore struct {
	storage.Store
	mu    sync.Mutex
	calls []string
	// jitter adds up to 5 ms, so that replicas do not march in step.
	jitter bool
}

const roundTrip = 30 * time.Millisecond

func (s *slowStore) note(verb, key string) {
	s.mu.Lock()
	s.calls = append(s.calls, verb+" "+key)
	delay := roundTrip
	if s.jitter {
		delay += time.Duration(len(s.calls)*7919%5000) * time.Microsecond
	}
	s.mu.Unlock()
	time.Sleep(delay)
}

// count returns how many calls since the last reset contain all of parts.
func (s *slowStore) count(parts ...string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.calls {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(call, part) }) {
			n++
		}
	}
	return n
}

func (s *slowStore) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = nil
}

func (s *slowStore) Get(ctx context.Context, key string) ([]byte, error) {
	s.note("get", key)
	return s.Store.Get(ctx, key)
}

func (s *slowStore) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	s.note("get", key)
	return s.Store.GetRange(ctx, key, offset, length)
}

func (s *slowStore) Stat(ctx context.Context, key string) (storage.Object, error) {
	s.note("stat", key)
	return s.Store.Stat(ctx, key)
}

func (s *slowStore) Create(ctx context.Context, key string, body []byte) error {
	s.note("create", key)
	return s.Store.Create(ctx, key, body)
}

func (s *slowStore) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	s.note("list", q.Folder)
	return s.Store.List(ctx, q)
}

// fixture is one table, keyed by id, on a slow store.
type fixture struct {
	*testing.T
	store   *slowStore
	options lake.Options
	config  lakefmt.Config
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, store: &slowStore{Store: memory.New(nil)}, config: lakefmt.DefaultConfig()}
	f.config.Key = []string{"id"}
	return f
}

// replica opens the table with nothing cached.
func (f *fixture) replica() *lake.Table {
	table, err := lake.Open(f.store, f.options).Table("notes")
	f.must(err)
	return table
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(table *lake.Table, events ...lakefmt.Event) lakefmt.Result {
	f.Helper()
	result, err := table.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: events})
	if err != nil {
		f.Error(err)
	}
	return result
}

func (f *fixture) view() *lake.View {
	f.Helper()
	view, err := f.replica().View(f.Context())
	f.must(err)
	return view
}

// expectRows compares the rows, each as its values joined by colons, and verifies the table.
func (f *fixture) expectRows(want ...string) {
	f.Helper()
	if got := f.rows(); !slices.Equal(got, want) {
		f.Errorf("the rows are %q, want %q", got, want)
	}
}

func (f *fixture) rows() (rows []string) {
	f.Helper()
	view := f.view()
	for record, err := range view.Rows(f.Context(), lakefmt.RowQuery{AsOf: lakefmt.Latest}) {
		f.must(err)
		rows = append(rows, f.text(view, record.Row))
	}
	verdict, err := f.replica().Verify(f.Context())
	f.must(err)
	if len(verdict.Problems) > 0 {
		f.Errorf("verify finds %v", verdict.Problems)
	}
	slices.Sort(rows)
	return rows
}

func (f *fixture) text(view *lake.View, row schema.Row) string {
	if row == nil {
		return ""
	}
	values, err := view.Schema().Split(row, nil)
	f.must(err)
	texts := make([]string, len(values))
	for i, v := range values {
		if v != nil {
			texts[i] = string(view.Schema().Columns[i].Type.AppendText(nil, v))
		}
	}
	return strings.Join(texts, ":")
}
