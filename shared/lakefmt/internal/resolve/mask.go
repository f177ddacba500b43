package resolve

import (
	"cmp"
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Masks are applied here, and not by the decoders, since a draft holds only for the settings that it was resolved
// under. So no writer can store a clear value once another has set a mask.

// masking is one commit's use of the table's masks.
type masking struct {
	*mask.Set
	// ctx is the commit's. Reading a record may take a request.
	ctx     context.Context
	shapes  map[*lakefmt.Shape]maskedShape
	scratch schema.Row
	// stored masks the table's own rows. It is nil unless older ones are still clear.
	stored *mask.Plan
}

type maskedShape struct {
	plan  *mask.Plan
	shape *lakefmt.Shape
}

// HasRecords reports whether the request brings anything from a source.
func (q Request) HasRecords() bool {
	return len(q.Bad) > 0 || len(q.Events) > 0 && q.Removal == nil || q.Declare != nil
}

// applyMasks replaces each batch by a masked copy, which is all that the later steps see.
func (r *resolver) applyMasks(ctx context.Context) error {
	if len(r.config.Mask) == 0 {
		return nil
	}
	// A commit that takes in nothing clear needs no key, so the compactor can do without.
	if !slices.ContainsFunc(r.requests, (*request).HasRecords) && !r.masksPresent() && (r.state.Waiting.Count == 0 || !r.mayHoldClear()) {
		return nil
	}
	set, err := mask.New(r.state, r.config, r.table.Masks())
	if set == nil {
		return err
	}
	r.masks = &masking{Set: set, ctx: ctx, shapes: map[*lakefmt.Shape]maskedShape{}}
	watch := set.Watch()
	for _, q := range r.requests {
		masked := *q.Batch
		if err := r.watchColumns(watch, q, &masked); err != nil {
			return q.fail(err)
		}
		masked.Declare, masked.Events = r.masks.shape(q.Declare).shape, slices.Clone(q.Events)
		for i := range masked.Events {
			r.maskEvent(&masked.Events[i])
		}
		masked.Bad = slices.Clone(q.Bad)
		for i := range masked.Bad {
			if masked.Bad[i], err = r.masks.letter(masked.Bad[i]); err != nil {
				return err
			}
		}
		q.Batch = &masked
	}
	next := r.state.Masking
	next.Key, next.Withheld = cmp.Or(next.Key, set.Fingerprint()), watch.Withheld()
	if next.Key != r.state.Masking.Key || !slices.Equal(next.Withheld, r.state.Masking.Withheld) {
		r.draft.Ingest.Masking = &next
	}
	return r.budget.load(0)
}

// mayHoldClear reports whether some of what the table stores may be older than a mask.
func (r *resolver) mayHoldClear() bool {
	return len(r.state.Masking.Clear) > 0 || r.masksPresent() || r.draft.Ingest.Config != nil
}

func (r *resolver) watchColumns(watch *mask.Watch, q *request, masked *lakefmt.Batch) error {
	seen := map[*lakefmt.Shape]bool{nil: true}
	for shape := range r.shapesOf(q) {
		if seen[shape] {
			continue
		}
		seen[shape] = true
		names := make([]string, len(shape.Columns))
		for i := range names {
			names[i] = shape.Columns[i].Name
		}
		notice, err := watch.See(names, shape.Whole)
		if err != nil {
			return err
		}
		if notice != nil {
			masked.Notices = append(slices.Clip(masked.Notices), *notice)
		}
	}
	return nil
}

func (m *masking) shape(from *lakefmt.Shape) maskedShape {
	to, known := m.shapes[from]
	if !known && from != nil {
		to.plan, to.shape = m.CompileShape(from)
		m.shapes[from] = to
	}
	return to
}

// maskEvent leaves Raw clear, since few events are ever stored with it. See masking.record.
func (r *resolver) maskEvent(e *lakefmt.Event) {
	if r.masks == nil {
		return
	}
	if plan := r.masks.shape(e.Shape).plan; plan != nil {
		e.Unavailable = plan.Carried(e.Unavailable)
	}
	e.Shape, e.Row = r.maskRow(e.Shape, e.Row)
	if e.Keyless != nil && e.Keyless.Before != nil {
		e.Keyless = new(*e.Keyless)
		e.Keyless.BeforeShape, e.Keyless.Before = r.maskRow(e.Keyless.BeforeShape, e.Keyless.Before)
	}
}

func (r *resolver) maskRow(shape *lakefmt.Shape, row schema.Row) (*lakefmt.Shape, schema.Row) {
	m := r.masks
	to := m.shape(shape)
	if to.plan == nil {
		return shape, row
	}
	var err error
	if m.scratch, err = to.plan.Append(m.scratch[:0], row); err != nil {
		// No row starts with this byte, so the event is refused as malformed when it is built.
		return to.shape, schema.Row{0xff}
	}
	return to.shape, r.budget.keeper.Keep(m.scratch)
}

// maskStored masks a row that was read from the table, so that no new row takes a clear value from it.
func (r *resolver) maskStored(row schema.Row) (schema.Row, error) {
	if r.masks == nil || row == nil || !r.mayHoldClear() {
		return row, nil
	}
	if r.masks.stored == nil {
		r.masks.stored = r.masks.CompileInPlace(r.schema.Schema)
	}
	masked, err := r.masks.stored.Row(row)
	if err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "a stored row: %w", err)
	}
	return r.budget.keep(masked)
}

// record returns an event that is about to be stored, with its record masked. m may be nil.
func (m *masking) record(e *lakefmt.Event) (*lakefmt.Event, error) {
	if m == nil {
		return e, nil
	}
	letter, err := m.letter(lakefmt.DeadLetter{Place: e.Place, Raw: e.Raw, Format: e.Format})
	masked := *e
	masked.Raw, masked.Format = letter.Raw, letter.Format
	return &masked, err
}

// letter masks a new dead letter, and gives it its ID. m may be nil.
func (m *masking) letter(letter lakefmt.DeadLetter) (lakefmt.DeadLetter, error) {
	if m == nil {
		return letter, nil
	}
	masked, err := m.Letter(m.ctx, letter)
	// An ID of the clear record would confirm a guess at its masked values, if the rest of it were kept.
	if len(masked.Raw) > 0 {
		letter = masked
	}
	masked.ID = keys.LetterID(&letter)
	return masked, err
}
