package resolve

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
)

// evolveSchema fits the schema to the shapes of all rows, before any is built.
func (r *resolver) evolveSchema(context.Context) error {
	r.schema = evolve.New(r.state, r.config)
	added := map[*lakefmt.Shape]bool{}
	for _, q := range r.requests {
		for shape, time := range r.shapesOf(q) {
			if shape == nil || added[shape] {
				continue
			}
			supersessions := r.schema.Supersessions
			if err := r.schema.Add(shape, time); err != nil {
				return q.fail(err)
			}
			if r.schema.Supersessions != supersessions {
				clear(added) // An earlier shape that comes again has another meaning.
			}
			added[shape] = true
		}
		// An exact writer knows of a dropped column before any row shows it.
		if q.Exact && q.Declare != nil {
			r.schema.Applied(q.Declare)
		}
		if err := r.schema.CheckSettings(); err != nil {
			return q.fail(err)
		}
	}
	return nil
}

// shapesOf visits the shapes that may add columns, which a key alone does not, each with the database's
// time at which it came. It may repeat some, and give nil.
func (r *resolver) shapesOf(q *request) iter.Seq2[*lakefmt.Shape, int64] {
	return func(yield func(*lakefmt.Shape, int64) bool) {
		last, more := q.Declare, yield(q.Declare, 0)
		for i := 0; more && i < len(q.Events); i++ {
			e := &q.Events[i]
			if e.Shape != last && (r.kindOf(e) == lakefmt.Put || r.config.Keyless) {
				last, more = e.Shape, yield(e.Shape, e.Position.Time)
			}
			if more && e.Keyless != nil && e.Keyless.BeforeShape != last {
				more = yield(e.Keyless.BeforeShape, e.Position.Time)
			}
		}
	}
}

// kindOf is what an event does under the operation.
func (r *resolver) kindOf(e *lakefmt.Event) lakefmt.EventKind {
	if r.op == lakefmt.OpDelete && e.Kind == lakefmt.Put {
		return lakefmt.Delete
	}
	return e.Kind
}
