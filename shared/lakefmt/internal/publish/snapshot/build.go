package snapshot

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Draft is a snapshot whose patch files are written. Content is the frame of its details, and then its masks.
type Draft struct {
	state.NewSnapshot
	Content []byte
}

// change is a group whose part is new. old is its part in the snapshot before, and is nil unless the new one can build on it.
type change struct {
	slice state.Slice
	part  state.Part
	old   *state.Part
	// had and has are the details of old and of part, and mask is the latter's frame.
	had, has *Details
	mask     []byte
}

// Build makes the next snapshot of a state that has a schema, and whose data files all exist.
func Build(ctx context.Context, blobs *blob.Store, s *state.State) (*Draft, error) {
	r, d := Reader{blobs, s}, &Draft{}
	through, commit := s.Closed()
	d.Snapshot = state.Snapshot{Sequence: s.Views.Sequence + 1, Basis: s.Version, Instant: commit, Floor: through, Schema: s.SchemaIndex(through)}
	if s.Plan != nil {
		d.Floor = min(d.Floor, s.Plan.Instant-1)
	}
	changes, err := r.plan(ctx, d)
	if err != nil || len(changes) == 0 {
		return d, err
	}
	var (
		details []*Details
		masks   []byte
	)
	built := stream.Ahead(ctx, stream.Values(changes), (*change).weight, func(ctx context.Context, c *change) (*change, error) {
		err := r.build(ctx, c)
		if errors.Is(err, lakefmt.ErrCorrupt) && c.old != nil {
			// The old patch file or mask may be what is damaged.
			c.startOver()
			err = r.build(ctx, c)
		}
		return c, err
	})
	err = stream.Each(built, func(c *change) error {
		c.has.Positions = blob.Ref{Offset: int64(len(masks)), Length: int64(len(c.mask))}
		details, masks, c.mask = append(details, c.has), append(masks, c.mask...), nil
		c.part.Patched, c.part.From = c.has.Patch != nil, 0
		d.Parts, d.Rows = append(d.Parts, c.part), d.Rows+c.has.Rows()
		return r.checkRows(c)
	})
	if err != nil {
		return nil, err
	}
	d.Content, err = frame.AppendJSON(nil, frame.Small, details)
	d.Details.Length, d.Content = int64(len(d.Content)), append(d.Content, masks...)
	return d, err
}

// plan compares the live groups with the snapshot before. It notes those that are gone, and counts the rows of those that stay.
func (r Reader) plan(ctx context.Context, d *Draft) (changes []*change, _ error) {
	s := r.State
	parts := s.Views.PartsOf(s.Views.Sequence)
	details, err := r.Details(ctx, parts)
	if err != nil {
		return nil, err
	}
	unmatched := map[uint64]int{}
	for i, p := range parts {
		unmatched[p.Group] = i
	}
	for g := range s.Live() {
		c := &change{slice: g.Current()}
		if c.slice.Base.Instant == 0 {
			continue // Only the open range has it.
		}
		c.slice.Open, c.part = state.Log{}, state.Part{Group: g.ID, Base: c.slice.Base.Instant, Schema: d.Schema, From: d.Sequence}
		if n := len(c.slice.Logs); n > 0 {
			c.part.Log = c.slice.Logs[n-1].Instant
		}
		if i, known := unmatched[g.ID]; known && parts[i].Base == c.part.Base {
			c.old, c.had = parts[i], details[i]
			switch {
			case s.SameTypes(c.old.Schema, d.Schema):
			case s.SameTypes(s.SchemaIndex(c.part.Base), d.Schema):
				// The column that has changed is not in the base file, which thus stays listed as it was.
				c.startOver()
			default:
				c.old, c.had = nil, nil
			}
		}
		delete(unmatched, g.ID)
		if c.old != nil && c.old.Log == c.part.Log {
			d.Rows += c.had.Rows()
		} else {
			changes = append(changes, c)
		}
	}
	d.Gone = slices.Sorted(maps.Keys(unmatched))
	return changes, nil
}

// startOver does without the old patch file and mask. They follow from the logs, which are all there.
func (c *change) startOver() {
	if base := c.had.Base; base != nil {
		c.old, c.had = &state.Part{}, &Details{Base: base}
	} else {
		c.old, c.had = nil, nil
	}
}

// newLogs returns those that the old part lacks.
func (c *change) newLogs() []state.Log {
	if c.old == nil {
		return c.slice.Logs
	}
	return slices.DeleteFunc(slices.Clone(c.slice.Logs), func(log state.Log) bool { return log.Instant <= c.old.Log })
}

// weight is about the memory of a change's row groups and rows under way. Its sorts and files draw on the account themselves.
func (c *change) weight() int64 {
	const rowGroups = 3 << 20
	g := c.slice.Group
	return min(2*c.slice.Bytes(), rowGroups) + datafile.StreamWeight(0, g.Rows, g.Bytes)
}

// checkRows holds a group's rows against the journal's count, so that a wrong table is never published.
// It cannot if the open range has touched the group, since the count includes that and the snapshot does not.
func (r Reader) checkRows(c *change) error {
	if g := c.slice.Group; g.Open.First == 0 && g.Rows != c.has.Rows() {
		return lakefmt.Errorf(lakefmt.ErrCorrupt, "file group %s has %d rows, and the journal says %d: run cdclake verify",
			r.State.Table.FileID(g.ID), c.has.Rows(), g.Rows)
	}
	return nil
}
