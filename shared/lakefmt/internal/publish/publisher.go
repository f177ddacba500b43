package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// Publisher is one replica's way to publish one table. It is safe for concurrent use.
type Publisher struct {
	Format Format
	Views  *Views
	table  *table.Table

	mu sync.Mutex
	// working holds a channel, closed at the end, for each entry whose publications this process is writing.
	working map[lakefmt.Version]chan struct{}
	// owed is this replica's newest commit that was left for later. wake is set while a goroutine watches over it.
	owed lakefmt.Version
	wake chan struct{}
}

// New makes no request.
func New(t *table.Table, format Format) *Publisher {
	p := &Publisher{Format: format, table: t, working: map[lakefmt.Version]chan struct{}{}}
	p.Views = &Views{table: t, primary: p, turn: semaphore.NewWeighted(1)}
	return p
}

// Observe returns the head, with all that is published by now. It writes nothing.
func (p *Publisher) Observe(ctx context.Context) (*state.State, error) {
	head, err := p.table.Head(ctx)
	if err != nil {
		return nil, err
	}
	// The answer only makes the status more exact, except in format 1, where it decides which commits count.
	if _, err := p.probe(ctx, head.Version); err != nil && head.Format == 1 {
		return nil, err
	}
	p.Views.probe(ctx)
	return p.table.Existing(p.table.Journal.Known(), nil)
}

// Settle finishes the publications that are decided, and returns a state whose files all exist. It leaves the open range open.
func (p *Publisher) Settle(ctx context.Context) (*state.State, error) {
	head, err := p.table.Head(ctx)
	if err == nil {
		err = head.CheckWritable()
	}
	if err == nil {
		err = p.Await(ctx, head.Version)
	}
	if err != nil {
		return nil, err
	}
	if p.table.Journal.Known().Relocated > head.Version {
		return p.Settle(ctx)
	}
	return head.Advance(state.Cursors{state.Primary: head.Version}), nil
}

// Commit is [table.Table.Append], and then finishes whatever the entry decided.
func (p *Publisher) Commit(ctx context.Context, build func(head *state.State) (state.Body, error)) (*state.Entry, error) {
	entry, err := p.table.Append(ctx, build)
	if entry == nil {
		return nil, err
	}
	return entry, p.Finish(ctx, entry.Version, nil)
}

// Through returns once every write through a version is published. It closes the open range if it must.
func (p *Publisher) Through(ctx context.Context, version lakefmt.Version) error {
	holds := func(r state.Range) bool { return !r.Empty() && r.Version <= version }
	if holds(p.table.Journal.Known().Open) {
		_, err := p.Commit(ctx, func(head *state.State) (state.Body, error) {
			if !holds(head.Open) {
				return nil, nil
			}
			return &state.Publish{}, nil
		})
		if err != nil {
			return err
		}
	}
	last := version
	for _, pending := range p.table.Journal.Known().Pending {
		if holds(pending.Range) {
			last = max(last, pending.Version)
		}
	}
	return p.Await(ctx, last)
}

// Finish carries out the publications that the caller's own entry decided, if any. own spares it reading the entry's write back.
// Data files go first and at once, even while earlier publications are unfinished: no reader counts them before the marker.
func (p *Publisher) Finish(ctx context.Context, version lakefmt.Version, own *Content) error {
	head := p.table.Journal.Known()
	decided := head.PendingThrough(version)[len(head.PendingThrough(version-1)):]
	if len(decided) == 0 {
		return nil
	}
	defer p.announce(version)()
	err := p.writeMending(ctx, head, decided, own)
	if _, missing := blob.Missing(err); missing {
		// That is no damage if another publisher has finished meanwhile, and so deleted the staged rows.
		if _, probeErr := p.probe(ctx, version); probeErr != nil || len(p.pending(version)) == 0 {
			return probeErr
		}
	}
	if _, earlier := errors.AsType[*failure](err); earlier {
		return err
	}
	if err != nil && !errors.Is(err, errFinished) {
		return &failure{decided[0].Instant, err}
	}
	p.Views.oweFinished(version)
	p.table.Journal.Advance(head.Table, state.Primary, version)
	for _, staged := range decided[len(decided)-1].Uploads() {
		if _, uploaded := blob.ParseUpload(staged); uploaded {
			_ = p.table.Blobs.Delete(ctx, staged) // The cleaner sweeps it if this fails.
		}
	}
	return nil
}

// failure names the first publication that could not be finished. Those after it only wait for it.
type failure struct {
	instant lakefmt.Instant
	cause   error
}

func (f *failure) Error() string {
	return fmt.Sprintf("publish instant %s, which is stored and will be published by the next writer or compactor: %v", f.instant, f.cause)
}

func (f *failure) Unwrap() error { return f.cause }

// write carries out the publications of one entry.
func (p *Publisher) write(ctx context.Context, head *state.State, decided []*state.Publication, own *Content) (err error) {
	// Until a new partitioning is published, its folders would confuse readers.
	for _, earlier := range head.PendingThrough(decided[0].Version - 1) {
		if earlier.Rebuilt.Switches() {
			if err := p.await(ctx, earlier.Version, maxPatience); err != nil {
				return err
			}
		}
	}
	start, jobs, markers := time.Now(), make([]*Job, len(decided)), make([][]byte, len(decided))
	for i, publication := range decided {
		jobs[i] = &Job{Publication: publication, Reader: datafile.Current(p.table.Blobs, head), publisher: p, own: own}
		if markers[i], err = p.prepare(ctx, jobs[i]); err != nil {
			return err
		}
	}
	err = p.await(ctx, decided[0].Version-1, min(basePatience+2*time.Since(start), maxPatience))
	if err == nil {
		err = p.checkNotRelocated(ctx, head)
	}
	for i := 0; err == nil && i < len(jobs); i++ {
		if decided[i].Rebuilt.Switches() {
			err, markers[i] = p.Format.Switch(ctx, jobs[i], markers[i]), nil
		}
		if err == nil {
			_, err = jobs[i].Create(ctx, p.Format.Marker(head, decided[i]), markers[i])
		}
	}
	return err
}

// prepare gives its memory back before it waits for earlier publications, which may need that.
func (p *Publisher) prepare(ctx context.Context, job *Job) ([]byte, error) {
	share := p.table.Account.Open(account.Publishing)
	defer share.Close()
	job.arena = account.NewArena(share)
	defer job.arena.Close()
	return p.Format.Prepare(account.With(ctx, share), job)
}

func (p *Publisher) pending(through lakefmt.Version) []*state.Publication {
	return p.table.Journal.Known().PendingThrough(through)
}

// announce tells this process that an entry's publications are being written, until the returned function is called.
func (p *Publisher) announce(version lakefmt.Version) (finish func()) {
	done := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.working[version] = done
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		close(done)
		if p.working[version] == done {
			delete(p.working, version)
		}
	}
}

// announced returns the channel of the last of some publications that this process is writing, or nil.
func (p *Publisher) announced(pending []*state.Publication) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, publication := range slices.Backward(pending) {
		if done := p.working[publication.Version]; done != nil {
			return done
		}
	}
	return nil
}
