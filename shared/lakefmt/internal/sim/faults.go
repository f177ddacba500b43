package sim

import (
	"context"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

type fault uint8

const (
	noFault fault = iota
	failBefore
	failAfter
	// repeat sends the request twice, as a client does that lost the first answer.
	repeat
	// landLate times out, and takes effect up to a lease later all the same.
	landLate
	// A stall holds up one call or the whole process, past any deadline.
	stallBefore
	stallAfter
	dieBefore
	dieAfter
	// refuseFull is what a create meets while the store is full.
	refuseFull
	faultKinds
)

func (f fault) String() string {
	return [...]string{"", "fail before", "fail after", "repeat", "land late", "stall before", "stall after", "die before", "die after", "full store"}[f]
}

var (
	errInjected = fmt.Errorf("injected fault: %w", storage.ErrUnavailable)
	errFull     = fmt.Errorf("injected fault: %w", storage.ErrFull)
)

// deal gives a call its fault, and reports whether the answer is ready.
func (w *world) deal(c *call) bool {
	if c.fault != noFault {
		w.count("fault: " + c.fault.String())
	}
	switch c.fault {
	case stallBefore:
		w.record(c)
		return w.hold(c)
	case landLate:
		if deadline, ok := c.ctx.Deadline(); ok && c.ctx.Err() == nil && c.op == opCreate {
			late := &call{ctx: context.Background(), replica: c.replica, op: "late " + c.op, key: c.key, effect: c.effect}
			w.enqueue(late, deadline.Add(time.Duration(w.rng.Int64N(int64(w.lateness)))))
			w.enqueue(c, deadline)
			c.effect, c.err = nil, context.DeadlineExceeded
			w.record(c)
			return false
		}
		fallthrough
	case failBefore, dieBefore:
		c.err = errInjected
		w.record(c)
	case refuseFull:
		c.err = errFull
		w.record(c)
	case repeat:
		_ = c.effect(c.ctx) // This is the answer that was lost.
		fallthrough
	default:
		w.perform(c)
	}
	switch c.fault {
	case stallAfter:
		return w.hold(c)
	case dieBefore, dieAfter:
		c.replica.die()
		fallthrough
	case failAfter:
		c.err = errInjected
	}
	return true
}

func (w *world) hold(c *call) bool {
	until := w.stall()
	c.fault = noFault
	if w.rng.IntN(2) == 0 {
		c.replica.frozenUntil = until
	}
	w.enqueue(c, until)
	return false
}

// addFaults skews the clocks, and spoils some calls: most often writes, since those decide.
func (s *scenario) addFaults() {
	rate := pick(s.rng, 30, 80, 300)
	s.skewed, s.deadline = s.rng.IntN(3) > 0, pick(s.rng, 0, 0, time.Second, 2*lease)
	s.fault = func(c *call) fault {
		if s.skewed && s.rng.IntN(200) == 0 {
			s.jump(c.replica)
		}
		if c.op == opCreate && s.refuses(c) {
			return refuseFull
		}
		if n := s.rng.IntN(2 * rate); n == 0 || n <= 5 && c.op == opCreate {
			return pick(s.rng, failBefore, failAfter, repeat, landLate, stallBefore, stallBefore, stallAfter, stallAfter, stallAfter, dieBefore, dieAfter)
		}
		if s.lurking() && s.ledger.total > 0 && c.op == opCreate && (isEntry(c.key) || !isPrivate(c.key)) && s.rng.IntN(6) == 0 {
			return pick(s.rng, stallBefore, stallBefore, stallAfter)
		}
		return noFault
	}
	s.stall = func() time.Time {
		if s.lurking() {
			return s.lastRound().Add(s.jitter())
		}
		if round := pick(s.rng, s.rounds...); time.Until(round) > 0 {
			return round.Add(s.jitter())
		}
		return time.Now().Add(time.Duration(s.rng.Int64N(int64(6 * lease))))
	}
}

func (s *scenario) lastRound() time.Time { return s.rounds[len(s.rounds)-1] }

// lurking reports whether an ambush is on. It ends before the janitor comes.
func (s *scenario) lurking() bool { return s.ambush && time.Until(s.lastRound()) > 12*lease }

func (s *scenario) jitter() time.Duration {
	return time.Duration(s.rng.Int64N(int64(pick(s.rng, 10*time.Millisecond, 300*time.Millisecond))))
}

func (s *scenario) jump(r *replica) {
	r.setSkew(time.Duration(s.rng.Int64N(int64(2*maxSkew))-int64(maxSkew)) / pick[time.Duration](s.rng, 1, 100))
	s.count("fault: clock jump")
}
