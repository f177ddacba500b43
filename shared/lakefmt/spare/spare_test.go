package spare

import (
	"runtime/debug"
	"slices"
	"testing"
)

func TestSlicesComeZeroedAndApart(t *testing.T) {
	var pool Pool[int]
	for range 3 {
		var loan Loan
		var lent [][]int
		for n := range 300 {
			s := pool.Make(&loan, n)
			if len(s) != n || cap(s) != n || slices.ContainsFunc(s, func(v int) bool { return v != 0 }) {
				t.Fatalf("for %d it gives %v, with room for %d", n, s, cap(s))
			}
			lent = append(lent, append(s[:0], slices.Repeat([]int{n}, n)...))
		}
		for n, s := range lent {
			if slices.ContainsFunc(s, func(v int) bool { return v != n }) {
				t.Fatalf("slice %d was overwritten: %v", n, s)
			}
		}
		loan.Return()
	}
}

func TestASliceOfAboutTheSameSizeIsLentAgain(t *testing.T) {
	var pool Pool[int]
	var loan Loan
	first := pool.Make(&loan, 1000)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	loan.Return()
	if again := pool.Make(&loan, 1010); &again[0] != &first[0] {
		t.Error("it made a new one")
	}
}

func TestOnlySmallBuffersAreReused(t *testing.T) {
	if small := Reuse(make([]byte, 10, 1<<20)); len(small) != 0 || cap(small) != 1<<20 {
		t.Errorf("a small buffer comes back with %d of %d bytes", len(small), cap(small))
	}
	if large := Reuse(make([]byte, 10, 4<<20)); large != nil {
		t.Error("a large buffer is kept")
	}
}
