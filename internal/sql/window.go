//go:build sql

package sql

import (
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// expandWindows replaces calls of tumble, hop and session in a script, whose tables are mounted, by subqueries.
func (x *evaluation) expandWindows(ctx context.Context, s *script, text *syntax.Text, windows []*plan.Window) error {
	for _, w := range windows {
		at := text.Origin(w.Offset)
		subquery, err := w.Expand(ctx, x.db)
		if _, refused := errors.AsType[*plan.Error](err); refused {
			err = invalid("%w", err)
		}
		if err != nil {
			return s.statement.At(at, err)
		}
		_, end := s.statement.Call(w.Function, at)
		// The subquery is printed from the tree, which has the effect of the edits within the call.
		s.edits = slices.DeleteFunc(s.edits, func(e syntax.Edit) bool { return e.Start >= at && e.Start < end })
		s.edits = append(s.edits, syntax.Edit{Start: at, End: end, With: subquery})
	}
	return nil
}
