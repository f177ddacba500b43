// Package account is a process's one account of memory. Whatever holds many bytes draws on it,
// and waits, spills to disk or does with less when they are not there. Caches live on what is left.
//
// Each piece of work has a [Share] at some [Stage]. The account makes a share wait only for shares of the same
// stage or a later one. If all of a stage are waiting, the first goes on, even if that overdraws the account.
// That rules out deadlock, provided that callers keep two rules:
//
//   - Work that holds a share opens another only at a later stage. It would otherwise wait for itself.
//   - Work that holds a lock or a turn waits for memory only at a later stage than those who queue for it.
package account

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// Stage says what a share's memory is for.
type Stage int

// The stages, earliest first.
const (
	// Reading is answering queries.
	Reading Stage = iota
	// Tending is the table services.
	Tending
	// Receiving is request bodies, and the events that they decode to.
	Receiving
	// Committing is old rows, change sets and index runs on their way to the journal.
	Committing
	// Publishing is other engines' files.
	Publishing
	// Stages is their number.
	Stages
)

func (s Stage) String() string {
	return [Stages]string{"reading", "tending", "receiving", "committing", "publishing"}[s]
}

// Options sizes an account.
type Options struct {
	// Total is the bytes that shares and caches may hold together.
	Total int64
	// Window is the most that one stream reads ahead, or that one sort or file keeps before it spills to Scratch.
	Window int64
	// Scratch is a folder. Default: the system's temporary one.
	Scratch string
}

// Memory is the account. It is safe for concurrent use. A nil one may be entered, opened and given caches, and counts nothing.
type Memory struct {
	options Options
	// held and cached change without mu, so that a cache may ask for Excess under a lock of its own.
	held, cached atomic.Int64
	// ceiling is the total, less what the last audit found missing.
	ceiling atomic.Int64

	mu     sync.Mutex
	stages [Stages]stage
	peak   int64
	trims  []func()
}

type stage struct {
	// held includes lasting, which nobody may wait for.
	held, lasting int64
	// running counts the shares that hold something and are not waiting, and so will give it back.
	running int
	// waiting is a queue. Shares that hold something go before newcomers, since finishing them frees memory.
	waiting []*waiter
}

type waiter struct {
	share   *Share
	bytes   int64
	granted chan struct{}
}

// New returns an account of which nothing is held.
func New(options Options) *Memory {
	m := &Memory{options: options}
	m.ceiling.Store(options.Total)
	auditAfterCollections(weak.Make(m))
	return m
}

// Total is the size of the account.
func (m *Memory) Total() int64 { return m.options.Total }

// Limit is the most that the shares of a stage get without waiting for one another.
// The stages that begin work get half, which leaves room for it to be finished.
func (m *Memory) Limit(s Stage) int64 {
	if s < Committing {
		return m.options.Total / 2
	}
	return m.options.Total
}

// Held is what the shares of a stage hold.
func (m *Memory) Held(s Stage) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stages[s].held
}

// Peak is the most that all shares have held at once.
func (m *Memory) Peak() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peak
}

// AddCache registers a cache. trim is called when shares need room, and drops values while there is an Excess.
func (m *Memory) AddCache(trim func()) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trims = append(m.trims, trim)
}

// Cache counts bytes that a cache has taken, or if negative dropped, and returns what all caches hold.
func (m *Memory) Cache(bytes int64) int64 {
	if m == nil {
		return 0
	}
	return m.cached.Add(bytes)
}

// Excess is how many bytes the caches must drop to fit beside the shares. Zero or less means none.
// They are always left a sixteenth, without which every commit would read its index again.
func (m *Memory) Excess() int64 {
	if m == nil {
		return 0
	}
	return m.cached.Load() - max(m.ceiling.Load()-m.held.Load(), m.options.Total/16)
}

func (m *Memory) trimCaches() {
	if m.Excess() <= 0 {
		return
	}
	m.mu.Lock()
	trims := m.trims
	m.mu.Unlock()
	for _, trim := range trims {
		trim()
	}
}

// fits reports whether more bytes leave the account within its total, and a stage within its limit.
func (m *Memory) fits(s Stage, bytes int64) bool {
	return m.stages[s].held+bytes <= m.Limit(s) && m.held.Load()+bytes <= m.options.Total
}

// spares is fits for bytes that work could do without.
func (m *Memory) spares(s Stage, bytes int64) bool {
	return m.stages[s].held+bytes <= m.Limit(s)/2 && m.held.Load()+bytes <= m.ceiling.Load()
}

// admits reports whether the first waiter of a stage may have its bytes.
func (m *Memory) admits(s Stage, bytes int64) bool {
	if m.fits(s, bytes) {
		return true
	}
	if m.stages[s].running > 0 {
		return false
	}
	// Nobody of its stage will make room, so it overdraws the account: at once if it is small, or else once the later stages hold little.
	var later int64
	for i := s + 1; i < Stages; i++ {
		later += m.stages[i].held - m.stages[i].lasting
	}
	return min(bytes, later) <= m.options.Total/8
}

// grant lets waiters go on, the latest stage first, since its work frees the most.
func (m *Memory) grant() {
	for s := Stages - 1; s >= 0; s-- {
		for queue := &m.stages[s].waiting; len(*queue) > 0; {
			w := (*queue)[0]
			if !m.admits(s, w.share.shortOf(w.bytes)) {
				break
			}
			*queue = slices.Delete(*queue, 0, 1)
			w.share.update(func() { w.share.used, w.share.waits = w.share.used+w.bytes, w.share.waits-1 })
			close(w.granted)
		}
	}
}

func (m *Memory) enqueue(w *waiter) {
	queue := &m.stages[w.share.stage].waiting
	at := len(*queue)
	if newcomer := slices.IndexFunc(*queue, func(other *waiter) bool { return other.share.size() == 0 }); newcomer >= 0 && w.share.size() > 0 {
		at = newcomer
	}
	*queue = slices.Insert(*queue, at, w)
}
