package workload

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"
	"time"
)

// The figures are those that docs/performance.md states.
func TestTheWorkloadIsAsDescribed(t *testing.T) {
	const rows, changes = 50_000, 2000
	source := New(Options{Rows: rows})
	for range source.Snapshot(rows / 3) {
	}
	batch := source.Changes(changes)
	shares := map[string]float64{}
	for line := range bytes.Lines(batch) {
		var event struct {
			Op    string
			After struct {
				ID int `json:"order_id"`
			}
		}
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		shares[event.Op] += 1.0 / changes
		if event.Op == "u" && event.After.ID > rows*9/10 {
			shares["recent"] += 1.0 / changes
		}
	}
	for name, want := range map[string]float64{"c": 0.2, "u": 0.7, "d": 0.1, "recent": 0.7 * 0.82} {
		if math.Abs(shares[name]-want) > 0.03 {
			t.Errorf("%s has a share of %.2f, want %.2f", name, shares[name], want)
		}
	}
	if size := len(batch) / changes; size < 560 || size > 600 {
		t.Errorf("events have %d bytes, want about 580", size)
	}
	if got, want := source.Digest().Rows, int64(math.Round(rows+changes*(shares["c"]-shares["d"]))); got != want {
		t.Errorf("%d rows are left, want %d", got, want)
	}
	if last := time.UnixMicro(source.row(len(source.written) - 1).CreatedAt); int(last.Sub(firstDay).Hours()/24) != Days-1 {
		t.Errorf("the newest order is of %v, want the last day", last)
	}
}

func TestEveryVariantIsJSONAndRepeats(t *testing.T) {
	generate := func() []byte {
		source := New(Options{Rows: 10, UUIDKeys: true, Even: true, Schemas: true})
		for range source.Snapshot(10) {
		}
		return source.Changes(50)
	}
	if !bytes.Equal(generate(), generate()) {
		t.Error("two runs differ")
	}
	for line := range bytes.Lines(generate()) {
		if !json.Valid(line) {
			t.Fatalf("not JSON: %s", line)
		}
	}
}
