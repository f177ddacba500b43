package ingest_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const largeRows = 40

func forEachRow(format string) (text string) {
	for id := range largeRows {
		text += fmt.Sprintf(format+"\n", id)
	}
	return text
}

// withLargeRows has a table t whose rows are far too large to change in one commit.
func withLargeRows(t *testing.T) *fixture {
	f := newFixture(t, "defaults: {key: [id]}", ingest.Options{})
	var (
		options lake.Options
		err     error
	)
	options.Tuning.MaxImageBytes = 50_000
	f.lake = lake.Open(f.store, options)
	f.Service, err = ingest.New(f.lake, f.opts)
	f.check(err)
	f.putLargeRows()
	return f
}

func (f *fixture) putLargeRows() {
	f.mustPost(ingest.Request{Table: "t", Input: "rows"}, []byte(forEachRow(`{"id":%d,"text":"`+strings.Repeat("x", 5000)+`"}`)))
}

func TestALoadHalvesAndIsNotRepeated(t *testing.T) {
	f := withLargeRows(t)
	req, keys := ingest.Request{Table: "t", Input: "rows", Op: "delete", IdempotencyKey: "k"}, forEachRow(`{"id":%d}`)
	load := func(text string) (ingest.Answer, error) {
		answer, _, err := f.Load(t.Context(), req, []io.Reader{strings.NewReader(text)}, func(ingest.Answer) {})
		return answer, err
	}
	if _, err := f.post(req, []byte(keys)); !errors.Is(err, lakefmt.ErrTooLarge) {
		t.Fatalf("a body gives %v", err)
	}
	if answer, err := load(keys); err != nil || answer.Commits[0].Deleted != largeRows || len(f.rows("t")) > 0 {
		t.Fatalf("the load gives %+v, %v", answer, err)
	}
	// With small rows the repeat would fit one commit.
	f.mustPost(ingest.Request{Table: "t", Input: "rows"}, []byte(keys))
	if answer, err := load(keys); err != nil || answer.Skipped["replay"] != largeRows {
		t.Errorf("the repeat gives %+v, %v", answer, err)
	}
	if _, err := load(keys + keys); !errors.Is(err, lakefmt.ErrConflict) || len(f.rows("t")) != largeRows {
		t.Errorf("other input under the key gives %v, and leaves %d rows", err, len(f.rows("t")))
	}
}

func TestAReplayHalves(t *testing.T) {
	f := withLargeRows(t)
	var batch lakefmt.Batch
	for record := range strings.Lines(forEachRow(`{"id":%d}`)) {
		batch.Bad = append(batch.Bad, lakefmt.DeadLetter{Reason: "a setting", Raw: []byte(record), Format: "text?input=rows&op=delete"})
	}
	_, err := f.table("t").Write(t.Context(), &batch)
	f.check(err)
	replayed, err := f.Replay(t.Context(), "t", nil)
	f.check(err)
	if status := f.view("t").Status(); replayed.Received != largeRows || status.Rows != 0 || status.DeadLetters != 0 {
		t.Errorf("%+v leaves %d rows and %d dead letters", replayed, status.Rows, status.DeadLetters)
	}
}
