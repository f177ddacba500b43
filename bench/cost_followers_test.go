package main

import (
	"bufio"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
)

const followers = 20

// A reader makes one request of the feed, calls seen for each change, and returns the next cursor.
type reader func(ctx context.Context, request string, seen func()) (cursor string, err error)

func TestCostOfFollowers(t *testing.T) {
	names, file := unpartitioned(1)
	simulate(t, file, func(d *deployment) []figure {
		source := d.load(names[0], smallTableRows)
		streams, streamDelay := d.follow(names[0], source, d.readEvents)
		polls, pollDelay := d.follow(names[0], source, d.readPage)
		return slices.Concat(
			[]figure{{Name: "a month's requests for 20 event streams", Value: streams.monthly(), Unit: dollars, Goal: &goal{AtMost: 20}}},
			streams.itemized(),
			[]figure{{Name: "a month's requests for 20 long polls", Value: polls.monthly(), Unit: dollars, Goal: &goal{AtMost: 20}}},
			polls.itemized(),
			[]figure{{Name: "longest time from a commit to a follower", Value: max(streamDelay, pollDelay).Seconds(), Unit: seconds}})
	})
}

// follow returns cdc-query's bill for the followers of a table that changes every five minutes, and their longest delay.
func (d *deployment) follow(table string, source *workload.Source, read reader) (bill, time.Duration) {
	const quiet = 5 * time.Minute
	ctx, stop := context.WithCancel(d.Context())
	var (
		following sync.WaitGroup
		arrivals  [followers][]time.Time
		commits   []time.Time
	)
	for i := range followers {
		following.Go(func() {
			for from := "from=latest"; ; {
				cursor, err := read(ctx, "GET /function/cdc-query?table="+table+"&"+from, func() { arrivals[i] = append(arrivals[i], time.Now()) })
				if ctx.Err() != nil {
					return
				}
				if err != nil {
					d.Error(err)
					return
				}
				from = "cursor=" + url.QueryEscape(cursor)
			}
		})
		time.Sleep(1237 * time.Millisecond) // so that they do not ask in step
	}
	all := d.measure(func() {
		repeat(max(d.period(2*time.Hour), quiet), quiet, func() {
			commits = append(commits, time.Now())
			d.commit(table, source.Changes(1))
		})
	})
	stop()
	following.Wait()
	var delay time.Duration
	for _, times := range arrivals {
		if len(times) != len(commits) {
			d.Fatalf("a follower saw %d of %d changes", len(times), len(commits))
		}
		for i, at := range times {
			delay = max(delay, at.Sub(commits[i]))
		}
	}
	return all.only(func(i item) bool { return i.process == cdcquery.Function.Name }), delay
}

func (d *deployment) readEvents(ctx context.Context, request string, seen func()) (cursor string, _ error) {
	body, err := d.open(ctx, cdcquery.Function.Name, request, nil, "text/event-stream")
	if err != nil {
		return "", err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
			cursor = id
		} else if strings.Contains(lines.Text(), `"op":`) {
			seen()
		}
	}
	return cursor, lines.Err()
}

func (d *deployment) readPage(ctx context.Context, request string, seen func()) (string, error) {
	body, err := d.open(ctx, cdcquery.Function.Name, request+"&wait=20s", nil, "application/json")
	if err != nil {
		return "", err
	}
	defer body.Close()
	var page struct {
		Changes []struct{}
		Cursor  string
	}
	err = json.NewDecoder(body).Decode(&page)
	for range page.Changes {
		seen()
	}
	return page.Cursor, err
}
