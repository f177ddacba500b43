package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// maxWaiting is how many events may wait before no further key is allowed to, since every commit
// reads them all. If the keys that wait go on to double that, they are given up early.
const maxWaiting = 10_000

// Held is the stored form of the events that wait for the other half of a change of key.
type Held struct {
	Shapes []*lakefmt.Shape `json:"shapes"`
	Events []heldEvent      `json:"events"`
}

type heldEvent struct {
	Since       lakefmt.Instant   `json:"since"`
	Kind        lakefmt.EventKind `json:"kind"`
	Rekey       bool              `json:"rekey,omitempty"`
	Fresh       bool              `json:"fresh,omitempty"`
	Shape       int               `json:"shape"`
	Row         []byte            `json:"row"`
	Unavailable []int             `json:"unavailable,omitempty"`
	Position    lakefmt.Position  `json:"position"`
	Source      []byte            `json:"source,omitempty"`
	Place       lakefmt.Place     `json:"place"`
	Raw         []byte            `json:"raw,omitempty"`
	Format      string            `json:"format,omitempty"`
}

// loadWaiting puts the held events before the batch's. Other operations leave them be.
func (r *resolver) loadWaiting(ctx context.Context) (err error) {
	if r.state.Waiting.Count == 0 || r.op != lakefmt.OpUpsert {
		return nil
	}
	var held Held
	if err := r.table.Blobs.OpenJSON(ctx, r.state.Waiting.Ref, &held); err != nil {
		return err
	}
	r.held, err = r.admit(len(held.Events), func(e *event, i int) {
		h := &held.Events[i]
		source := &lakefmt.Event{
			Kind: h.Kind, Rekey: h.Rekey, Fresh: h.Fresh, Shape: held.Shapes[h.Shape], Row: h.Row, Unavailable: h.Unavailable,
			Position: h.Position, Source: h.Source, Place: h.Place, Raw: h.Raw, Format: h.Format,
		}
		*e = event{Event: source, kind: h.Kind, request: r.requests[0], since: h.Since}
	})
	return err
}

// outwaited reports whether an event must not wait, or wait any longer.
func (r *resolver) outwaited(e *event) bool {
	if e.since == 0 {
		return r.op != lakefmt.OpUpsert || r.waiting >= maxWaiting
	}
	return r.table.Now().Sub(e.since.Time()) >= r.config.MaxWait || r.state.Waiting.Count > 2*maxWaiting
}

// settleWaiting stores the events that still wait, if they are not the same as before.
func (r *resolver) settleWaiting(context.Context) error {
	if r.op != lakefmt.OpUpsert || r.waiting == 0 && r.state.Waiting.Count == 0 {
		return nil
	}
	held, now, added := &Held{}, lakefmt.InstantAt(r.table.Now()), false
	parcel := &state.SideFile{Count: r.waiting, Since: now}
	for _, s := range r.slots.all {
		if s.Key[0] == reservedMark {
			continue
		}
		for i, e := range s.blocked {
			if e.since == 0 {
				e.request.Waiting, added = e.request.Waiting+1, true
			}
			if held.add(e, cmp.Or(e.since, now)); i == 0 {
				parcel.Since = min(parcel.Since, cmp.Or(e.since, now))
			}
		}
	}
	switch {
	case r.waiting == 0:
		r.draft.Ingest.Waiting = &state.SideFile{}
	case added || r.waiting != r.state.Waiting.Count:
		r.draft.Ingest.Waiting, r.draft.Waiting = parcel, held
	}
	return nil
}

func (h *Held) add(e *event, since lakefmt.Instant) {
	shape := slices.IndexFunc(h.Shapes, func(s *lakefmt.Shape) bool { return s.Inferred == e.Shape.Inferred && s.Equal(&e.Shape.Schema) })
	if shape < 0 {
		shape, h.Shapes = len(h.Shapes), append(h.Shapes, e.Shape)
	}
	h.Events = append(h.Events, heldEvent{
		Since: since, Kind: e.kind, Rekey: e.Rekey, Fresh: e.Fresh, Shape: shape, Row: e.Row, Unavailable: e.Unavailable,
		Position: e.Position, Source: e.Source, Place: e.Place, Raw: e.Raw, Format: e.Format,
	})
}
