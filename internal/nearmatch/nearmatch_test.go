package nearmatch_test

import (
	"testing"

	"github.com/cdclake/cdclake/internal/nearmatch"
)

func TestClosest(t *testing.T) {
	known := []string{"format", "from", "to", "orders", "order_items"}
	for word, want := range map[string]string{
		"form": "from", "FORMAT": "format", "ordres": "orders", "order": "orders", "too": "to",
		"order_item": "order_items", "customers": "", "x": "", "": "",
	} {
		if got, ok := nearmatch.Closest(word, known); got != want || ok != (want != "") {
			t.Errorf("Closest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
