//go:build conformance

package conformance

import (
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// buildWithSQL compiles the cdclake in a folder of sources.
func buildWithSQL(t *testing.T, sources string) string {
	built := filepath.Join(t.TempDir(), "cdclake")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-tags=sql", "-o", built, "./cmd/cdclake")
	cmd.Dir = sources
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build in %s: %v\n%s", sources, err, out)
	}
	return built
}

func (s site) objects(t *testing.T) map[string]string {
	t.Helper()
	listed, err := s.store.List(t.Context(), storage.Listing{})
	check(t, err)
	all := map[string]string{}
	for _, object := range listed {
		body, err := s.store.Get(t.Context(), object.Key)
		check(t, err)
		all[object.Key] = string(body)
	}
	return all
}

func (s site) lakeKeys(t *testing.T, folder string) (keys []string) {
	t.Helper()
	listed, err := s.store.List(t.Context(), storage.Listing{Folder: folder})
	check(t, err)
	for _, object := range listed {
		keys = append(keys, object.Key)
	}
	return keys
}

// dieAfterCommit leaves of a write only what a process would that died as soon as it had committed.
func (s site) dieAfterCommit(t *testing.T, write func()) {
	t.Helper()
	before := s.lakeKeys(t, "")
	write()
	lost := slices.DeleteFunc(s.lakeKeys(t, ""), func(key string) bool {
		return slices.Contains(before, key) || strings.Contains(key, "/cdclake/journal/") || strings.Contains(key, "/cdclake/uploads/")
	})
	if len(lost) == 0 {
		t.Fatal("the write published nothing")
	}
	for _, key := range lost {
		check(t, s.store.Delete(t.Context(), key))
	}
}

// postRecord sends one Kafka record, which the ingestor spools.
func (tb table) postRecord(t *testing.T, offset int, value string) {
	t.Helper()
	check(t, tb.server.Call(new(any), http.MethodPost, "cdc-ingestor?table="+tb.name, []byte(value),
		"X-Topic", "pg.public.t", "X-Kafka-Partition", "0", "X-Kafka-Offset", strconv.Itoa(offset)))
}

// leaveSpooled gives the lake a record that no drain has taken. It is spooled in
// another lake, where a table with no key holds it up, so that no race decides.
func (tb table) leaveSpooled(t *testing.T, offset int, value string) {
	t.Helper()
	elsewhere := inFolder(t).with("tables: {other: {key: [id]}}")
	elsewhere.binary = tb.binary
	ingestor := elsewhere.serve(t, tb.name)
	ingestor.postRecord(t, offset, value)
	ingestor.server.Kill()
	for _, key := range elsewhere.lakeKeys(t, spoolFolder) {
		body, err := elsewhere.store.Get(t.Context(), key)
		check(t, err)
		check(t, tb.store.Create(t.Context(), key, body))
	}
	if len(tb.lakeKeys(t, spoolFolder)) == 0 {
		t.Fatal("the record did not stay in the spool")
	}
}

const spoolFolder = ".cdclake/spool/"

// refusal is how the release says that it cannot read a table.
const refusal = "it has format version 2 and this release reads 1, so upgrade cdclake"

// expectColdRefusals runs each verb of the release on an upgraded table.
func (tb table) expectColdRefusals(t *testing.T, change string) {
	t.Helper()
	for _, args := range [][]string{
		{"ingest", tb.name, "-"}, {"compact", tb.name, "--force"}, {"compact"}, {"clean", tb.name, "--force"}, {"clean"},
		{"sql", "--run"}, {"sql", "DELETE FROM " + tb.name}, {"apply", "--yes"}, {"dead-letters", tb.name, "--discard"},
		{"rows", tb.name}, {"changes", tb.name}, {"verify", tb.name}, {"status"},
	} {
		cmd := testbed.Command(tb.env, tb.binary, args...)
		cmd.Stdin = strings.NewReader(change)
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), refusal) {
			t.Errorf("the release's %q ended with %v, and said:\n%s", args, err, out)
		}
	}
}

// expectWarmRefusals calls each function of a process of the release that was running before the upgrade.
func (tb table) expectWarmRefusals(t *testing.T, change string) {
	t.Helper()
	for _, call := range []struct {
		method, function, body string
		run                    bool
	}{
		{http.MethodPost, "cdc-ingestor?table=" + tb.name, change, false},
		{http.MethodPost, "cleaner?force=true", "", true},
		{http.MethodPost, "compactor?force=true", "", true},
		{http.MethodPost, "cdc-sql", "", true},
		{http.MethodGet, "cdc-query/rows?table=" + tb.name, "", false},
	} {
		answer, err := tb.server.Open(call.method, call.function, []byte(call.body))
		if err != nil {
			if !strings.Contains(err.Error(), refusal) {
				t.Errorf("the release's refusal gives no remedy: %v", err)
			}
			continue
		}
		// A run of a service or of the streams answers 200, with the error of each table or stream.
		said, err := io.ReadAll(answer)
		check(t, err)
		check(t, answer.Close())
		if !call.run || !strings.Contains(string(said), refusal) {
			t.Errorf("the release's %s succeeded: %s", call.function, said)
		}
	}
}

// harmless matches what a process may leave although it commits nothing: probes of the store, reports of lag, and spooled records.
var harmless = regexp.MustCompile(`/\.hoodie/cdclake/(proof$|clock/)|^\.cdclake/(lags|spool)/`)

// expectUntouched fails if act removes or changes an object, or adds one that is not harmless.
func (s site) expectUntouched(t *testing.T, when string, act func()) {
	t.Helper()
	before := s.objects(t)
	act()
	after := s.objects(t)
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if after[key] != before[key] && !strings.HasPrefix(key, ".cdclake/lags/") {
			t.Errorf("%s, %s was removed or changed", when, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if _, old := before[key]; !old && !harmless.MatchString(key) {
			t.Errorf("%s, %s was added", when, key)
		}
	}
}
