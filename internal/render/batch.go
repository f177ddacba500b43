package render

import (
	"runtime"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

const (
	// batchSize is about how much JSON a batch makes.
	batchSize = 384 << 10
	// minShare is the fewest changes that are worth a goroutine, and maxWorkers the most goroutines.
	minShare   = 32
	maxWorkers = 4
)

// Batch gathers changes and writes them on several cores, since formatting is most of what a feed costs.
type Batch struct {
	workers []*worker
	changes []lakefmt.Change
	arena   []byte
	// overhead is about how much JSON a change makes beside its values.
	overhead int
}

type worker struct {
	plan *Changes
	out  []byte
	err  error
}

// NewBatch returns an empty batch, which then shares the plan with its caller.
func NewBatch(plan *Changes) *Batch {
	b := &Batch{workers: []*worker{{plan: plan}}, overhead: len(plan.opening)}
	for _, f := range plan.fields {
		b.overhead += 2 * len(f.member+"null,")
	}
	return b
}

// Add copies a change, and reports whether the batch should now be drained.
func (b *Batch) Add(c *lakefmt.Change) (full bool) {
	kept := *c
	kept.Before, kept.After, kept.Source = b.keep(c.Before), b.keep(c.After), b.keep(c.Source)
	b.changes = append(b.changes, kept)
	return len(b.arena)+len(b.changes)*b.overhead >= batchSize
}

func (b *Batch) keep(data []byte) []byte {
	b.arena = append(b.arena, data...)
	return b.arena[len(b.arena)-len(data):]
}

// Drain empties the batch. It passes emit the changes in order, in runs
// of items as [Changes.AppendJSON] writes them, with the separator between.
func (b *Batch) Drain(snapshot bool, separator string, emit func(items []byte) error) error {
	changes := b.changes
	b.changes, b.arena = b.changes[:0], b.arena[:0]
	share := max(minShare, len(changes)/min(runtime.GOMAXPROCS(0), maxWorkers)+1)
	shares := slices.Collect(slices.Chunk(changes, share))
	for len(b.workers) < len(shares) {
		b.workers = append(b.workers, &worker{plan: b.workers[0].plan.clone()})
	}
	var group sync.WaitGroup
	for i, share := range slices.Backward(shares) {
		if w := b.workers[i]; i > 0 {
			group.Go(func() { w.write(share, snapshot, separator) })
		} else {
			w.write(share, snapshot, separator)
		}
	}
	group.Wait()
	for _, w := range b.workers[:len(shares)] {
		if w.err != nil {
			return w.err
		}
		if err := emit(w.out); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) write(changes []lakefmt.Change, snapshot bool, separator string) {
	out, err := w.plan.AppendJSON(w.out[:0], &changes[0], snapshot, separator)
	for i := 1; err == nil && i < len(changes); i++ {
		out, err = w.plan.AppendJSON(append(out, separator...), &changes[i], snapshot, separator)
	}
	w.out, w.err = out, err
}

// clone returns the plan with scratch space of its own.
func (p *Changes) clone() *Changes {
	c := &Changes{images: newImages(p.schema), table: p.table, format: p.format, key: p.key, opening: p.opening}
	c.write = p.write
	return c
}
