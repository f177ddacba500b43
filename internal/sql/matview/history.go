//go:build sql

package matview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The versions of an input's rows are a table of their own, which nothing can make again once the feed has been cleaned.
// Its keys are the token of a row's key, and then currentVersion or a token of the change that ended the version.
// It first takes all that the feed still has, and then adds the rows that have not changed in that time.

var currentVersion = strings.Repeat("-", dataflow.TokenLength)

// HistorySchema returns the columns of an input's versions.
func HistorySchema(input *lake.View) (*schema.Schema, error) {
	s, err := source.HistorySchema(input.Schema())
	if err != nil {
		return nil, err
	}
	for i, c := range s.Columns {
		s.Columns[i] = schema.Column{Name: c.Name, Type: c.Type, Semantic: c.Semantic}
	}
	return s, nil
}

// keepHistory reports whether an input's versions have finished the round, and otherwise takes a step.
func (s *step) keepHistory(ctx context.Context, input string) (done bool, _ error) {
	name, view := HistoryTable(s.Def, input), s.tables[input]
	columns, err := HistorySchema(view)
	if err != nil {
		return false, err
	}
	shape := &lakefmt.Shape{Schema: *columns, Whole: true}
	target, err := s.openState(ctx, name, shape)
	if err != nil {
		return false, err
	}
	next, identity := target.next(), digest(view.ID(), view.Config().Key)
	at, begun := next.Sources[input]
	if target.Round > s.Round {
		if err := s.checkCurrent(ctx); err != nil {
			return false, err
		}
	}
	switch {
	case !begun:
		at.After, _ = view.Earliest()
		next.Of, next.Unchanged = identity, &place{}
	case next.Of != identity || at.After > view.Instant():
		return false, lostHistory(input, errors.New("it has been made again, or has another key"))
	case at.reached(s.Goal[input]) && next.Unchanged == nil && target.Fill == s.Fill:
		s.tables[name], s.targets[name] = target.View, target.Instant()
		return true, nil
	}
	w := s.newWriter(target, layout{shape: shape}, next)
	if at, err = w.readVersions(ctx, input, at); err != nil {
		return false, err
	}
	w.next.Sources[input] = at
	return false, w.commit(ctx)
}

func lostHistory(input string, cause error) error {
	return lakefmt.Errorf(lakefmt.ErrConflict, "the history of table %s cannot be continued (%v): "+
		"keep the view's rows with CREATE TABLE AS, then drop it and create it again", input, cause)
}

// readVersions gathers the events for an input's next changes, or for its next unchanged rows.
func (w *writer) readVersions(ctx context.Context, input string, at place) (_ place, err error) {
	var changes []lakefmt.Change
	b := &budget{Limits: w.limits()}
	b.Changes = min(b.Changes, w.Limits.Changes)
	add := func(c *lakefmt.Change) error {
		own := *c
		own.Key, own.Before, own.After, own.Source = []byte(dataflow.Token(c.Key)), paging.Clone(c.Before), paging.Clone(c.After), bytes.Clone(c.Source)
		changes = append(changes, own)
		return b.add(ctx, 2*(len(c.Before)+len(c.After))+len(c.Source))
	}
	rest := w.next.Unchanged
	switch {
	case !at.reached(w.Goal[input]):
		at, err = w.follow(ctx, input, at, b, reading{}, add)
		if _, cleaned := errors.AsType[*lakefmt.CleanedError](err); cleaned {
			err = lostHistory(input, err)
		}
	case rest != nil:
		from := *rest
		// Rows that have no version yet are the same at any later commit.
		if _, oldest := w.tables[input].Earliest(); from.Rows == nil || from.After < oldest {
			from = place{After: max(at.After, oldest), Rows: &rowPlace{}}
		}
		from, err = followRows(ctx, w.tables[input], from, b, reading{}, add)
		w.next.Unchanged = &from
		if from.Rows == nil {
			w.next.Unchanged = nil
		}
	}
	w.read = b.changes
	if err != nil {
		return at, err
	}
	w.Changes += b.changes
	return at, w.addVersions(ctx, changes)
}

// version is what is stored of a row's history. Times are nil if they are unknown.
type version struct {
	// from is when the current version began, and last is the latest time in any.
	from, last *int64
}

func (w *writer) addVersions(ctx context.Context, changes []lakefmt.Change) error {
	known, err := w.loadVersions(ctx, changes)
	if err != nil {
		return err
	}
	rows := map[string]schema.Row{}
	for i := range changes {
		c := &changes[i]
		id := string(c.Key)
		v, seen := known[id]
		if c.Instant == 0 {
			if !seen {
				rows[id+currentVersion] = validFor(c.After, nil, nil)
			}
			continue
		}
		// A version never ends before it began, though clocks disagree.
		at := source.DatabaseTime(c)
		if v.last != nil {
			at = max(at, *v.last)
		}
		if c.Op != lakefmt.Inserted {
			rows[id+dataflow.Token(fmt.Append(nil, int64(c.Instant), " ", c.Seq))], rows[id+currentVersion] = validFor(c.Before, v.from, &at), nil
		}
		if c.Op != lakefmt.Deleted {
			rows[id+currentVersion] = validFor(c.After, &at, nil)
		}
		known[id] = version{from: &at, last: &at}
	}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if err := w.add(ctx, key, rows[key]); err != nil {
			return err
		}
	}
	return nil
}

func validFor(image schema.Row, from, to *int64) schema.Row {
	row := slices.Clip(image)
	for _, at := range []*int64{from, to} {
		if at == nil {
			row = row.AppendNull(schema.Timestamp)
		} else {
			row = row.AppendInt(*at)
		}
	}
	return row.AppendBool(to == nil)
}

// loadVersions reads the current version of each row that changes, and the old ones of each that is inserted.
func (w *writer) loadVersions(ctx context.Context, changes []lakefmt.Change) (map[string]version, error) {
	q, asked := lakefmt.PrefixQuery{Length: 2 * dataflow.TokenLength}, map[string]bool{}
	for i := range changes {
		id := string(changes[i].Key)
		switch {
		case asked[id]:
		case changes[i].Op == lakefmt.Inserted:
			q.Prefixes = append(q.Prefixes, id)
		default:
			q.Prefixes = append(q.Prefixes, id+currentVersion)
		}
		asked[id] = true
	}
	slices.Sort(q.Prefixes)
	known, stored := map[string]version{}, w.target.Schema()
	var values []schema.Value
	for record, err := range w.target.ByPrefix(ctx, q) {
		if err == nil {
			values, err = stored.Split(record.Row, values)
		}
		if err != nil {
			return nil, err
		}
		id := string(record.Next.Key[:dataflow.TokenLength])
		v, from, to := known[id], values[stored.Index("_valid_from")], values[stored.Index("_valid_to")]
		if from != nil && to == nil {
			v.from, to = new(from.Int()), from
		}
		if to != nil && (v.last == nil || to.Int() > *v.last) {
			v.last = new(to.Int())
		}
		known[id] = v
	}
	return known, nil
}
