package resolve

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// validate refuses batches that no decoder would make, whatever their records say. Later steps rely on it.
func (r *resolver) validate(context.Context) error {
	for _, q := range r.requests {
		if err := validateBatch(q.Batch, r.state.Schema()); err != nil {
			return q.fail(lakefmt.Errorf(lakefmt.ErrInvalid, "%w", err))
		}
	}
	return r.checkRestoration()
}

func validateBatch(b *lakefmt.Batch, stored *schema.Schema) error {
	if err := validateShape(b.Declare, stored); err != nil {
		return err
	}
	var last *lakefmt.Shape
	valid := map[*lakefmt.Shape]bool{}
	for i := range b.Events {
		e := &b.Events[i]
		err := validateEvent(e)
		if err == nil && e.Shape != last && !valid[e.Shape] {
			err, valid[e.Shape] = validateShape(e.Shape, stored), true
		}
		if err == nil && e.Keyless != nil && !valid[e.Keyless.BeforeShape] {
			err, valid[e.Keyless.BeforeShape] = validateShape(e.Keyless.BeforeShape, stored), true
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", i+1, err)
		}
		last = e.Shape
	}
	return nil
}

func validateEvent(e *lakefmt.Event) error {
	if e.Kind > lakefmt.Truncate {
		return fmt.Errorf("kind %d is unknown: use Put, Delete, Tombstone or Truncate", e.Kind)
	}
	for _, column := range e.Unavailable {
		if e.Shape == nil || column < 0 || column >= len(e.Shape.Columns) {
			return fmt.Errorf("unavailable column %d is not in the event's shape: give positions in it, from 0", column)
		}
	}
	return nil
}

func validateShape(shape *lakefmt.Shape, stored *schema.Schema) error {
	if shape == nil {
		return nil
	}
	named := make(map[string]bool, len(shape.Columns))
	for _, column := range shape.Columns {
		switch {
		case !utf8.ValidString(column.Name) || !utf8.ValidString(column.Semantic):
			// The journal would store other text, which no later row would match.
			return fmt.Errorf("column %.80q: its name and its semantic type must be UTF-8", column.Name)
		case shape.Inferred:
			// Its names are a record's own, and JSON allows any.
		case column.Name == "" && stored.Index("") < 0:
			return errors.New("a column has no name: give it one")
		case named[column.Name]:
			return fmt.Errorf("column %.80q is there twice: give each a name of its own", column.Name)
		}
		named[column.Name] = true
	}
	return shape.Validate()
}
