//go:build conformance

package conformance

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

// A site is an empty lake, and the settings that lead cdclake to it.
type site struct {
	url   string
	store storage.Store
	env   []string
	// binary is the cdclake that serve and run start.
	binary string
}

func inFolder(t *testing.T) site {
	dir := t.TempDir()
	store, err := folder.Open(dir)
	check(t, err)
	return site{dir, store, []string{"LAKE_URL=" + dir}, binary}
}

func inBucket(t *testing.T) site {
	prefix := rand.Text()
	store, err := s3.Open(bucket.Config(prefix))
	check(t, err)
	return site{bucket.URL(prefix), store, bucket.Env(prefix), binary}
}

// with sets the tables file.
func (s site) with(tables string) site {
	s.env = append(slices.Clip(s.env), "LAKE_TABLES="+tables+"\n")
	return s
}

// A table is reached through a running `cdclake serve`.
type table struct {
	site
	server *testbed.Server
	name   string
}

func (s site) serve(t *testing.T, name string) table {
	t.Helper()
	server, err := testbed.Serve(s.binary, s.env, "--no-cron")
	check(t, err)
	t.Cleanup(server.Kill)
	return table{s, server, name}
}

// post sends lines to the ingestor, which must take them all.
func (tb table) post(t *testing.T, parameters string, lines ...string) {
	t.Helper()
	contentType := "application/json"
	if len(lines) > 0 && strings.HasPrefix(lines[0], `{"topic"`) {
		contentType = testbed.KafkaJSON
	}
	var answer struct {
		DeadLettered int `json:"dead_lettered"`
	}
	body := []byte(strings.Join(lines, "\n"))
	check(t, tb.server.Call(&answer, http.MethodPost, "cdc-ingestor?"+parameters, body, "Content-Type", contentType))
	if answer.DeadLettered > 0 {
		t.Fatalf("%d records were set aside:\n%s", answer.DeadLettered, tb.run(t, "dead-letters", tb.name))
	}
}

// send posts to this table, whatever the lines say of their source.
func (tb table) send(t *testing.T, lines ...string) {
	t.Helper()
	tb.post(t, "table="+tb.name, lines...)
}

func (tb table) query(t *testing.T, result any, route, parameters string) {
	t.Helper()
	check(t, tb.server.Call(result, http.MethodGet, "cdc-query"+route+"?table="+tb.name+parameters, nil))
}

// compact leaves every row in a base file.
func (tb table) compact(t *testing.T) {
	t.Helper()
	check(t, tb.server.Call(new(any), http.MethodPost, "compactor?force=true&table="+tb.name, nil))
	for _, group := range tb.view(t).Status().Groups {
		if group.Logs > 0 {
			t.Fatalf("a forced compaction left logs: %+v", group)
		}
	}
}

func (tb table) view(t *testing.T) *lake.View {
	t.Helper()
	handle, err := lake.Open(tb.store, lake.Options{}).Table(tb.name)
	check(t, err)
	view, err := handle.View(t.Context())
	check(t, err)
	return view
}

func (tb table) timeline(t *testing.T) []lakefmt.TimelineEntry {
	t.Helper()
	var entries []lakefmt.TimelineEntry
	for entry, err := range tb.view(t).Timeline(t.Context(), lakefmt.Beginning) {
		check(t, err)
		entries = append(entries, entry)
	}
	return entries
}

// run runs a verb of the CLI on the site, and returns its output.
func (s site) run(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd := testbed.Command(s.env, s.binary, args...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("cdclake %s: %v\n%s%s", strings.Join(args, " "), err, out, &complaint)
	}
	return out
}
