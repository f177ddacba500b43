//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

// follower reads the feed as a consumer would, and times each change from its commit in the database.
type follower struct {
	*deployment
	query string

	mu        sync.Mutex
	history   history
	latencies []time.Duration
}

func newFollower(d *deployment) *follower {
	return &follower{deployment: d, query: "from=earliest", history: history{}}
}

// page reads what is new, and reports whether there is more.
func (f *follower) page(wait time.Duration) (bool, error) {
	var page struct {
		Changes []struct {
			Op                 string
			Key, Before, After map[string]any
			Source             struct {
				Committed int64 `json:"ts_ms"`
			}
		}
		Cursor string
		More   bool
	}
	if err := f.call(&page, http.MethodGet, fmt.Sprintf("cdc-query?table=orders&wait=%s&%s", wait, f.query)); err != nil {
		return false, err
	}
	f.query = "cursor=" + url.QueryEscape(page.Cursor)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range page.Changes {
		id := asOrder(c.Key).id
		f.history[id] = append(f.history[id], change{c.Op, asOrder(c.Before), asOrder(c.After)})
		f.latencies = append(f.latencies, time.Since(time.UnixMilli(c.Source.Committed)))
	}
	return page.More, nil
}

func (f *follower) follow(ctx context.Context) error {
	for ctx.Err() == nil {
		_, err := f.page(time.Second)
		if refusal, ok := errors.AsType[*testbed.StatusError](err); ok && refusal.Status == http.StatusNotFound && f.seen() == 0 {
			time.Sleep(100 * time.Millisecond) // the table is yet to be made
		} else if err != nil && !transient(err) {
			return err
		}
	}
	return nil
}

func (f *follower) seen() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.latencies)
}

// latency describes the changes from one count of them to another.
func (f *follower) latency(from, to int) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	sorted := slices.Sorted(slices.Values(f.latencies[from:to]))
	at := func(percent int) time.Duration { return sorted[(len(sorted)-1)*percent/100].Round(time.Millisecond) }
	return fmt.Sprintf("median %v, p99 %v, max %v over %d changes", at(50), at(99), at(100), len(sorted))
}
