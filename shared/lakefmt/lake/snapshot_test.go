package lake_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// interruptedStore runs a function once, before the next journal entry is created.
type interruptedStore struct {
	storage.Store
	next chan func()
}

func (s *interruptedStore) Create(ctx context.Context, key string, body []byte) error {
	if strings.Contains(key, "/journal/") {
		select {
		case interrupt := <-s.next:
			interrupt()
		default:
		}
	}
	return s.Store.Create(ctx, key, body)
}

// The lacking rows are far more than one commit may hold, and one of them is written again while they are being removed.
func TestALargeSnapshotIsFinishedInStepsBesideAWriter(t *testing.T) {
	const rows, kept, perBatch = 2000, 1200, 100
	store := &interruptedStore{Store: memory.New(time.Now), next: make(chan func(), 1)}
	open := func(s storage.Store) *lake.Table {
		l := lake.Open(s, lake.Options{Memory: 16 << 20})
		t.Cleanup(func() { _ = l.Close(context.Background()) })
		table, err := l.Table("t")
		if err != nil {
			t.Fatal(err)
		}
		return table
	}
	config, writer, note := lakefmt.DefaultConfig(), open(store.Store), strings.Repeat("x", 4000)
	config.Key = []string{"id"}
	write := func(from, to int, position lakefmt.Position) {
		for ; from < to; from += perBatch {
			events := puts(from, min(perBatch, to-from), note)
			for i := range events {
				events[i].Position, events[i].Position.Last = position, position.Snapshot && from+i == to-1
			}
			if _, err := writer.Write(t.Context(), &lakefmt.Batch{Config: &config, Events: events}); err != nil {
				t.Error(err)
			}
		}
	}
	write(0, rows, lakefmt.Position{Log: 10, Time: 1000})
	write(0, kept, lakefmt.Position{Log: 20, Time: 2000, Snapshot: true})
	store.next <- func() { write(kept, kept+1, lakefmt.Position{Log: 30, Time: 3000}) }

	reports, err := open(store).FinishSnapshots(t.Context(), lakefmt.FinishOptions{})
	if err != nil || len(reports) != 1 || reports[0].Lacking != rows-kept || reports[0].Removed != rows-kept-1 || !reports[0].Finished {
		t.Fatalf("got %+v, %v", reports, err)
	}
	view, err := open(store.Store).View(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if status := view.Status(); status.Rows != kept+1 || len(status.Notices) > 0 {
		t.Errorf("%d rows are left, with the notices %v", status.Rows, status.Notices)
	}
	for entry, err := range view.Timeline(t.Context(), lakefmt.Beginning) {
		if err != nil || entry.Deleted*int64(len(note)) > 2<<20 {
			t.Errorf("one commit deletes %d rows (%v)", entry.Deleted, err)
		}
	}
}
