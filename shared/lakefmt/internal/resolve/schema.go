package resolve

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
)

// evolveSchema fits the schema to the shapes of all rows, before any is built.
func (r *resolver) evolveSchema(context.Context) error {
	r.schema = evolve.New(r.state, r.config)
	added := map[*lakefmt.Shape]bool{nil: true}
	for _, q := range r.requests {
		for _, shape := range r.shapesOf(q) {
			if added[shape] {
				continue
			}
			added[shape] = true
			if err := r.schema.Add(shape); err != nil {
				return q.fail(err)
			}
		}
		if err := r.schema.CheckSettings(); err != nil {
			return q.fail(err)
		}
	}
	return nil
}

// shapesOf lists the shapes that may add columns, which those of deletes do not. It may repeat some, and hold nil.
func (r *resolver) shapesOf(q *request) []*lakefmt.Shape {
	shapes := []*lakefmt.Shape{q.Declare}
	for i := range q.Events {
		if e := &q.Events[i]; r.kindOf(e) == lakefmt.Put && e.Shape != shapes[len(shapes)-1] {
			shapes = append(shapes, e.Shape)
		}
	}
	return shapes
}

// kindOf is what an event does under the operation.
func (r *resolver) kindOf(e *lakefmt.Event) lakefmt.EventKind {
	if r.op == lakefmt.OpDelete && e.Kind == lakefmt.Put {
		return lakefmt.Delete
	}
	return e.Kind
}
