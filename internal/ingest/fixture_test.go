package ingest_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// fixture is one replica on a store in memory.
type fixture struct {
	testing.TB
	*ingest.Service
	store storage.Store
	lake  *lake.Lake
	opts  ingest.Options
}

func newFixture(t testing.TB, tablesFile string, opts ingest.Options) *fixture {
	f := &fixture{TB: t, store: memory.New(time.Now), opts: opts}
	f.restart(tablesFile)
	return f
}

func (f *fixture) restart(tablesFile string) {
	var err error
	f.opts.Tables, err = tables.Load(tablesFile)
	f.check(err)
	f.lake = lake.Open(f.store, lake.Options{})
	f.Service, err = ingest.New(f.lake, f.opts)
	f.check(err)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) post(req ingest.Request, body []byte) (ingest.Answer, error) {
	return f.Body(f.Context(), req, ingest.Body{Reader: bytes.NewReader(body), Length: int64(len(body))})
}

// mustPost fails the test on a bad record too.
func (f *fixture) mustPost(req ingest.Request, body []byte) ingest.Answer {
	f.Helper()
	answer, err := f.post(req, body)
	f.check(err)
	if answer.DeadLettered > 0 {
		for _, name := range f.tables() {
			for letter := range f.view(name).DeadLetters(f.Context()) {
				f.Fatalf("%s is a dead letter: %s", letter.Place, letter.Reason)
			}
		}
	}
	return answer
}

func (f *fixture) tables() []string {
	names, err := f.lake.Tables(f.Context())
	f.check(err)
	return names
}

func (f *fixture) table(name string) *lake.Table {
	table, err := f.lake.Table(name)
	f.check(err)
	return table
}

func (f *fixture) view(name string) *lake.View {
	f.Helper()
	view, err := f.table(name).View(f.Context())
	f.check(err)
	return view
}

// rows returns a table's rows as JSON, sorted.
func (f *fixture) rows(name string) (rows []string) {
	f.Helper()
	view := f.view(name)
	plan, err := render.NewRows(view.Schema())
	f.check(err)
	for record, err := range view.Rows(f.Context(), lakefmt.RowQuery{AsOf: lakefmt.Latest}) {
		f.check(err)
		row, err := plan.AppendJSON(nil, record.Row)
		f.check(err)
		rows = append(rows, string(row))
	}
	slices.Sort(rows)
	return rows
}

// feed returns all of a table's changes as JSON, one per line.
func (f *fixture) feed(name string, format render.Format, net bool) (lines []byte) {
	f.Helper()
	view := f.view(name)
	plan, err := render.NewChanges(render.Table{Name: name, Schema: view.Schema(), Key: view.Config().Key}, format)
	f.check(err)
	for change, err := range view.Changes(f.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest, Net: net}) {
		f.check(err)
		lines, err = plan.AppendJSON(lines, change, false, "\n")
		f.check(err)
		lines = append(lines, '\n')
	}
	return lines
}

func (f *fixture) upkeep(name string) {
	_, err := f.table(name).Compact(f.Context(), lakefmt.RunOptions{Force: true})
	f.check(err)
	_, err = f.table(name).Clean(f.Context(), lakefmt.RunOptions{Force: true})
	f.check(err)
}
