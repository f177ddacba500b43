package cron

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// memory admits the tasks of one run's tables. Small ones share an eighth of the budget. A large one sizes
// its work as if it were alone, so those go one by one, and never stand in the way of a small one.
type memory struct {
	small, large *semaphore.Weighted
	maxSmall     int64
	// A large task may kill the process, so it waits until every table has had its small ones.
	// That of a table which failed in the last run may hang, so it waits until the other tables are done.
	smallDone, othersDone *countdown
	until                 time.Time
}

// countdown ends once so many have arrived, or after a time, since one of them may hang.
type countdown struct {
	left  atomic.Int64
	ended context.Context
	end   context.CancelFunc
}

func newCountdown(ctx context.Context, n int, limit time.Duration) *countdown {
	c := &countdown{}
	c.ended, c.end = context.WithTimeout(ctx, limit)
	c.add(n)
	return c
}

func (c *countdown) add(n int) {
	if c.left.Add(int64(n)) == 0 {
		c.end()
	}
}

// newMemory takes the number of tables, and of those that did not fail in the last run. The caller closes it.
func newMemory(ctx context.Context, budget int64, tables, sound int, until time.Time) *memory {
	left := time.Minute
	if !until.IsZero() {
		left = time.Until(until)
	}
	return &memory{
		small: semaphore.NewWeighted(budget / 8), large: semaphore.NewWeighted(1), maxSmall: budget / 16, until: until,
		smallDone: newCountdown(ctx, tables, left/4), othersDone: newCountdown(ctx, sound, left*3/4),
	}
}

func (m *memory) close() {
	m.smallDone.end()
	m.othersDone.end()
}

// enter returns one table's [lakefmt.RunOptions.Reserve], and what it must call when it is done.
func (m *memory) enter(failed bool) (reserve func(context.Context, int64) (func(), bool), leave func()) {
	arrive := sync.OnceFunc(func() { m.smallDone.add(-1) })
	reserve = func(ctx context.Context, bytes int64) (func(), bool) {
		if bytes <= m.maxSmall {
			return m.acquire(ctx, m.small, bytes)
		}
		arrive()
		<-m.smallDone.ended.Done()
		if failed {
			<-m.othersDone.ended.Done()
		}
		return m.acquire(ctx, m.large, 1)
	}
	return reserve, func() {
		arrive()
		if !failed {
			m.othersDone.add(-1)
		}
	}
}

func (m *memory) acquire(ctx context.Context, from *semaphore.Weighted, n int64) (release func(), ok bool) {
	if !m.until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, m.until)
		defer cancel()
	}
	return func() { from.Release(n) }, from.Acquire(ctx, n) == nil
}
