package ingest

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// With an idempotency key, a repeat of a load must give the same batches, from a file or from a pipe.
func TestABatchDoesNotDependOnHowInputArrives(t *testing.T) {
	text := strings.Repeat("{}\n", 200_000)
	firstBatch := func(r io.Reader) int {
		ahead := newReadAhead(t.Context(), r, false, nil)
		batch, _, err := ahead.more(t.Context(), nil, 100_000)
		if err != nil {
			t.Fatal(err)
		}
		return len(batch)
	}
	whole, dripped := firstBatch(strings.NewReader(text)), firstBatch(iotest.OneByteReader(strings.NewReader(text)))
	if whole != dripped || whole == len(text) {
		t.Errorf("of %d bytes, the first batch has %d when read at once and %d when read byte by byte", len(text), whole, dripped)
	}
}
