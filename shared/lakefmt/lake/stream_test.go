package lake_test

import (
	"context"
	"encoding/hex"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// metered counts the bytes that are read, and remembers the largest answer.
type metered struct {
	storage.Store
	total, largest atomic.Int64
}

func (m *metered) note(b []byte, err error) ([]byte, error) {
	m.total.Add(int64(len(b)))
	for old := m.largest.Load(); int64(len(b)) > old && !m.largest.CompareAndSwap(old, int64(len(b))); {
		old = m.largest.Load()
	}
	return b, err
}

func (m *metered) Get(ctx context.Context, key string) ([]byte, error) {
	return m.note(m.Store.Get(ctx, key))
}

func (m *metered) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	return m.note(m.Store.GetRange(ctx, key, offset, length))
}

func TestFilesAreReadBitByBit(t *testing.T) {
	const rows, rowBytes, commits = 6000, 4000, 2
	for _, mode := range []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.OpKeyOnly} {
		f, store, random := newFixture(t), &metered{Store: memory.New(nil)}, rand.NewChaCha8([32]byte{})
		f.config.Logging, f.config.Compact.GroupSize, f.config.Publish.Formats = mode, 1<<30, []lakefmt.Format{lakefmt.Hudi}
		open := func(budget int64) *lake.Table {
			table, err := lake.Open(store, lake.Options{Memory: budget, Scratch: t.TempDir()}).Table("notes")
			f.must(err)
			return table
		}
		f.write(open(0), puts(0, rows, "")...)
		for c := range commits {
			var events []lakefmt.Event
			for id, note := c, make([]byte, rowBytes/2); id < rows; id += commits {
				_, _ = random.Read(note)
				events = append(events, put(id, hex.EncodeToString(note), 0))
			}
			f.write(open(0), events...)
		}
		// expect holds a cold replica with little memory to small reads, and to a total.
		expect := func(what string, total int64, run func(*lake.Table, *lake.View) (count int), want int) {
			table := open(64 << 20)
			view, err := table.View(t.Context())
			f.must(err)
			store.total.Store(0)
			store.largest.Store(0)
			if got := run(table, view); got != want || store.total.Load() > total || store.largest.Load() > 2<<20 {
				t.Errorf("%s, %s: %d of %d, from %d bytes, %d at once", mode, what, got, want, store.total.Load(), store.largest.Load())
			}
		}
		page := func(limit int) func(*lake.Table, *lake.View) int {
			return func(_ *lake.Table, view *lake.View) (n int) {
				for record, err := range view.Rows(t.Context(), lakefmt.RowQuery{AsOf: lakefmt.Latest}) {
					f.must(err)
					n++
					if n == limit || len(record.Row) < rowBytes {
						break
					}
				}
				return n
			}
		}
		feed := func(_ *lake.Table, view *lake.View) (n int) {
			for change, err := range view.Changes(t.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest}) {
				f.must(err)
				n += len(change.After) / rowBytes
			}
			return n
		}
		const all = rows * rowBytes
		expect("ten rows in logs", 1<<20, page(10), 10)
		expect("all rows in logs", all*5/4, page(0), rows)
		expect("the feed", 3*all, feed, rows)
		expect("the compactor", 5*all, func(table *lake.Table, _ *lake.View) int {
			_, err := table.Compact(t.Context(), lakefmt.RunOptions{Force: true})
			f.must(err)
			return 0
		}, 0)
		expect("ten rows in a base file", 1<<20, page(10), 10)
		expect("all rows in a base file", all, page(0), rows)
		expect("the packed feed", all, feed, rows)
	}
}
