package render

import (
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

const (
	// largestChunk should fit in a core's own cache.
	smallestChunk, largestChunk = 16 << 10, 256 << 10
	// chunksPerRun is what a run takes: its changes, their images and its JSON.
	chunksPerRun = 4
	// maxRuns bounds the runs that are being written at once.
	maxRuns = 4
)

// ChunkSize is about how much JSON is made and sent at a time. Every client that stalls keeps a few chunks, so they follow the budget.
func ChunkSize(share *account.Share) int {
	return int(min(max(share.Window()/128, smallestChunk), largestChunk))
}

// Batch writes changes on several cores, since formatting is most of what a feed costs.
// Each run of them is formatted and then passed on by a goroutine of its own, in order.
type Batch struct {
	plan      *Changes
	snapshot  bool
	separator string
	emit      func(items []byte) error
	// overhead is about how much JSON a change makes beside its values.
	overhead int
	// A run makes runSize bytes of JSON. There are up to runs of them, and all but the first are held of share.
	share         *account.Share
	runSize, runs int

	open *run
	// started holds the runs that may be under way, oldest first.
	started []*run
}

type run struct {
	plan       *Changes
	changes    []lakefmt.Change
	arena, out []byte
	// outcome gets the first error up to this run, once it has been passed on.
	outcome *outcome
}

type outcome struct {
	known chan struct{}
	err   error
}

func (o *outcome) wait() error {
	if o == nil {
		return nil
	}
	<-o.known
	return o.err
}

// NewBatch returns a batch that passes emit runs of items, as [Changes.AppendJSON] writes them, with the
// separator between. Until Drain returns, it uses the plan, and may call emit from other goroutines, one at a time.
// The caller closes it.
func NewBatch(share *account.Share, plan *Changes, snapshot bool, separator string, emit func(items []byte) error) *Batch {
	b := &Batch{plan: plan, snapshot: snapshot, separator: separator, emit: emit, overhead: len(plan.opening), open: &run{plan: plan}}
	b.share, b.runSize, b.runs = share, ChunkSize(share), 1
	for _, f := range plan.fields {
		b.overhead += 2 * len(f.member+"null,")
	}
	return b
}

// Add copies a change. It may return the error of an earlier one.
func (b *Batch) Add(c *lakefmt.Change) error {
	if size := len(c.Before) + len(c.After); size > b.runSize {
		return b.addLarge(c)
	}
	r := b.open
	kept := *c
	kept.Before, kept.After, kept.Source = r.keep(c.Before), r.keep(c.After), r.keep(c.Source)
	r.changes = append(r.changes, kept)
	if len(r.arena)+len(r.changes)*b.overhead < b.runSize {
		return nil
	}
	if b.runs < maxRuns && b.share.TryHold(chunksPerRun*int64(b.runSize)) {
		b.runs++
		b.open = &run{plan: b.plan.clone(), changes: make([]lakefmt.Change, 0, cap(r.changes)), arena: make([]byte, 0, cap(r.arena))}
		b.start(r)
		return nil
	}
	b.start(r)
	b.open, b.started = b.started[0], b.started[1:]
	return b.open.outcome.wait()
}

// addLarge formats a change where it lies, so that no copy is made and no run keeps a large buffer.
func (b *Batch) addLarge(c *lakefmt.Change) error {
	if err := b.Drain(); err != nil {
		return err
	}
	size := len(c.Before) + len(c.After)
	size += size/8 + len(c.Source) + b.overhead
	b.share.Count(int64(size))
	defer b.share.Drop(int64(size))
	// The plan's values would keep the change in memory while the next is read.
	defer func() { b.open.plan.before, b.open.plan.after = nil, nil }()
	return b.write(&run{plan: b.open.plan, changes: []lakefmt.Change{*c}, out: paging.Make(size)}, nil)
}

// Close follows the last Drain.
func (b *Batch) Close() { b.share.Drop(int64((b.runs - 1) * chunksPerRun * b.runSize)) }

func (b *Batch) start(r *run) {
	before, own := b.last(), &outcome{known: make(chan struct{})}
	r.outcome, r.out, b.started = own, slices.Grow(r.out[:0], b.runSize+b.runSize/4), append(b.started, r)
	go func() {
		defer close(own.known)
		own.err = b.write(r, before)
	}()
}

func (r *run) keep(data []byte) []byte {
	r.arena = append(r.arena, data...)
	return r.arena[len(r.arena)-len(data):]
}

func (b *Batch) last() *outcome {
	if len(b.started) == 0 {
		return nil
	}
	return b.started[len(b.started)-1].outcome
}

// Drain returns once all changes have been passed on.
func (b *Batch) Drain() error { return b.write(b.open, b.last()) }

// write formats a run, and emits it once the run before it has been emitted.
func (b *Batch) write(r *run, before *outcome) (err error) {
	out := r.out[:0]
	for i := 0; err == nil && i < len(r.changes); i++ {
		if i > 0 {
			out = append(out, b.separator...)
		}
		out, err = r.plan.AppendJSON(out, &r.changes[i], b.snapshot, b.separator)
	}
	r.changes, r.arena, r.out = r.changes[:0], r.arena[:0], out
	err = cmp.Or(before.wait(), err)
	if err != nil || len(out) == 0 {
		return err
	}
	return b.emit(out)
}

// clone returns the plan with scratch space of its own.
func (p *Changes) clone() *Changes {
	c := &Changes{images: newImages(p.schema), table: p.table, format: p.format, key: p.key, opening: p.opening}
	c.write = p.write
	return c
}
