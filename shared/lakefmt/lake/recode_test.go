package lake_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// rationedStore refuses base files once it has stored so many.
type rationedStore struct {
	storage.Store
	// mu spans a create. A refusal would otherwise cancel one beside it, which had used its ration.
	mu   sync.Mutex
	left int
}

func (s *rationedStore) Create(ctx context.Context, key string, body []byte) error {
	if !strings.HasSuffix(key, ".parquet") {
		return s.Store.Create(ctx, key, body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left == 0 {
		return errors.New("no more base files")
	}
	err := s.Store.Create(ctx, key, body)
	if err == nil {
		s.left--
	}
	return err
}

func (s *rationedStore) allow(files int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = files
}

// There are more partitions than one ordinary compaction takes.
func TestATypeThatHudiCannotFollowIsPublishedWithAllItsFiles(t *testing.T) {
	const partitions = 40
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store := &rationedStore{Store: memory.New(time.Now)}
	store.allow(partitions + 35)
	open := func() *lake.Table {
		l := lake.Open(store, lake.Options{})
		t.Cleanup(func() { _ = l.Close(context.Background()) })
		table, err := l.Table("t")
		must(nil, err)
		return table
	}
	commitsWithTimestamps := func() (n int) {
		objects, err := store.List(t.Context(), storage.Listing{Folder: "t/.hoodie/timeline/"})
		must(nil, err)
		for _, object := range objects {
			body, err := store.Get(t.Context(), object.Key)
			must(nil, err)
			if strings.Contains(string(body), "timestamp-micros") {
				n++
			}
		}
		return n
	}
	config := lakefmt.DefaultConfig()
	config.Key, config.Partition = []string{"id"}, []lakefmt.PartitionField{{Name: "p"}}
	batch := func(dayType string, rows int64) *lakefmt.Batch {
		b, shape := &lakefmt.Batch{Config: &config}, &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "p bigint", "day "+dayType), Whole: true}
		for id := range rows {
			b.Events = append(b.Events, lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendInt(id).AppendInt(id).AppendInt(1)})
		}
		return b
	}
	table := open()
	must(table.Write(t.Context(), batch("date", partitions)))
	for _, dayType := range []string{"timestamptz", "date"} {
		if _, err := table.Write(t.Context(), batch(dayType, 1)); err == nil || commitsWithTimestamps() > 0 {
			t.Fatalf("with files left to rewrite, a write of a %s gives %v, and %d commits have the new type", dayType, err, commitsWithTimestamps())
		}
	}

	store.allow(partitions - 35)
	table = open()
	must(table.Compact(t.Context(), lakefmt.RunOptions{}))
	if n := commitsWithTimestamps(); n != 1 {
		t.Errorf("%d commits have the new type", n)
	}
	must(table.Write(t.Context(), batch("timestamptz", 1)))
	if verdict, err := table.Verify(t.Context()); err != nil || len(verdict.Problems) > 0 || verdict.Rows != partitions {
		t.Errorf("verify gives %+v, %v", verdict, err)
	}
}
