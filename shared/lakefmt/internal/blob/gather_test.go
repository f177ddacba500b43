package blob_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

type counting struct {
	storage.Store
	requests atomic.Int64
}

func (s *counting) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	s.requests.Add(1)
	return s.Store.GetRange(ctx, key, offset, length)
}

func TestSectionsAreJoinedAndCachedOnceAccepted(t *testing.T) {
	const size = 512 << 10
	object, store := make([]byte, 40*size-9), &counting{Store: memory.New(nil)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(object)
	if err := store.Create(t.Context(), "f", object); err != nil {
		t.Fatal(err)
	}
	blobs := blob.NewStore(store, blob.Caches{Sections: cache.NewObjects(nil, 64<<20)}, time.Minute, rand.Uint64)
	refusal, seen := errors.New("refused"), map[int64]bool{}
	for _, step := range []struct {
		sections []int64
		answer   error
		requests int64
	}{
		{[]int64{2}, refusal, 1},
		{[]int64{2}, nil, 1},
		{[]int64{0, 1, 2, 3, 4, 5, 6, 7}, nil, 3},
		{[]int64{1, 4, 7}, nil, 0},
		{[]int64{7, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 38, 39}, nil, 11},
	} {
		var ranges []storage.Range
		for _, n := range step.sections {
			ranges = append(ranges, storage.Range{Offset: n * size, Length: size})
		}
		next := 0
		err := blobs.Sections(t.Context(), "f", ranges, func(i int, b []byte, accepted bool) error {
			if accepted != seen[step.sections[i]] {
				t.Errorf("%v: range %d comes as accepted %t", step.sections, i, accepted)
			}
			seen[step.sections[i]] = step.answer == nil
			if from := ranges[i].Offset; i != next || !bytes.Equal(b, object[from:min(from+size, int64(len(object)))]) {
				t.Errorf("%v: call %d has %d wrong bytes, for range %d", step.sections, next, len(b), i)
			}
			next++
			return step.answer
		})
		if n := store.requests.Swap(0); !errors.Is(err, step.answer) || n != step.requests || next != len(ranges) {
			t.Errorf("%v: %d calls after %d requests, and %v", step.sections, next, n, err)
		}
	}
}
