package pgsync

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
)

// pollTime is the least time between two looks at the catalog. DDL shows in the stream only with a table's next change.
const pollTime = 2 * time.Second

// poll brings the publications and the tables in line with the catalog.
func (s *session) poll(ctx context.Context) error {
	began := time.Now()
	catalog, denied, err := s.publish(ctx)
	if err != nil {
		return err
	}
	// A large catalog must not keep the server busy.
	s.nextPoll = time.Now().Add(max(pollTime, 20*time.Since(began)))
	slot, err := s.db.Slot(ctx, SlotName(s.source))
	if err != nil {
		return err
	}
	s.observe(slot)
	if err := s.db.DropSlots(ctx, s.source.ID, SlotName(s.source)); err != nil && !postgres.Is(err, postgres.InUse) {
		return err
	}
	present := map[string]*postgres.Table{}
	for _, layout := range catalog {
		if !s.wants(layout) {
			continue
		}
		present[layout.Path()] = layout
		if s.tables[layout.Path()] == nil {
			if _, err := s.openTable(ctx, LakeName(s.Tables, layout), layout.Path()); err != nil {
				return err
			}
		}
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
	if err == nil {
		catalog, err = s.db.Tables(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	denied = map[string][]string{}
	for _, t := range catalog {
		statements := p.Statements(t, s.wants(t))
		refused, err := s.db.Publish(ctx, statements)
		// DDL has the table, or has just changed it. The next look tries again.
		if err != nil && !postgres.Is(err, postgres.LockBusy, postgres.NoRelation, postgres.Undefined) {
			return nil, nil, err
		}
		changed, denied[t.Path()] = changed || len(statements) > len(refused), append(refused, s.db.Grants(t)...)
	}
	if changed {
		catalog, err = s.db.Tables(ctx)
	}
	return catalog, denied, err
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
	what := "has been dropped"
	for _, other := range catalog {
		switch {
		case other.OID != t.Layout.OID:
		case s.wants(other):
			what = fmt.Sprintf("has been renamed to %s, which the table %s follows", other.Path(), LakeName(s.Tables, other))
		default:
			what = "is no longer included"
		}
	}
	s.note(cut.Note{Table: t.name, Code: gone, Advice: true, Message: fmt.Sprintf("The source's table %s %s. This table keeps its last rows and its history.", t.path, what)})
	return nil
}

// openMember opens a table of the newest cut, which the catalog may no longer list.
func (s *session) openMember(ctx context.Context, name string) error {
	_, view, err := openLedger(ctx, s.Sync, name)
	if err != nil || view == nil {
		return err
	}
	source, path := cut.ParseLabel(view.Config().Source)
	schema, table, _ := strings.Cut(path, ".")
	// The tables file may have sent the source's table elsewhere since.
	if source == s.Name && LakeName(s.Tables, &postgres.Table{Schema: schema, Name: table}) == name {
		_, err = s.openTable(ctx, name, path)
		return err
	}
	s.note(cut.Note{Table: name, Code: gone, Advice: true, Message: fmt.Sprintf("The source's table %s now goes to another table. This one keeps its last rows and its history.", path)})
	return nil
}
