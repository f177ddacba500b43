package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// meter counts the requests to a store.
type meter struct {
	storage.Store
	requests atomic.Int64
}

func (m *meter) next() storage.Store {
	m.requests.Add(1)
	return m.Store
}

func (m *meter) Get(ctx context.Context, key string) ([]byte, error) { return m.next().Get(ctx, key) }
func (m *meter) Delete(ctx context.Context, key string) error        { return m.next().Delete(ctx, key) }

func (m *meter) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	return m.next().GetRange(ctx, key, offset, length)
}

func (m *meter) Stat(ctx context.Context, key string) (storage.Object, error) {
	return m.next().Stat(ctx, key)
}

func (m *meter) Create(ctx context.Context, key string, body []byte) error {
	return m.next().Create(ctx, key, body)
}

func (m *meter) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	return m.next().List(ctx, q)
}

// longRun is a table on the default policy, with a small commit every ten seconds and its services on their schedules.
type longRun struct {
	bucket           *memory.Store
	now              time.Time
	config           lakefmt.Config
	source           source
	commits          int
	ingest, services *meter
	writer, keeper   *lake.Table
}

const (
	commitEvery  = 10 * time.Second
	compactEvery = time.Minute
	cleanEvery   = 5 * time.Minute
	sampleEvery  = 97 // Commits between samples. A prime, so that they fall on all phases of the schedules.
)

func newLongRun() *longRun {
	r := &longRun{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), config: lakefmt.DefaultConfig()}
	r.config.Key, r.config.Partition = []string{"id"}, []lakefmt.PartitionField{{Name: "p"}}
	r.config.Publish.Formats = onlyHudi
	r.source = source{rng: rand.New(rand.NewPCG(1, 1)), keys: 1000, partitions: []string{"a", "b"}}
	r.bucket = memory.New(r.clock)
	r.ingest, r.writer = r.replica()
	r.services, r.keeper = r.replica()
	return r
}

func (r *longRun) clock() time.Time { return r.now }

func (r *longRun) replica() (*meter, *lake.Table) {
	m := &meter{Store: r.bucket}
	table, _ := lake.Open(m, lake.Options{Now: r.clock}).Table(tableName) // The name is valid.
	return m, table
}

func (r *longRun) write(ctx context.Context, table *lake.Table) error {
	request, s := &request{op: lakefmt.OpUpsert}, &r.source
	for range 3 {
		request.events = append(request.events, s.event(pick(s.rng, lakefmt.Put, lakefmt.Put, lakefmt.Put, lakefmt.Delete), s.rng.IntN(s.keys)))
	}
	_, err := table.Write(ctx, request.batch(&r.config))
	return err
}

// figures describes a stretch of a run: requests for each commit, and the highest samples of the rest.
type figures struct{ ingestRequests, serviceRequests, objects, activeInstants, coldRequests float64 }

func (r *longRun) advance(ctx context.Context, commits int) (f figures, err error) {
	for i := 0; i < commits && err == nil; i++ {
		r.now, r.commits = r.now.Add(commitEvery), r.commits+1
		if r.commits%sampleEvery == 0 {
			err = r.sample(ctx, &f)
		} else {
			err = r.write(ctx, r.writer)
		}
		elapsed := time.Duration(r.commits) * commitEvery
		if err == nil && elapsed%compactEvery == 0 {
			_, err = r.keeper.Compact(ctx, lakefmt.RunOptions{})
		}
		if err == nil && elapsed%cleanEvery == 0 {
			_, err = r.keeper.Clean(ctx, lakefmt.RunOptions{})
		}
	}
	f.ingestRequests = float64(r.ingest.requests.Swap(0)) / float64(commits)
	f.serviceRequests = float64(r.services.requests.Swap(0)) / float64(commits)
	return f, err
}

// sample has a cold replica make the commit.
func (r *longRun) sample(ctx context.Context, f *figures) error {
	cold, table := r.replica()
	err := r.write(ctx, table)
	f.coldRequests = max(f.coldRequests, float64(cold.requests.Load()))
	view, viewErr := table.View(ctx)
	objects, listErr := r.bucket.List(ctx, storage.Listing{})
	if err = errors.Join(err, viewErr, listErr); err == nil {
		f.objects, f.activeInstants = max(f.objects, float64(len(objects))), max(f.activeInstants, float64(view.Status().ActiveInstants))
	}
	return err
}

// levelOff runs some stretches, and fails if the last is much above an earlier one.
func levelOff(tb testing.TB, stretches, commits int) figures {
	tb.Helper()
	r, all := newLongRun(), make([]figures, stretches)
	for i := range all {
		var err error
		if all[i], err = r.advance(tb.Context(), commits); err != nil {
			tb.Fatal(err)
		}
		fmt.Fprintf(tb.Output(), "%6d commits, %4.1f days: %+.4v\n", r.commits, (time.Duration(r.commits)*commitEvery).Hours()/24, all[i])
	}
	const slack = 1.25
	if earlier, last := all[stretches*2/3-1], all[stretches-1]; last.ingestRequests > slack*earlier.ingestRequests ||
		last.serviceRequests > slack*earlier.serviceRequests || last.objects > slack*earlier.objects ||
		last.activeInstants > slack*earlier.activeInstants || last.coldRequests > slack*earlier.coldRequests {
		tb.Errorf("the figures went from %+v to %+v", earlier, last)
	}
	if verdict, err := r.keeper.Verify(tb.Context()); err != nil || len(verdict.Problems) > 0 {
		tb.Errorf("verify: %+v, %v", verdict.Problems, err)
	}
	return all[stretches-1]
}

func TestFiveThousandSmallCommitsLevelOff(t *testing.T) { levelOff(t, 4, 1250) }

// BenchmarkSmallCommits makes 100,000 commits over eleven and a half days, well past the default retention.
func BenchmarkSmallCommits(b *testing.B) {
	var last figures
	for b.Loop() {
		last = levelOff(b, 10, 10_000)
	}
	b.ReportMetric(last.ingestRequests, "requests/commit")
	b.ReportMetric(last.serviceRequests, "upkeep-requests/commit")
	b.ReportMetric(last.objects, "objects")
	b.ReportMetric(last.activeInstants, "active-instants")
	b.ReportMetric(last.coldRequests, "cold-requests")
}
