//go:build conformance

package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/storetest"
)

const counters = "tables: {t: {key: [id], partition: [p]}}"

func TestMinIOKeepsTheStoresContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storage.Store { return inBucket(t).store })
}

// counter is a row that changes partition now and then as it counts.
func counter(id, n int) string { return fmt.Sprintf(`{"id":%d,"n":%d,"p":"p%d"}`, id, n, (id+n/5)%3) }

// Each process has a key of its own, and all fight over key 0 and over creating the table.
func TestFiftyWritersAtOnce(t *testing.T) {
	outsideSample(t)
	const writers = 50
	site := inBucket(t).with(counters)
	want := []string{counter(0, writers)}
	var all sync.WaitGroup
	for id := 1; id <= writers; id++ {
		want = append(want, counter(id, 0))
		cmd := testbed.Command(site.env, binary, "ingest", "t", "-")
		cmd.Stdin = strings.NewReader(event("c", id, counter(id, 0)) + "\n" + event("u", id, counter(0, id)))
		all.Go(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("writer %d: %v\n%s", id, err, out)
			}
		})
	}
	all.Wait()
	tb := site.serve(t, "t")
	tb.expectRows(t, "at the end", parseRows(t, want...))
	tb.expectSameChanges(t, "at the end", lakefmt.Beginning)
	tb.run(t, "verify", tb.name)
}

// A fleet is replicas that die in mid-request and are replaced.
type fleet struct {
	replicas [3]atomic.Pointer[testbed.Server]
	// publish is the ingestor's parameter of that name.
	publish string
	// answered hears of a call that succeeded, and broken counts those that a death cut off.
	answered chan struct{}
	broken   atomic.Int64
}

// call sends a request to one replica after another until it is acknowledged, as the connector does.
func (f *fleet) call(function string, body []byte) (err error) {
	for start := time.Now(); time.Since(start) < 2*time.Minute; {
		err = f.replicas[rand.N(len(f.replicas))].Load().Call(new(any), http.MethodPost, function, body)
		refusal, refused := errors.AsType[*testbed.StatusError](err)
		switch {
		case err == nil:
			select {
			case f.answered <- struct{}{}:
			default:
			}
			return nil
		case refused && refusal.Status != http.StatusServiceUnavailable:
			return err
		case !refused && !strings.Contains(err.Error(), "connection refused"):
			f.broken.Add(1)
		}
	}
	return err
}

// count takes keys from first on through each of their values in turn, and has the table compacted now and then.
func (f *fleet) count(first, keys, rounds int) error {
	for n := range rounds {
		var body []byte
		for id := first; id < first+keys; id++ {
			body = fmt.Appendln(body, event("u", n+1, counter(id, n)))
		}
		err := f.call("cdc-ingestor?table=t&publish="+f.publish, body)
		if err == nil && n%10 == 5 {
			err = f.call("compactor?table=t&force=true", nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestReplicasUnderKill9(t *testing.T) {
	for _, publish := range []string{"now", "later"} {
		t.Run("publish="+publish, func(t *testing.T) { countUnderKill9(t, publish) })
	}
}

func countUnderKill9(t *testing.T, publish string) {
	const clients, keys, rounds = 6, 5, 40
	// Publications fall due often, so that they race and are cut off too.
	site := inBucket(t).with("defaults: {publish: {every: 300ms}}\n" + counters)
	f := &fleet{publish: publish, answered: make(chan struct{})}
	for i := range f.replicas {
		f.replicas[i].Store(site.serve(t, "t").server)
	}
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() {
			if err := f.count(client*keys, keys, rounds); err != nil {
				t.Errorf("client %d: %v", client, err)
			}
		})
	}
	go func() {
		all.Wait()
		close(f.answered)
	}()
	answers := 0
	for range f.answered {
		answers++
		if answers%4 == 0 {
			victim := &f.replicas[rand.N(len(f.replicas))]
			victim.Load().Kill()
			victim.Store(site.serve(t, "t").server)
		}
	}
	for i := range f.replicas {
		f.replicas[i].Load().Kill()
	}
	t.Logf("%d kills cut off %d requests", answers/4, f.broken.Load())
	if f.broken.Load() == 0 {
		t.Error("no kill came in mid-request")
	}

	tb := site.serve(t, "t")
	if publish == "later" {
		tb.expectPublishedPrefix(t, "after the last kill")
		tb.run(t, "publish")
		if published := len(tb.publications(t)); published >= clients*rounds {
			t.Errorf("%d commits took %d publications", clients*rounds, published)
		}
	}
	var want []string
	for id := range clients * keys {
		want = append(want, counter(id, rounds-1))
	}
	tb.expectRows(t, "at the end", parseRows(t, want...))
	expectEachCountOnce(t, tb.changes(t, "earliest"), clients*keys*rounds)
	tb.expectSameChanges(t, "at the end", lakefmt.Beginning)
	tb.run(t, "verify", tb.name)
}

func expectEachCountOnce(t *testing.T, changes []change, want int) {
	if len(changes) != want {
		t.Errorf("%d changes, want %d", len(changes), want)
	}
	seen, last := map[any]int{}, map[any]row{}
	for _, c := range changes {
		id := c.After["id"]
		if fmt.Sprint(c.After["n"]) != fmt.Sprint(seen[id]) || c.Before.String() != last[id].String() {
			t.Fatalf("after %v comes %v", last[id], c)
		}
		seen[id], last[id] = seen[id]+1, c.After
	}
}
