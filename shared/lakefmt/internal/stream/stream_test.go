package stream

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSorterIsStableAtAnyBudget(t *testing.T) {
	for _, budget := range []int64{1, 300, 1 << 20} {
		folder, rng := t.TempDir(), rand.New(rand.NewPCG(1, 1))
		ctx, _ := within(t, budget, folder)
		sorter := NewSorter(ctx)
		var want, got []string
		for i := range 500 {
			key, value := fmt.Sprintf("%02d", rng.IntN(50)), fmt.Sprintf("%03d", i)
			want = append(want, key+value)
			if err := sorter.Add([]byte(key), []byte(value)); err != nil {
				t.Fatal(err)
			}
		}
		err := Each(sorter.Sorted(), func(p Pair) error {
			got = append(got, string(p.Key)+string(p.Value))
			return nil
		})
		slices.Sort(want)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("budget %d: got %v, %v", budget, got, err)
		}
		sorter.Close()
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("budget %d leaves %v", budget, left)
		}
	}
}

func TestSorterNamesTheRemedyWhenItCannotSpill(t *testing.T) {
	ctx, _ := within(t, 1, t.TempDir()+"/missing")
	err := NewSorter(ctx).Add([]byte("k"), nil)
	if err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}

func TestAheadKeepsOrderAndBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held, most atomic.Int64
		failure := errors.New("the load failed")
		load := func(_ context.Context, n int) (int, error) {
			most.Store(max(most.Load(), held.Add(1)))
			time.Sleep(time.Duration(100 - n))
			if n == 8 {
				return 0, failure
			}
			return n, nil
		}
		var got []int
		ctx, _ := within(t, 30, "")
		err := Each(Ahead(ctx, Values([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), func(int) int64 { return 10 }, load), func(n int) error {
			held.Add(-1)
			got = append(got, n)
			return nil
		})
		if !errors.Is(err, failure) || !slices.Equal(got, []int{0, 1, 2, 3, 4, 5, 6, 7}) || most.Load() < 2 || most.Load() > 3 {
			t.Errorf("got %v, %v, with %d at once", got, err, most.Load())
		}
	})
}
