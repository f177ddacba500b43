package ingest_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const (
	maskKey = "LAKE_MASK_KEY=the first key"
	// Every clear value of a masked column has this in it.
	telltale = "SECRET"
)

// tappedStore remembers all that was ever created, deleted objects too.
type tappedStore struct {
	storage.Store
	mu      sync.Mutex
	created map[string][]byte
}

func newTappedStore() *tappedStore {
	return &tappedStore{Store: memory.New(nil), created: map[string][]byte{}}
}

func (s *tappedStore) Create(ctx context.Context, key string, body []byte) error {
	err := s.Store.Create(ctx, key, body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.created[key] = bytes.Clone(body)
	}
	return err
}

// forgetDeleted leaves only what is still stored.
func (s *tappedStore) forgetDeleted(ctx context.Context) {
	maps.DeleteFunc(s.created, func(key string, _ []byte) bool {
		_, err := s.Stat(ctx, key)
		return err != nil
	})
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{8,}={0,2}`)

// shows looks for the telltale in an object, in its frames and in base64 at any depth.
func shows(b []byte) bool {
	const header = 10
	if bytes.Contains(b, []byte(telltale)) {
		return true
	}
	for bytes.HasPrefix(b, []byte("CDCL")) && len(b) > header {
		end := header + int(binary.LittleEndian.Uint32(b[6:]))
		payload := b[header:end]
		switch b[5] {
		case 1:
			payload, _ = s2.Decode(nil, payload)
		case 2:
			payload, _ = zstd.DecodeTo(nil, payload)
		}
		if shows(payload) {
			return true
		}
		b = b[end+4:]
	}
	return slices.ContainsFunc(base64Run.FindAll(b, -1), func(run []byte) bool {
		decoded, err := base64.StdEncoding.AppendDecode(nil, run)
		return err == nil && shows(decoded)
	})
}

// leaks lists the objects that have had a clear value, and forgets all.
func (s *tappedStore) leaks() (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, body := range s.created {
		if shows(body) || strings.Contains(key, telltale) {
			keys = append(keys, key)
		}
	}
	clear(s.created)
	return keys
}

// masked is a replica whose tests must store no clear value.
type masked struct {
	*testing.T
	*app.App
	store *tappedStore
}

func newMasked(t *testing.T, tables string, variables ...string) masked {
	m := masked{T: t, store: newTappedStore()}
	t.Cleanup(func() {
		if keys := m.store.leaks(); keys != nil {
			t.Errorf("clear values were stored in %q", keys)
		}
	})
	return m.replica(tables, append(variables, maskKey)...)
}

func (m masked) replica(tables string, variables ...string) masked {
	variables = append(variables, "LAKE_TABLES=defaults: {publish: {formats: [hudi]}}\n"+tables)
	m.App = apptest.With(m.T, app.Options{Store: m.store}, variables...)
	return m
}

// send fails the test if the answer or the error quotes a clear value.
func (m masked) send(req ingest.Request, lines ...string) error {
	m.Helper()
	answer, err := m.Ingest.Body(m.Context(), req, ingest.Body{Reader: strings.NewReader(strings.Join(lines, "\n"))})
	if said := fmt.Sprint(answer.FirstBad, err); strings.Contains(said, telltale) {
		m.Errorf("the answer has a clear value: %s", said)
	}
	return err
}

func (m masked) plain(table string, rows ...string) {
	m.Helper()
	m.must(m.send(ingest.Request{Table: table, Input: "rows"}, rows...))
}

func (m masked) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m masked) view(table string) *lake.View {
	m.Helper()
	view, err := m.View(m.Context(), table)
	m.must(err)
	return view
}

// apply does what the verb does.
func (m masked) apply(name string) error {
	table, err := m.Lake.Table(name)
	m.must(err)
	_, err = table.Configure(m.Context(), new(m.Tables.Config(name, m.view(name).Config())), false)
	return err
}

// rows gives each row as name=text pairs, sorted.
func (m masked) rows() (rows []string) {
	m.Helper()
	view := m.view("t")
	s := view.Schema()
	for record, err := range view.Rows(m.Context(), lakefmt.RowQuery{AsOf: lakefmt.Latest}) {
		m.must(err)
		values, err := s.Split(record.Row, nil)
		m.must(err)
		var pairs []string
		for i, c := range s.Columns {
			text := []byte("null")
			if values[i] != nil {
				text = c.Type.AppendCanonical(nil, values[i])
			}
			pairs = append(pairs, c.Name+"="+string(text))
		}
		rows = append(rows, strings.Join(pairs, " "))
	}
	slices.Sort(rows)
	return rows
}

// expect takes the rows of table t, in which #(text) stands for the hash of text.
func (m masked) expect(want ...string) {
	m.Helper()
	masker, err := m.view("t").Masker()
	m.must(err)
	for i := range want {
		want[i] = hashOf.ReplaceAllStringFunc(want[i], func(call string) string {
			return string(masker.AppendText(nil, lakefmt.MaskHash, []byte(call[2:len(call)-1])))
		})
	}
	slices.Sort(want)
	if got := m.rows(); !slices.Equal(got, want) {
		m.Errorf("the table has\n%q, want\n%q", got, want)
	}
}

var hashOf = regexp.MustCompile(`#\([^)]*\)`)

func (m masked) expectWarnings(want ...string) {
	m.Helper()
	var got []string
	for _, notice := range m.view("t").Status().Notices {
		if notice.Urgent {
			got = append(got, notice.Code+" "+notice.Subject)
		}
	}
	if !slices.Equal(got, want) {
		m.Errorf("the table has the warnings %q, want %q", got, want)
	}
}

func (m masked) letters() (letters []lakefmt.DeadLetter) {
	for letter, err := range m.view("t").DeadLetters(m.Context()) {
		m.must(err)
		letters = append(letters, letter)
	}
	return letters
}

func (m masked) refuses(err error, texts ...string) {
	m.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			m.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}

// pgEvent is PostgreSQL's event with no schema.
func pgEvent(op string, lsn int, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","name":"db","schema":"public","table":"t","ts_ms":1,"lsn":%d}}`, op, before, after, lsn)
}
