// Package matview keeps materialized views current.
//
// A view moves in rounds. A round has a goal, which is a commit of each input, and takes each stage of the view's plan
// in turn to the end of its sources' changes. The last stage writes the view, and that commit settles the round.
//
// Each stage's cursor is a mark of its own table, and moves by compare-and-set in the commit that holds its result.
// The view's mark has the round too. So:
//   - a step that is repeated, or races with itself, commits once;
//   - a stage reads only stages that have finished the round, and no round begins before the last has settled or failed;
//   - SQL reads a view as it last settled, so a round that takes several commits shows all at once.
//
// Whatever leaves a cursor of no use, such as a changed plan or a cleaned feed, starts a new fill, with new intermediate tables.
package matview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const markFormat = 1

// mark is what a view's table, or one of its intermediate tables, has applied.
type mark struct {
	Format int `json:"format"`
	// Owner is the ID of the view.
	Owner string `json:"view"`
	// Fill and Round are those of the last step. Partial means that the stage has more to do in that round.
	Fill    int  `json:"fill,omitempty"`
	Round   int  `json:"round,omitempty"`
	Partial bool `json:"partial,omitempty"`
	// Sources has a place in each table that it follows.
	Sources map[string]place `json:"sources,omitempty"`
	// Page is set while the result of some changes is partly committed.
	Page *page `json:"page,omitempty"`
	// Of identifies the table whose history it holds. Unchanged is set until it has the rows that no retained change has touched.
	Of        string `json:"of,omitempty"`
	Unchanged *place `json:"unchanged,omitempty"`
	// Control is in the view's own table.
	Control *control `json:"control,omitempty"`
}

// place is how far a stage has read a table.
type place struct {
	// After is the last commit that has been applied in full.
	After lakefmt.Instant `json:"after"`
	// Rows is set until the rows as of After have been applied.
	Rows *rowPlace `json:"rows,omitempty"`
	// Inside is the next change, if the stage has gone past After. Net is the end of the range if that is netted.
	Inside feedPlace       `json:"inside,omitzero"`
	Net    lakefmt.Instant `json:"net,omitempty"`
}

// feedPlace and rowPlace mirror lakefmt's types, so that a change to those cannot change the stored JSON.
type (
	feedPlace struct {
		Instant lakefmt.Instant `json:"instant"`
		Seq     int64           `json:"seq"`
	}
	rowPlace struct {
		Moment lakefmt.Instant `json:"moment,omitempty"`
		Group  uint64          `json:"group,omitempty"`
		Key    []byte          `json:"key,omitempty"`
	}
)

func (p place) reached(commit lakefmt.Instant) bool { return p.Rows == nil && p.After >= commit }

// page says how many changes a step read, and the last key of its result that has been committed.
type page struct {
	Changes int64  `json:"changes"`
	Through string `json:"through"`
}

// control is the state of a view as a whole.
type control struct {
	Fill  int `json:"fill"`
	Round int `json:"round"`
	// Began is set until the fill is done, to the time at which it began.
	Began lakefmt.Instant `json:"began,omitempty"`
	// Refilled is the view's last commit before the fill, if that is not the first. Leftovers is set until the earlier one's tables are dropped.
	Refilled  lakefmt.Instant `json:"refilled,omitempty"`
	Leftovers bool            `json:"leftovers,omitempty"`
	// Shapes is a digest of the inputs' columns and keys, and Plan one of the plan that they gave.
	Shapes  string   `json:"shapes,omitempty"`
	Plan    string   `json:"plan,omitempty"`
	RowWise *rowWise `json:"row_wise,omitempty"`
	// Columns has the view's columns in the query's order. The table has them in the order in which they came.
	Columns []Column `json:"columns"`
	Goal    commits  `json:"goal,omitempty"`
	// Applied is the last goal that was reached, and Filled says that there is one.
	Applied commits `json:"applied,omitempty"`
	Filled  bool    `json:"filled,omitempty"`
	// Busy is set during a round, and Settled is then the view's last commit before it.
	Busy    bool            `json:"busy,omitempty"`
	Settled lakefmt.Instant `json:"settled,omitempty"`
	// Rejected means that the query failed on some rows, or that they were too many. The next round then sets Net, and skips all but each row's last change.
	Rejected bool `json:"rejected,omitempty"`
	Net      bool `json:"net,omitempty"`
	// Shrink is how many times the size of a step is halved, after steps that failed.
	Shrink int    `json:"shrink,omitempty"`
	Error  string `json:"error,omitempty"`
	// Erasing is set while intermediate tables are held for an erasure.
	Erasing bool `json:"erasing,omitempty"`
	// Dropped fences the runs of a view that is being dropped.
	Dropped bool `json:"dropped,omitempty"`
}

// rowWise has digests of the table that a view of one stage reads, of the columns that it reads, and of those that it gives.
type rowWise struct {
	Inputs string `json:"inputs"`
	Reads  string `json:"reads"`
	Gives  string `json:"gives"`
}

// commits has one of each of some tables.
type commits map[string]lakefmt.Instant

// covers reports whether no commit is before the other's of the same table.
func (c commits) covers(other commits) bool {
	for table, commit := range other {
		if own, known := c[table]; !known || own < commit {
			return false
		}
	}
	return true
}

// Column is a column of a view. As is set if SQL shows it as another type than the one that holds it.
type Column struct {
	Name string `json:"name"`
	As   string `json:"as,omitempty"`
}

// marked is a table at one moment, with its mark.
type marked struct {
	*lake.View
	mark
	table *lake.Table
	// text is the mark as it is stored.
	text string
}

func readMark(name string, view *lake.View) (m mark, _ error) {
	if text := view.Mark(lakefmt.ViewMark); text != "" && (json.Unmarshal([]byte(text), &m) != nil || m.Format != markFormat) {
		return m, fmt.Errorf("table %s keeps its view's cursor in a format that this build cannot read: upgrade cdclake", name)
	}
	return m, nil
}

func open(ctx context.Context, l *lake.Lake, name string) (t *marked, err error) {
	t = &marked{}
	if t.table, err = l.Table(name); err != nil {
		return nil, err
	}
	if t.View, err = t.table.View(ctx); err != nil {
		return nil, err
	}
	t.text = t.Mark(lakefmt.ViewMark)
	t.mark, err = readMark(name, t.View)
	return t, err
}

// openView fails if the view cannot be kept any more.
func openView(ctx context.Context, l *lake.Lake, def *catalog.Materialized) (*marked, error) {
	t, err := open(ctx, l, def.Name)
	if errors.Is(err, lakefmt.ErrNoTable) || err == nil && (t.Owner != def.ID || t.Control == nil || t.Control.Dropped) {
		return nil, errGone
	}
	return t, err
}

var errGone = lakefmt.Errorf(lakefmt.ErrConflict, "its table was dropped or replaced: DROP MATERIALIZED VIEW removes what is left")

// next returns a copy of the mark that may be changed.
func (t *marked) next() mark {
	m := t.mark
	m.Sources = map[string]place{}
	for table, at := range t.Sources {
		if at.Rows != nil {
			at.Rows = new(*at.Rows)
		}
		m.Sources[table] = at
	}
	if m.Control != nil {
		m.Control = new(*m.Control)
	}
	return m
}

// commit writes a batch together with the table's next mark. ErrStale means that another run was first.
func (t *marked) commit(ctx context.Context, batch *lakefmt.Batch, next mark) (lakefmt.Result, error) {
	next.Format = markFormat
	text, err := json.Marshal(next)
	if err != nil {
		return lakefmt.Result{}, err
	}
	batch.Exact, batch.Mark = true, &lakefmt.Mark{Name: lakefmt.ViewMark, From: t.text, To: string(text)}
	result, err := t.table.Write(ctx, batch)
	if err == nil {
		t.mark, t.text = next, string(text)
	}
	return result, err
}

// Columns returns those of the materialized view that a table holds, or nil for any other table.
func Columns(view *lake.View) []Column {
	if m, _ := readMark("", view); m.Control != nil {
		return m.Control.Columns
	}
	return nil
}

// Settled returns the newest commit at which a table equals its view's query, or Latest if that is now or it holds no view.
func Settled(name string, view *lake.View) (lakefmt.Instant, error) {
	m, err := readMark(name, view)
	switch c := m.Control; {
	case err != nil:
		return 0, err
	case c != nil && !c.Filled && c.Error != "":
		return 0, lakefmt.Errorf(lakefmt.ErrConflict, "materialized view %s stopped before it was filled: SHOW VIEWS says why", name)
	case c != nil && !c.Filled:
		return 0, lakefmt.Errorf(lakefmt.ErrRetry, "materialized view %s is still being filled: wait for the next runs of cdc-sql, or send RUN STREAMS", name)
	case c != nil && c.Busy && c.Settled < view.Instant():
		return c.Settled, nil
	}
	return lakefmt.Latest, nil
}
