package aside

import (
	"encoding/json"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Waiting is the stored form of the events that wait for the other half of a change of key.
type Waiting struct {
	Shapes []*lakefmt.Shape `json:"shapes"`
	Events []waitingEvent   `json:"events"`
}

type waitingEvent struct {
	Since       lakefmt.Instant   `json:"since"`
	Kind        lakefmt.EventKind `json:"kind"`
	Rekey       bool              `json:"rekey,omitempty"`
	Fresh       bool              `json:"fresh,omitempty"`
	Large       bool              `json:"large,omitempty"`
	Shape       int               `json:"shape"`
	Row         []byte            `json:"row"`
	Unavailable []int             `json:"unavailable,omitempty"`
	Position    lakefmt.Position  `json:"position"`
	Source      []byte            `json:"source,omitempty"`
	Place       lakefmt.Place     `json:"place"`
	Raw         []byte            `json:"raw,omitempty"`
	Format      string            `json:"format,omitempty"`
}

// Add appends an event that has waited since an instant. kind is its Kind under its batch's operation.
func (w *Waiting) Add(e *lakefmt.Event, kind lakefmt.EventKind, since lakefmt.Instant) {
	shape := slices.IndexFunc(w.Shapes, func(s *lakefmt.Shape) bool { return s.Inferred == e.Shape.Inferred && s.Equal(&e.Shape.Schema) })
	if shape < 0 {
		shape, w.Shapes = len(w.Shapes), append(w.Shapes, e.Shape)
	}
	w.Events = append(w.Events, waitingEvent{
		Since: since, Kind: kind, Rekey: e.Rekey, Fresh: e.Fresh, Large: e.Large, Shape: shape, Row: e.Row, Unavailable: e.Unavailable,
		Position: e.Position, Source: e.Source, Place: e.Place, Raw: e.Raw, Format: e.Format,
	})
}

// Attachments implements [frame.Attacher].
func (w *Waiting) Attachments() (all []*[]byte) {
	for i := range w.Events {
		all = append(all, &w.Events[i].Row, &w.Events[i].Raw)
	}
	return all
}

// BareJSON implements [frame.Attacher].
func (w *Waiting) BareJSON() ([]byte, error) {
	bare := &Waiting{w.Shapes, slices.Clone(w.Events)}
	for _, field := range bare.Attachments() {
		*field = (*field)[:0]
	}
	return json.Marshal(bare)
}

// Event returns event i, and when it began to wait.
func (w *Waiting) Event(i int) (e *lakefmt.Event, since lakefmt.Instant) {
	h := &w.Events[i]
	return &lakefmt.Event{
		Kind: h.Kind, Rekey: h.Rekey, Fresh: h.Fresh, Large: h.Large, Shape: w.Shapes[h.Shape], Row: h.Row, Unavailable: h.Unavailable,
		Position: h.Position, Source: h.Source, Place: h.Place, Raw: h.Raw, Format: h.Format,
	}, h.Since
}
