package connect

import (
	"slices"
	"time"
)

// maxPacedWait is the age at which a batch stops waiting for its turn.
const maxPacedWait = 30 * time.Second

// pacer spaces the commits of all topics evenly, and gives each turn to the oldest batch.
// Turns that go unused are not saved up. The consumer's mutex guards it.
type pacer struct {
	interval time.Duration
	nextTurn time.Time
	// line is sorted by age, oldest first.
	line []*waiter
}

// waiter is a topic's next batch, as the pacer sees it.
type waiter struct {
	// since is when its first record arrived.
	since time.Time
	// wakeup tells its lane to look again at whether it is due.
	wakeup chan struct{}
}

func (w *waiter) wake() {
	select {
	case w.wakeup <- struct{}{}:
	default:
	}
}

// newPacer takes commits a second, or zero for no limit.
func newPacer(rate float64) pacer {
	if rate == 0 {
		return pacer{}
	}
	const slowest = 24 * time.Hour // keeps the sums of intervals from overflowing
	return pacer{interval: time.Duration(min(float64(time.Second)/rate, float64(slowest)))}
}

// take gives w a turn if one is free and no older batch wants it. Otherwise w
// stays in line, and should ask again after the time returned or when it is woken.
func (p *pacer) take(w *waiter) (granted bool, wait time.Duration) {
	if !slices.Contains(p.line, w) {
		p.line = append(p.line, w)
		slices.SortStableFunc(p.line, func(a, b *waiter) int { return a.since.Compare(b.since) })
	}
	if p.line[0] != w {
		return false, maxPacedWait
	}
	if wait = time.Until(p.nextTurn); wait > 0 {
		return false, wait
	}
	p.nextTurn = time.Now().Add(p.interval)
	p.leave(w)
	return true, 0
}

// leave takes w out of the line, if it is there.
func (p *pacer) leave(w *waiter) {
	i := slices.Index(p.line, w)
	if i < 0 {
		return
	}
	p.line = slices.Delete(p.line, i, i+1)
	if i == 0 && len(p.line) > 0 {
		p.line[0].wake()
	}
}

// charge uses up more turns, for a batch that took one and then committed to several tables.
func (p *pacer) charge(turns int) {
	p.nextTurn = p.nextTurn.Add(time.Duration(turns) * p.interval)
}
