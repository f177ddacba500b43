package pgsync

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// The codes of the notes that outlast a session. The others are worked out anew each time.
const (
	gone       = "source-table-gone"
	overBudget = "over-budget"
	failing    = "sync-failing"
)

// Stopped is the code of a table that no longer follows its source.
const Stopped = "table-stopped"

type noteID struct{ table, code string }

// health is what a session knows for the status.
type health struct {
	notes map[noteID]cut.Note
	slot  postgres.Slot
	// goal is where the log ended at goalTime. The stream lags if it has not got there by the next poll.
	// It has all that is older than metTime, when the goal before was set.
	goal              postgres.LSN
	goalTime, metTime time.Time
	lag               time.Duration
	// firstCursor is the one that the session began with, and nextLook when the notes are next compared with those stored.
	firstCursor     uint64
	began, nextLook time.Time
}

func (s *session) beginHealth() {
	s.relations, s.notes, s.firstCursor = map[uint32]*relation{}, map[noteID]cut.Note{}, s.source.Cursor
	s.began = time.Now()
	for _, note := range s.source.Notes {
		if note.Code == gone || note.Code == failing || note.Code == overBudget && s.Budgeted {
			s.note(note)
		}
	}
}

func (s *session) note(note cut.Note) { s.notes[noteID{note.Table, note.Code}] = note }

func (s *session) noteGone(t *table, what string) {
	s.note(cut.Note{Table: t.name, Code: gone, Advice: true, Message: fmt.Sprintf("The source's table %s %s. This table keeps its last rows and its history.", t.path, what)})
}

// isUnderWay reports that the session has got past whatever ended the last. Storing a record does not show that, since each session begins so.
func (s *session) isUnderWay() bool {
	cursor := s.cursor()
	return cursor >= s.target && !s.anyTable(isCopying) || uint64(cursor) > s.firstCursor && time.Since(s.began) > time.Minute
}

// noteFailing tells the status of the third failure in a row, and of each after it.
func (s *session) noteFailing(ctx context.Context, failure error) {
	if s.failures < 2 || ctx.Err() != nil {
		return
	}
	next := *s.source
	next.Notes = append(slices.DeleteFunc(slices.Clone(next.Notes), func(note cut.Note) bool { return note.Code == failing }), cut.Note{
		Code: failing, Message: fmt.Sprintf("Source %s keeps failing, and is tried again: %v. Mend the cause. "+
			"To get past a change that the server cannot send, run once: cdclake sync --resync", s.Name, failure),
	})
	_ = s.save(ctx, &next) // If the store is what fails, the status finds the source silent.
}

func (s *session) observe(slot postgres.Slot) {
	s.slot = slot
	switch {
	case s.position >= s.goal:
		s.goal, s.goalTime, s.metTime, s.lag = slot.Flushed, time.Now(), s.goalTime, 0
	case s.lastTime.After(s.metTime):
		s.lag = max(time.Since(s.lastTime), 0)
	default:
		s.lag = time.Since(cmp.Or(s.metTime, s.goalTime))
	}
}

// noteOverBudget says what a whole time budget has not got past, since the next would begin it again.
func (s *session) noteOverBudget() {
	const remedy = "Raise LAKE_TIME_BUDGET, or run cdclake sync --once, which has no limit."
	maps.DeleteFunc(s.notes, func(id noteID, _ cut.Note) bool { return id.code == overBudget })
	if !s.Budgeted {
		return
	}
	if s.position < s.target && uint64(s.position) == s.firstCursor {
		s.note(cut.Note{Code: overBudget, Message: "The next transaction of source " + s.Name + " does not fit in one time budget, " +
			"and the server can only send it from its start. " + remedy})
	}
	for _, t := range s.tables {
		if isCopying(t) && t.config.Keyless && t.Copy.Rows > 0 {
			s.note(cut.Note{Table: t.name, Code: overBudget, Message: "The table has no key, so it is copied in one go, and that did not fit in the time budget. " + remedy})
		}
	}
}

// isHealthNews reports notes or copies that the stored record lacks. It looks once a second.
func (s *session) isHealthNews() bool {
	if time.Now().Before(s.nextLook) {
		return false
	}
	now := s.describe()
	if slices.Equal(now.Notes, s.source.Notes) && slices.Equal(now.Copies, s.source.Copies) {
		s.nextLook = time.Now().Add(time.Second)
		return false
	}
	return true
}

func (s *session) describe() cut.Health {
	h := cut.Health{Once: s.Once, HeldBytes: s.slot.Held, LagSeconds: s.lag.Round(time.Millisecond).Seconds(), Notes: slices.Collect(maps.Values(s.notes))}
	if s.slot.Unlimited {
		h.Notes = append(h.Notes, cut.Note{Code: "wal-unlimited", Advice: true, Message: "If source " + s.Name + " stops being read, its slot can fill the server's disk. " +
			"To bound that, run there: ALTER SYSTEM SET max_slot_wal_keep_size = '20GB'; SELECT pg_reload_conf();"})
	}
	for _, t := range s.tables {
		h.Notes = append(h.Notes, t.notes()...)
		if isCopying(t) {
			progress := cut.Copy{Table: t.name, Rows: t.Copy.Rows, Estimate: t.Layout.Estimate}
			if t.copier != nil {
				progress.Rows = t.copier.rows.Load()
			}
			h.Copies = append(h.Copies, progress)
		}
	}
	slices.SortFunc(h.Copies, func(a, b cut.Copy) int { return cmp.Compare(a.Table, b.Table) })
	slices.SortFunc(h.Notes, func(a, b cut.Note) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	return h
}

func (t *table) notes() (notes []cut.Note) {
	add := func(holds, advice bool, code, format string, args ...any) {
		if holds {
			notes = append(notes, cut.Note{Table: t.name, Path: t.path, Code: code, Advice: advice, Message: fmt.Sprintf(format, args...)})
		}
	}
	if !t.follows() {
		add(t.failure != "", false, Stopped, "The source's table %s is not being followed: %s", t.path, t.failure)
		return notes
	}
	remedy := "run: " + t.Layout.FullIdentity()
	if t.Layout.Partitioned {
		remedy = "add a primary key, and give it and its partitions the default replica identity. Then name that key in the tables file, and run cdclake apply --rewrite."
	}
	add(!t.Layout.Identified, true, "inserts-only", "The source's table %s has no replica identity, so only its inserts and truncates are published: "+
		"publishing its updates and deletes would make them fail. If it has any, the lake misses them. To have them, %s", t.path, remedy)
	add(len(t.Layout.Unsent) > 0, true, "generated-columns", "The generated columns %q are left out, since the server does not send them.", t.Layout.Unsent)
	add(t.Copy != nil && t.cutAt != lakefmt.Latest, true, "cut-waits", "The table is being copied again. Until that is done, SQL reads all of the source's tables at its last cut.")
	add(t.Copy != nil && t.waiting, true, "copy-waits", "The table's copy waits for the server's transactions that were open when it was published. See pg_stat_activity.")
	return notes
}
