package resolve

import (
	"bytes"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Restoration marks a request whose events were worked out from a state's history. A Put is Fresh if that state lacks its row.
// Each event is judged again in its commit, so a row that has been written since then stays. Such a request is resolved alone.
type Restoration struct{ From *state.State }

// checkRestoration fails with ErrStale if the events may mean something else by now.
func (r *resolver) checkRestoration() error {
	m := r.requests[0].Restoration
	if m == nil {
		return nil
	}
	was, is := m.From, r.state
	if was.Table != is.Table {
		return lakefmt.Errorf(lakefmt.ErrConflict, "table %s has been replaced by another of that name, which was not restored", r.table.Name)
	}
	if len(was.Schemas) != len(is.Schemas) || len(was.Rebuilt) != len(is.Rebuilt) {
		return lakefmt.Errorf(lakefmt.ErrStale, "the columns of table %s have changed during the restore", r.table.Name)
	}
	if n := len(is.Redactions); n > 0 && is.Redactions[n-1].ID > was.Instant {
		return lakefmt.Errorf(lakefmt.ErrStale, "an erasure or a masking of table %s has begun during the restore", r.table.Name)
	}
	return nil
}

// restore applies an event with no position, which leaves its key's as they are. So a replay stays one, and a new change applies.
func (r *resolver) restore(ctx context.Context, e *event) error {
	q, s := e.request, e.state
	switch {
	// Dropping a file group leaves no trace in the index, but shows in the row's absence.
	case s.Previous > q.Restoration.From.LastWrite, s.Live == e.Fresh, len(s.blocked) > 0:
		q.Overtaken++
	case e.Action != lakefmt.Put:
		return r.delete(ctx, e, replay.New)
	case s.Live && bytes.Equal(s.Row, e.NewRow):
		q.Unchanged++ // The rows differed only in what a mask now hides.
	default:
		return r.put(ctx, e, replay.New)
	}
	return nil
}
