package app_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

var memorySeeds = flag.Int("memory-seeds", 4, "how many seeds the test of the account runs")

// uncounted is what the account leaves to the program: goroutines, small buffers, and the compressors that all work shares.
const uncounted = 16 << 20

// storeTime is how long a request takes, and so how long all work stands still for the audit.
const storeTime = 20 * time.Millisecond

// streaming takes a file as a stream, as the real stores do.
type streaming struct{ apptest.Remote }

func (streaming) Streams(storage.Store) bool { return true }

func (s streaming) CreateFrom(ctx context.Context, key string, body storage.Body) error {
	time.Sleep(s.Latency)
	return storage.CreateFrom(ctx, s.Store, key, body)
}

// An audit compares the account with the live heap, whenever all work waits for the store or for a client.
type audit struct {
	*testing.T
	app      *app.App
	baseline int64
	// worst is the most that the heap has passed the account by, and highest its own peak.
	worst, highest int64
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools let go only at the second.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func newAudit(t *testing.T, budgetMiB int) *audit {
	store, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	options := app.Options{Store: streaming{apptest.Remote{Store: store, Latency: storeTime}}, Background: true}
	a := apptest.With(t, options, "LAKE_TABLES=defaults: {key: [id]}", "LAKE_DISK_CACHE=0", "LAKE_TIME_BUDGET=1h", fmt.Sprintf("LAKE_MEMORY=%dMiB", budgetMiB))
	return &audit{T: t, app: a, baseline: liveHeap()}
}

func (a *audit) held() (bytes int64) {
	for stage := range account.Stages {
		bytes += a.app.Lake.Account().Held(stage)
	}
	return bytes
}

func (a *audit) check(during string) {
	synctest.Wait()
	memory := a.app.Lake.Account()
	live, counted := liveHeap()-a.baseline, a.held()+memory.Cache(0)
	a.worst, a.highest = max(a.worst, live-counted), max(a.highest, live)
	if live > counted+uncounted || live > memory.Total()+uncounted {
		a.Errorf("in %s, %d KiB are live, and the account has %d of %d", during, live>>10, counted>>10, memory.Total()>>10)
	}
}

// during runs work side by side, and checks less and less often until all of it is done.
func (a *audit) during(name string, work ...func()) {
	var running sync.WaitGroup
	for _, w := range work {
		running.Go(w)
	}
	done := make(chan struct{})
	go func() { running.Wait(); close(done) }()
	for pause := storeTime; !a.Failed(); pause += pause / 4 {
		select {
		case <-done:
			return
		case <-time.After(pause):
			a.check(name)
		}
	}
	<-done
}

// end checks that nothing stays held once the work is over.
func (a *audit) end() {
	if err := a.app.Close(); err != nil {
		a.Error(err)
	}
	a.check("the end")
	if held := a.held(); held != 0 {
		a.Errorf("%d bytes stay held", held)
	}
	a.Logf("the heap came to %d KiB, and passed the account by %d at most", a.highest>>10, a.worst>>10)
}

// write streams a batch, so that the test holds none of it.
func (a *audit) write(request ingest.Request, from, rows, size int, seed uint64) {
	body, sender := io.Pipe()
	defer body.Close()
	go func() {
		out, rng := bufio.NewWriter(sender), rand.New(rand.NewPCG(seed, 0))
		for id := from; id < from+rows; id++ {
			fmt.Fprintf(out, `{"id":%d,"doc":"`, id)
			for range size / 16 {
				fmt.Fprintf(out, "%016x", rng.Uint64())
			}
			fmt.Fprintln(out, `"}`)
		}
		sender.CloseWithError(out.Flush())
	}()
	request.Input = "rows"
	if answer, err := a.app.Ingest.Body(a.Context(), request, ingest.Body{Reader: body}); err != nil || answer.Received != rows {
		a.Errorf("%d rows of %d bytes give %+v, %v", rows, size, answer, err)
	}
}

// slowClient discards an answer, and pauses before each part of it.
type slowClient struct {
	*httptest.ResponseRecorder
	pause time.Duration
}

func (c slowClient) Write(p []byte) (int, error) {
	time.Sleep(c.pause)
	return len(p), nil
}

func (a *audit) read(route string, pause time.Duration) {
	client := slowClient{httptest.NewRecorder(), pause}
	cdcquery.New(a.app).ServeHTTP(client, httptest.NewRequestWithContext(a.Context(), http.MethodGet, route, nil))
	// A reader that finds the memory full for long is told to ask again.
	if client.Code != http.StatusOK && client.Code != http.StatusServiceUnavailable {
		a.Errorf("%s gives %d", route, client.Code)
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func TestTheAccountKnowsWhatIsHeld(t *testing.T) {
	for seed := range uint64(*memorySeeds) {
		rng := rand.New(rand.NewPCG(seed, 16))
		budget, size := pick(rng, 64, 96, 160), []int{64, 20_000, 1000, 1 << 20}[seed%4]>>rng.IntN(2)
		rows := min((3+rng.IntN(8))<<20/(size+30), budget<<8)
		writers, readers := 1+rng.IntN(3), 1+rng.IntN(8)
		t.Run(fmt.Sprintf("seed %d: %d MiB, %d writers of %d rows of %d bytes, %d readers", seed, budget, writers, rows, size, readers), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newAudit(t, budget)
				defer a.end()
				var writes, reads []func()
				for w := range writers {
					request := ingest.Request{Table: fmt.Sprint("t", w%2), PublishLater: rng.IntN(2) == 0}
					writes = append(writes, func() { a.write(request, w*rows, rows, size, seed) })
				}
				for range readers {
					route, pause := pick(rng, "/?", "/?net=true&", "/rows?", "/rows?format=csv&", "/rows?format=parquet&", "/?format=arrow&")+"table=t0", time.Millisecond
					if !strings.Contains(route, "format") {
						pause = pick(rng, pause, 6*time.Second) // An export would fail.
					}
					reads = append(reads, func() { a.read(route, pause) })
				}
				a.during("inserts", writes...)
				a.during("updates and reads", append(writes, reads...)...)
				a.during("compaction", func() {
					if report, err := cron.Compactor.Run(t.Context(), a.app, cron.Options{Force: true}); err != nil || report.Failed > 0 {
						t.Errorf("the compactor gives %+v, %v", report, err)
					}
				})
			})
		})
	}
}
