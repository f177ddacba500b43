package lake

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// A savepoint is a pin. So it holds no rows of its own, and whatever is done to the history is done to it too.
const (
	savepointPin = "savepoint:"
	// maxSavepoints bounds the state, which every checkpoint repeats.
	maxSavepoints = 1000
)

var savepointName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)

// Savepoints lists the table's, by name.
func (v *View) Savepoints() []lakefmt.Savepoint { return savepoints(v.reader.State) }

func savepoints(s *state.State) []lakefmt.Savepoint {
	all := []lakefmt.Savepoint{}
	for _, pin := range slices.Sorted(maps.Keys(s.Pins)) {
		if name, ok := strings.CutPrefix(pin, savepointPin); ok {
			all = append(all, lakefmt.Savepoint{Name: name, Instant: s.Pins[pin]})
		}
	}
	return all
}

// Savepoint returns the instant of the one with that name, or fails with ErrInvalid.
func (v *View) Savepoint(name string) (lakefmt.Instant, error) {
	at, ok := v.reader.State.Pins[savepointPin+name]
	if !ok {
		return 0, errNoSavepoint(v.reader.Table.Name, name)
	}
	return at, nil
}

func errNoSavepoint(table, name string) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, "table %s has no savepoint %.120q: list them with cdclake savepoint %[1]s", table, name)
}

// SetSavepoint makes the cleaner keep the rows as of an instant from [View.Resolve], and all history since.
// It fails with ErrConflict if the name stands for another moment. A dry run only checks.
func (t *Table) SetSavepoint(ctx context.Context, name string, at lakefmt.Instant, dryRun bool) error {
	if err := t.checkWrite(ctx); err != nil {
		return err
	}
	if !savepointName.MatchString(name) {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "savepoint %.120q: a name has 1 to 100 of the characters A-Z, a-z, 0-9, _, . and -", name)
	}
	return t.commit(ctx, func(head *state.State) (state.Body, error) {
		at := min(at, head.LastWrite)
		switch held, exists := head.Pins[savepointPin+name]; {
		case exists && held != at:
			return nil, lakefmt.Errorf(lakefmt.ErrConflict, "savepoint %s of table %s stands at %s: choose another name, or drop it first", name, t.Name(), held)
		case exists:
			return nil, nil
		case at < head.Bounds.Snapshots:
			return nil, &lakefmt.CleanedError{Asked: at, Earliest: head.Bounds.Snapshots, Setting: "retain.snapshots"}
		case len(savepoints(head)) >= maxSavepoints:
			return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "table %s has %d savepoints, which is the limit: drop some", t.Name(), maxSavepoints)
		case dryRun:
			return nil, nil
		}
		return &state.Ingest{Pins: state.Holds{savepointPin + name: &at}}, nil
	})
}

// DropSavepoint leaves the moment to the table's retention.
func (t *Table) DropSavepoint(ctx context.Context, name string) error {
	if err := t.checkWrite(ctx); err != nil {
		return err
	}
	return t.commit(ctx, func(head *state.State) (state.Body, error) {
		at, exists := head.Pins[savepointPin+name]
		if !exists {
			return nil, errNoSavepoint(t.Name(), name)
		}
		return state.Audited{
			Body:  &state.Ingest{Pins: state.Holds{savepointPin + name: nil}},
			Audit: lakefmt.Audit{Operation: "drop-savepoint", Detail: name + " at " + at.String()},
		}, nil
	})
}
