package pgsync

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/postgres"
)

// pollTime is the least time between two looks at the catalog. DDL shows in the stream only with a table's next change.
const pollTime = 2 * time.Second

// catalogRest is the least pause after reading the catalog, as a multiple of the time that took.
const catalogRest = 20

// poll brings the publications and the tables in line with the catalog.
func (s *session) poll(ctx context.Context) error {
	catalog, denied, err := s.publish(ctx)
	if err != nil {
		return err
	}
	slot, err := s.db.Slot(ctx, SlotName(s.source))
	if err != nil {
		return err
	}
	s.observe(slot)
	if err := s.db.DropSlots(ctx, slotsBefore(s.source)); err != nil && !postgres.Is(err, postgres.InUse) {
		return err
	}
	if err := s.checkNextMark(ctx); err != nil {
		return err
	}
	s.noteUnmatched(catalog)
	present := map[string]*postgres.Table{}
	for _, layout := range catalog {
		if s.wants(layout) {
			present[layout.Path()] = layout
		}
	}
	if err := s.openNew(ctx, present); err != nil {
		return err
	}
	// The catalog's order settles which of two tables gets a name that both would have.
	for _, layout := range catalog {
		if t := s.tables[layout.Path()]; t != nil && present[t.path] != nil {
			t.see(layout, slot.Flushed)
			if err := s.follow(ctx, t, denied[t.path]); err != nil {
				return err
			}
		}
	}
	for _, t := range s.tables {
		if present[t.path] == nil {
			t.see(nil, slot.Flushed)
			if err := s.retire(ctx, t, catalog); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) see(layout *postgres.Table, at postgres.LSN) {
	if t.seenAt == 0 || !sameLayout(t.seen, layout) {
		t.seenAt, t.retry = at, time.Time{}
	}
	t.seen = layout
}

// publish returns the catalog once the publications match it, and by path the statements that the role may not run.
func (s *session) publish(ctx context.Context) (catalog []*postgres.Table, denied map[string][]string, err error) {
	p, changed := Publications(s.source), false
	missing, err := s.db.CreatePublications(ctx, p)
	if err == nil {
		err = postgres.NeedsSQL(missing)
	}
	began := time.Now()
	if err == nil {
		catalog, err = s.db.Tables(ctx)
	}
	reading := time.Since(began)
	if err == nil {
		err = s.db.DropPartitions(ctx, p)
	}
	if err != nil && (catalog == nil || !isPassing(err)) {
		return nil, nil, err
	}
	denied = map[string][]string{}
	for _, t := range catalog {
		statements := p.Statements(t, s.wants(t))
		refused, err := s.db.Publish(ctx, statements)
		if err != nil && !isPassing(err) {
			return nil, nil, err
		}
		changed, denied[t.Path()] = changed || len(statements) > len(refused), append(refused, s.db.Grants(t)...)
	}
	// A large catalog must not keep the server busy, nor waits for locks the stream.
	s.nextPoll = time.Now().Add(max(pollTime, catalogRest*reading, time.Since(began)))
	if !changed {
		return catalog, denied, nil
	}
	catalog, err = s.db.Tables(ctx)
	return catalog, denied, err
}

// isPassing reports that DDL has a table, or has just changed it. The next look tries again.
func isPassing(err error) bool {
	return postgres.Is(err, postgres.LockBusy, postgres.NoRelation, postgres.Undefined)
}

const unpublished = "it is not yet in the publication, since DDL or a vacuum holds its lock. The sync keeps trying"

func awaitsPublication(t *table) bool { return t.failure == unpublished }

// follow tends a table that the source has.
func (s *session) follow(ctx context.Context, t *table, denied []string) error {
	delete(s.notes, noteID{t.name, gone})
	if t.Layout == nil && !t.foreign {
		t.foreign = s.anyTable(func(other *table) bool {
			return other != t && other.name == t.name && other.Layout != nil && !other.foreign
		})
	}
	switch {
	case t.foreign:
		return s.stop(ctx, t, fmt.Sprintf("the lake's table %s holds another source's rows. Give this one a table of its own, with topics: [%q] in the tables file", t.name, t.path))
	case t.seen.Unlogged:
		return s.stop(ctx, t, "it has a partition that is unlogged or foreign, whose changes the server does not send. Set that LOGGED, detach it, or exclude the table")
	case len(denied) > 0:
		return s.stop(ctx, t, "the role may not publish or read it. Have a superuser run: "+strings.Join(denied, " "))
	case len(Publications(s.source).Statements(t.seen, true)) > 0:
		return s.stop(ctx, t, unpublished)
	}
	return s.contain(ctx, t, s.tend(ctx, t))
}

// retire lets go of a table that the source no longer has under its name, once it has all its changes.
func (s *session) retire(ctx context.Context, t *table, catalog []*postgres.Table) error {
	if t.follows() && t.Copy == nil && (s.position < t.seenAt || len(t.queue.events) > 0) {
		return nil
	}
	if err := s.stop(ctx, t, gone); err != nil {
		return err
	}
	delete(s.tables, t.path)
	if t.Layout == nil || t.foreign {
		return nil
	}
	what := "has been dropped, or has become a partition"
	for _, other := range catalog {
		switch {
		case other.OID != t.Layout.OID:
		case s.wants(other):
			what = fmt.Sprintf("has been renamed to %s, which the table %s follows", other.Path(), LakeName(s.Tables, other))
		default:
			what = "is no longer included"
		}
	}
	s.noteGone(t, what)
	return nil
}
