package ingest_test

import (
	"bytes"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// The first release set aside a tombstone whose key is not the table's, so a table may still have one.
func TestAnOldTombstoneThatNamesNoRowHoldsUpNoReplay(t *testing.T) {
	f := newFixture(t, "defaults: {key: [ring]}\n", ingest.Options{})
	_, err := f.post(ingest.Request{}, []byte(`
		{"topic":"hens","partition":0,"offset":0,"key":{"id":1},"value":{"ring":1,"eggs":1}}
		{"topic":"hens","partition":0,"offset":1,"key":{"id":2},"value":{"ring":2,"eggs":"many"}}`))
	f.check(err)
	var old lakefmt.DeadLetter
	for letter, err := range f.view("hens").DeadLetters(t.Context()) {
		f.check(err)
		raw := bytes.Replace(letter.Raw, []byte(`{"ring":2,"eggs":"many"}`), []byte("null"), 1)
		old = lakefmt.DeadLetter{Place: letter.Place, Reason: "a delete needs the key", Raw: raw, Format: letter.Format}
	}
	_, err = f.table("hens").Write(t.Context(), &lakefmt.Batch{Bad: []lakefmt.DeadLetter{old}})
	f.check(err)

	f.restart("defaults: {key: [ring], columns: {eggs: string}}\n")
	replayed, err := f.Replay(t.Context(), "hens", nil)
	if rows := f.rows("hens"); err != nil || len(replayed.Unmended) != 1 || len(rows) != 2 {
		t.Errorf("the replay gives %+v, %v, and the rows %v", replayed, err, rows)
	}
}
