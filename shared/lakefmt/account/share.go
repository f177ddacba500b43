package account

import (
	"context"
	"slices"
)

// Share is what one piece of work holds. It is safe for concurrent use.
// A nil Share counts nothing and never waits, so code runs the same outside any account.
type Share struct {
	memory *Memory
	stage  Stage
	// memory.mu guards the rest. The share counts for the larger of used and reserved.
	used, reserved int64
	waits          int
	closed         bool
	lasting        bool
}

// Open returns a share that holds nothing. The caller closes it.
func (m *Memory) Open(s Stage) *Share {
	if m == nil {
		return nil
	}
	return &Share{memory: m, stage: s}
}

// OpenLasting is Open for memory that may stay held for as long as some client likes, such as a queue's.
// Others make room for it, but never wait for it to be given back. So it must be small, and take only by TryHold or Count.
func (m *Memory) OpenLasting(s Stage) *Share { return &Share{memory: m, stage: s, lasting: true} }

type shareKey struct{}

// Enter returns a context whose work draws on a new share, and the function that closes it.
// Work that has a share of this stage or a later one keeps that, since it must not wait for an earlier stage.
func (m *Memory) Enter(ctx context.Context, s Stage) (_ context.Context, leave func()) {
	if outer := From(ctx); m == nil || outer != nil && outer.memory == m && outer.stage >= s && !outer.isClosed() {
		return ctx, func() {}
	}
	share := m.Open(s)
	return With(ctx, share), share.Close
}

// With returns a context whose work draws on a share.
func With(ctx context.Context, s *Share) context.Context {
	return context.WithValue(ctx, shareKey{}, s)
}

// From returns the share that a context's work draws on, or nil.
func From(ctx context.Context) *Share {
	s, _ := ctx.Value(shareKey{}).(*Share)
	return s
}

// Window is [Options.Window].
func (s *Share) Window() int64 {
	if s == nil {
		return 16 << 20
	}
	return s.memory.options.Window
}

// Scratch is [Options.Scratch].
func (s *Share) Scratch() string {
	if s == nil {
		return ""
	}
	return s.memory.options.Scratch
}

// Hold waits for bytes that the work cannot do without. Its only error is that of ctx.
func (s *Share) Hold(ctx context.Context, bytes int64) error {
	if s == nil {
		return nil
	}
	if s.try(bytes, s.memory.fits) {
		return nil
	}
	m, w := s.memory, &waiter{share: s, bytes: bytes, granted: make(chan struct{})}
	s.change(func() {
		s.waits++
		m.enqueue(w)
	})
	select {
	case <-w.granted:
	case <-ctx.Done():
		if s.withdraw(w) {
			return ctx.Err()
		}
	}
	m.trimCaches()
	return nil
}

// While runs a wait for other work, which may itself be waiting for memory. Meanwhile nobody waits for this share's.
func (s *Share) While(wait func() error) error {
	if s != nil {
		s.change(func() { s.waits++ })
		defer s.change(func() { s.waits-- })
	}
	return wait()
}

// withdraw reports false if the bytes were granted meanwhile.
func (s *Share) withdraw(w *waiter) (withdrawn bool) {
	s.change(func() {
		queue := &s.memory.stages[s.stage].waiting
		if at := slices.Index(*queue, w); at >= 0 {
			*queue, s.waits, withdrawn = slices.Delete(*queue, at, at+1), s.waits-1, true
		}
	})
	return withdrawn
}

// TryHold takes bytes that would only make the work faster, if they are there at once.
// Such bytes get half of a stage's limit, so that they keep no other work from starting.
func (s *Share) TryHold(bytes int64) bool { return s == nil || s.try(bytes, s.memory.spares) }

func (s *Share) try(bytes int64, fits func(Stage, int64) bool) (ok bool) {
	m := s.memory
	m.mu.Lock()
	short := s.shortOf(bytes)
	if ok = short <= 0 || len(m.stages[s.stage].waiting) == 0 && fits(s.stage, short); ok {
		s.update(func() { s.used += bytes })
	}
	m.mu.Unlock()
	m.trimCaches()
	return ok
}

// Count adds bytes that are in memory already, so that others wait for them.
func (s *Share) Count(bytes int64) {
	if s != nil {
		s.change(func() { s.used += bytes })
		s.memory.trimCaches()
	}
}

// Drop gives back what Hold, TryHold or Count took.
func (s *Share) Drop(bytes int64) { s.Count(-bytes) }

// Reserve waits until the share has bytes, and keeps them until it is closed. Up to that many, no later call waits or fails.
func (s *Share) Reserve(ctx context.Context, bytes int64) error {
	if s == nil {
		return nil
	}
	s.memory.mu.Lock()
	more := max(bytes-s.used, 0)
	s.memory.mu.Unlock()
	if err := s.Hold(ctx, more); err != nil {
		return err
	}
	s.change(func() { s.used, s.reserved = s.used-more, max(s.reserved, bytes) })
	return nil
}

// Close gives back all. What is held or dropped afterwards does not count.
func (s *Share) Close() {
	if s != nil {
		s.change(func() { s.closed = true })
	}
}

func (s *Share) isClosed() bool {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	return s.closed
}

func (s *Share) size() int64 {
	if s.closed {
		return 0
	}
	return max(s.used, s.reserved)
}

// shortOf is by how much the share would grow if it used so many more bytes.
func (s *Share) shortOf(bytes int64) int64 {
	if s.closed {
		return 0
	}
	return max(s.used+bytes-s.size(), 0)
}

// change is update for callers without the lock. Any change may let a waiter go on.
func (s *Share) change(edit func()) {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	s.update(edit)
	s.memory.grant()
}

// update keeps the account's sums in step with an edit of the share.
func (s *Share) update(edit func()) {
	m, stage := s.memory, &s.memory.stages[s.stage]
	before := s.size()
	if s.isRunning() {
		stage.running--
	}
	edit()
	if s.isRunning() {
		stage.running++
	}
	grown := s.size() - before
	if s.lasting {
		stage.lasting += grown
	}
	stage.held += grown
	m.peak = max(m.peak, m.held.Add(grown))
}

// isRunning reports whether the share holds something that it will give back without getting more first.
func (s *Share) isRunning() bool { return s.size() > 0 && s.waits == 0 && !s.lasting }
