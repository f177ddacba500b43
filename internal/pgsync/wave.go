package pgsync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/internal/source/postgres"
)

// A wave copies for a few seconds under one snapshot:
//
//  1. Until the stream passes the snapshot's fence, the tables that are being copied take the transactions that it sees.
//  2. They now have all of those and no other, so each copied row is the newest state of its key. The copy runs,
//     while their later changes wait in memory and the other tables go on.
//  3. The next wave's snapshot sees those changes.
//
// One key's transactions become visible in the order in which they changed it, so holding some back never reorders them.
type wave struct {
	*postgres.Snapshot
	// cost is how long the snapshot took, which is mostly reading the catalog.
	cost    time.Duration
	began   time.Time
	started bool
	// hurry ends the copy of a table with a key at its next commit. cancel stops any copy's reading.
	hurry  atomic.Bool
	cancel context.CancelFunc
	tables []*table
	done   chan struct{}
}

const (
	// waveTime keeps a snapshot from holding back the server's vacuum.
	waveTime = 10 * time.Second
	// wavePause follows a wave that could copy nothing.
	wavePause = 250 * time.Millisecond
)

func isCopying(t *table) bool { return t.follows() && t.Copy != nil }

func (s *session) tendWave(ctx context.Context) error {
	w := s.wave
	switch {
	case w == nil && time.Since(s.nextWave) > 0 && s.anyTable(isCopying):
		asked := time.Now()
		snapshot, err := s.db.Snapshot(ctx)
		if err == nil {
			s.wave = &wave{Snapshot: snapshot, cost: time.Since(asked), began: time.Now(), done: make(chan struct{})}
		}
		return err
	case w == nil:
		return nil
	case !w.started && s.position >= w.Fence:
		return s.startWave(ctx)
	case !w.started:
		// It may be the newer transactions that fill the memory.
		if s.isFull() {
			if err := s.round(ctx); err != nil {
				return err
			}
		}
		if s.isFull() || time.Since(w.began) > waveTime {
			return s.endWave(ctx)
		}
		return nil
	}
	select {
	case <-w.done:
		return s.endWave(ctx)
	default:
		w.hurry.Store(w.hurry.Load() || s.isFull() || time.Since(w.began) > waveTime)
		return nil
	}
}

func (s *session) startWave(ctx context.Context) error {
	w := s.wave
	if err := s.round(ctx); err != nil || s.wave != w {
		return err
	}
	var copiers []*copier
	for _, t := range s.tables {
		if !isCopying(t) {
			continue
		}
		c, err := s.newCopier(ctx, t)
		if err != nil {
			return err
		}
		if c != nil {
			copiers = append(copiers, c)
		}
	}
	// Small tables come first, so that a large one does not keep them waiting.
	slices.SortFunc(copiers, func(a, b *copier) int {
		return cmp.Or(cmp.Compare(a.source.Estimate, b.source.Estimate), cmp.Compare(a.source.Path(), b.source.Path()))
	})
	for _, c := range copiers {
		t := s.tables[c.source.Path()]
		t.copier, w.tables = c, append(w.tables, t)
	}
	reading, cancel := context.WithCancel(ctx)
	w.started, w.began, w.cancel = true, time.Now(), cancel
	go func() {
		defer close(w.done)
		for i := 0; i < len(copiers) && (i == 0 || !w.hurry.Load()); i++ {
			copiers[i].run(ctx, reading)
		}
	}()
	return nil
}

// newCopier returns nil if the wave's snapshot cannot copy the table.
func (s *session) newCopier(ctx context.Context, t *table) (*copier, error) {
	source := s.wave.Table(t.path)
	t.waiting = !s.wave.Follows(t.Copy.Horizon)
	if source == nil || t.waiting {
		return nil, nil
	}
	if why, err := s.whyCopy(ctx, &t.progress, source); why != "" || err != nil {
		s.nextPoll = time.Time{}
		return nil, err
	}
	decoder, err := s.db.NewDecoder(ctx, source.Columns, t.Choices)
	if err != nil {
		return nil, err
	}
	c := &copier{ledger: t.ledger, wave: s.wave, source: source, decoder: decoder, key: copyKey(t.config)}
	c.rows.Store(t.Copy.Rows)
	// Any change before the fence is in the copy, also one that the table never took, unless it is waiting now.
	c.Held = nil
	c.advance(place{Commit: s.wave.Fence})
	for _, waiting := range t.queue.origin {
		if waiting.compare(c.At) <= 0 {
			c.hold(waiting.place)
		}
	}
	return c, nil
}

// leaveWave gives a table back to the session.
func (s *session) leaveWave(ctx context.Context, t *table) error {
	if t.copier == nil {
		return nil
	}
	return s.endWave(ctx)
}

// abandonWave waits for the commit that is under way, and closes the snapshot. It returns the wave's tables.
func (s *session) abandonWave(ctx context.Context) []*table {
	w := s.wave
	if w == nil {
		return nil
	}
	if w.started {
		w.hurry.Store(true)
		w.cancel()
		<-w.done
	}
	w.Close(ctx)
	s.wave, s.nextWave = nil, time.Now().Add(max(wavePause, min(catalogRest*w.cost, pollTime)))
	return w.tables
}

func (s *session) endWave(ctx context.Context) error {
	tables, failures := s.abandonWave(ctx), map[*table]error{}
	for _, t := range tables {
		c := t.copier
		if c.mark != t.mark {
			t.ledger, s.nextWave = c.ledger, time.Time{}
		}
		t.copier, failures[t] = nil, c.err
		s.report.Copied += c.copied
		if t.Copy == nil {
			t.pause = 0
			s.Log.Info("copied", "table", t.name, "rows", c.rows.Load())
		} else if c.copied > 0 {
			s.Log.Info("copying", "table", t.name, "rows", c.rows.Load(), "of", max(c.source.Estimate, c.rows.Load()))
		}
	}
	for t, err := range failures {
		if errors.Is(err, postgres.ErrAltered) {
			s.nextPoll = time.Time{}
		} else if err := s.contain(ctx, t, err); err != nil {
			return err
		}
	}
	return nil
}
