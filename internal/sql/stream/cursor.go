// Package stream keeps each stream's cursor in its source's feed, and cuts the feed into steps.
//
// The cursors of all streams into one table are stored as one mark (a named value) of that table.
// A step changes it by compare-and-set, in the same commit as its result. So:
//   - a step that is repeated, or races with itself, commits once;
//   - the steps into one table are serial, even those that change no row, so one side of a
//     join cannot commit what it read before the other side's last step;
//   - a stream without a cursor cannot commit, which fences the runs of a dropped one.
package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const (
	markName   = "streams"
	markFormat = 1
)

// cursor is what a stream has applied.
type cursor struct {
	// Source is the ID of the table that it reads. The first release kept none.
	Source uint64 `json:"source,omitempty"`
	// After is the last commit that has been applied in full.
	After lakefmt.Instant `json:"after"`
	// Snapshot is set until the rows as of After have been applied.
	Snapshot *snapshot `json:"snapshot,omitempty"`
	// Inside is how far the stream has got in the next commit, if that takes more than one step.
	Inside feedPlace `json:"inside,omitzero"`
	// Shrink is how many times the step's size is halved, after steps that failed.
	Shrink int    `json:"shrink,omitempty"`
	Error  string `json:"error,omitempty"`
}

type snapshot struct {
	Version lakefmt.Version `json:"version"`
	Rows    int64           `json:"rows"`
	Done    int64           `json:"done"`
	Resume  rowPlace        `json:"resume,omitzero"`
}

// feedPlace and rowPlace mirror lakefmt's types, so that a change to those cannot change the stored JSON.
type (
	feedPlace struct {
		Instant lakefmt.Instant `json:"instant"`
		Seq     int64           `json:"seq"`
	}
	rowPlace struct {
		Moment lakefmt.Instant `json:"moment"`
		Group  uint64          `json:"group"`
		Key    []byte          `json:"key"`
	}
)

func startAt(source *lake.View) *cursor {
	status := source.Status()
	return &cursor{After: source.Instant(), Snapshot: &snapshot{Version: status.Version, Rows: status.Rows}}
}

// isOfEarlier reports a cursor in an earlier table of the source's name.
func (c *cursor) isOfEarlier(source *lake.View) bool {
	if c.Source == 0 {
		return source.Predates(c.After)
	}
	return c.Source != source.ID()
}

type mark struct {
	Format  int                `json:"format"`
	Cursors map[string]*cursor `json:"cursors"`
}

// State is a stream at one moment.
type State struct {
	// Target is viewed first. A step must view every other table after it.
	Target, Source *lake.View

	lake           *lake.Lake
	def            *catalog.Stream
	target, source *lake.Table
	cursors        map[string]*cursor
}

// errDropped means that a stream has no cursor.
var errDropped = errors.New("the stream has no cursor, because it was dropped or its table was replaced: DROP STREAM removes it")

// Load fails if the stream cannot run any more.
func Load(ctx context.Context, l *lake.Lake, def *catalog.Stream) (*State, error) {
	s, err := load(ctx, l, def)
	if err == nil && s.cursor() == nil {
		return nil, errDropped
	}
	if err == nil && s.cursor().isOfEarlier(s.Source) {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "table %s has been rebuilt under its name, so its rows would count twice: "+
			"drop the stream, empty %s and create the stream again", def.Feed.Table, def.Target)
	}
	return s, err
}

func load(ctx context.Context, l *lake.Lake, def *catalog.Stream) (s *State, err error) {
	s = &State{lake: l, def: def}
	if err := s.loadTarget(ctx); err != nil {
		return nil, err
	}
	if s.source, err = l.Table(def.Feed.Table); err != nil {
		return nil, err
	}
	s.Source, err = s.source.View(ctx)
	return s, err
}

func (s *State) loadTarget(ctx context.Context) (err error) {
	if s.target, err = s.lake.Table(s.def.Target); err != nil {
		return err
	}
	if s.Target, err = s.target.View(ctx); err != nil {
		return err
	}
	m := mark{Format: markFormat, Cursors: map[string]*cursor{}}
	if text := s.Target.Mark(markName); text != "" {
		err = json.Unmarshal([]byte(text), &m)
	}
	if err != nil || m.Format != markFormat {
		return fmt.Errorf("table %s keeps its streams' cursors in a format that this build cannot read: upgrade cdclake", s.def.Target)
	}
	s.cursors = m.Cursors
	return nil
}

func (s *State) cursor() *cursor { return s.cursors[s.def.ID] }

// commit writes a batch together with the stream's next cursor. Nil removes the cursor.
func (s *State) commit(ctx context.Context, batch *lakefmt.Batch, next *cursor) (lakefmt.Result, error) {
	m := mark{Format: markFormat, Cursors: maps.Clone(s.cursors)}
	m.Cursors[s.def.ID] = next
	if next == nil {
		delete(m.Cursors, s.def.ID)
	} else {
		next.Source = s.Source.ID()
	}
	text, err := json.Marshal(m)
	if err != nil {
		return lakefmt.Result{}, err
	}
	batch.Mark = &lakefmt.Mark{Name: markName, From: s.Target.Mark(markName), To: string(text)}
	return s.target.Write(ctx, batch)
}

// Create starts a stream at its source's current rows, and adds it to the catalog. The notices go to its target's status.
// A crash part of the way leaves at most a cursor that nothing reads.
func Create(ctx context.Context, l *lake.Lake, def *catalog.Stream, notices []lakefmt.Notice) error {
	var (
		s     *State
		start *cursor
		err   = lakefmt.ErrStale
	)
	for errors.Is(err, lakefmt.ErrStale) {
		if s, err = load(ctx, l, def); err == nil {
			start = startAt(s.Source)
			_, err = s.commit(ctx, &lakefmt.Batch{Notices: notices}, start)
		}
	}
	if err != nil {
		return err
	}
	err = catalog.Update(ctx, l.Store(), func(c *catalog.Catalog) error { return c.AddStream(*def) })
	if errors.Is(err, lakefmt.ErrConflict) {
		return errors.Join(err, stop(ctx, l, def))
	}
	if err != nil {
		return err
	}
	return s.source.Hold(ctx, holdName(def), start.After)
}

// Drop removes a stream. No step of it commits once Drop has returned. After a crash it can be repeated.
func Drop(ctx context.Context, l *lake.Lake, def *catalog.Stream) error {
	if err := stop(ctx, l, def); err != nil {
		return err
	}
	source, err := l.Table(def.Feed.Table)
	if err == nil {
		err = source.Hold(ctx, holdName(def), lakefmt.Latest)
	}
	if err != nil && !errors.Is(err, lakefmt.ErrNoTable) {
		return err
	}
	return catalog.Update(ctx, l.Store(), func(c *catalog.Catalog) error {
		c.DropStream(def.ID)
		return nil
	})
}

// stop removes the stream's cursor.
func stop(ctx context.Context, l *lake.Lake, def *catalog.Stream) error {
	for {
		s := &State{lake: l, def: def}
		err := s.loadTarget(ctx)
		if err == nil && s.cursor() != nil {
			_, err = s.commit(ctx, &lakefmt.Batch{}, nil)
		}
		if errors.Is(err, lakefmt.ErrNoTable) {
			return nil
		}
		if !errors.Is(err, lakefmt.ErrStale) {
			return err
		}
	}
}

func holdName(def *catalog.Stream) string { return "stream " + def.Name + " " + def.ID }

// ReleaseRedacted moves the hold at once, if an erasure or a masking of the source waits for it.
func (s *State) ReleaseRedacted(ctx context.Context) error {
	if at := s.cursor(); at.Snapshot == nil && s.Source.AwaitsHold(holdName(s.def), at.After) {
		return s.hold(ctx, at.After)
	}
	return nil
}

// moveHold advances the hold that keeps the source's unread changes from being cleaned.
func (s *State) moveHold(ctx context.Context, next *cursor) error {
	if last := s.cursor(); last.Snapshot == nil && s.Source.HoldStride(last.After) == s.Source.HoldStride(next.After) {
		return nil
	}
	return s.hold(ctx, next.After)
}

func (s *State) hold(ctx context.Context, after lakefmt.Instant) error {
	if err := s.source.Hold(ctx, holdName(s.def), after); err != nil {
		return err
	}
	// A Drop may have released the hold just before this set it again.
	if _, err := Load(ctx, s.lake, s.def); !errors.Is(err, errDropped) {
		return err
	}
	return s.source.Hold(ctx, holdName(s.def), lakefmt.Latest)
}
