package nexmark

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
)

func TestEventsComeInNexmarksProportionsAndNameOnlyWhatExists(t *testing.T) {
	batch := New().Next(5000)
	for i, want := range []int{100, 300, 4600} {
		if got := bytes.Count(batch[i], []byte("\n")); got != want {
			t.Errorf("%s has %d rows, want %d", Tables[i], got, want)
		}
		for line := range bytes.Lines(batch[i]) {
			var row struct{ Auction, Bidder, Seller uint }
			if err := json.Unmarshal(line, &row); err != nil || row.Auction >= 300 || max(row.Bidder, row.Seller) >= 100 {
				t.Fatalf("%s: %v", line, err)
			}
		}
	}
	g := New()
	if bids := slices.Concat(g.Next(1234)[2], g.Next(5000 - 1234)[2]); !bytes.Equal(bids, batch[2]) {
		t.Error("the events depend on the size of the batches")
	}
}

func TestEveryQueryButTheOneOnProcessingTimeIsThere(t *testing.T) {
	var got, want []string
	for _, q := range Queries() {
		got = append(got, q.Name)
	}
	for n := range 23 {
		if n != 12 {
			want = append(want, fmt.Sprint("q", n))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
