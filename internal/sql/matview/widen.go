//go:build sql

package matview

import (
	"context"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// rowWise returns nil unless the view only computes from single rows of one table.
func (s *step) rowWise(identities string) *rowWise {
	flow := s.plan.Flow
	if flow == nil || len(flow.Stages) > 1 || len(flow.Stages[0].Sources) > 1 || len(s.Def.Views)+len(s.plan.Histories)+len(s.Def.Columns) > 0 {
		return nil
	}
	return &rowWise{Inputs: digest(identities, s.plan.Version), Reads: digest(flow.Stages[0].Sources[0].Columns), Gives: digest(s.plan.Columns)}
}

// onlyGains reports whether a view's plan differs from the stored one just by columns that its * has taken in.
// Older rows are null in those, in the view as in its table, so it needs no new fill.
func (s *step) onlyGains(identities string) bool {
	now := s.rowWise(identities)
	if s.Plan == "" || s.Busy || now == nil || s.RowWise == nil || s.RowWise.Inputs != now.Inputs {
		return false
	}
	from := s.plan.Flow.Stages[0].Sources[0]
	var before []string
	for _, version := range s.tables[from.Input].Schemas() {
		if version.Instant <= s.Applied[from.Input] {
			before = before[:0]
			for _, column := range version.Schema.Columns {
				before = append(before, column.Name)
			}
		}
	}
	// A name in the query could have meant an alias until now.
	gained := func(name string) bool {
		return !slices.Contains(before, name) && !strings.Contains(strings.ToLower(s.Def.SQL), strings.ToLower(name))
	}
	reads := slices.DeleteFunc(slices.Clone(from.Columns), func(c dataflow.Column) bool { return gained(c.Name) })
	gives := slices.DeleteFunc(slices.Clone(s.plan.Columns), func(c duck.Column) bool {
		return gained(c.Name) && slices.ContainsFunc(from.Columns, func(read dataflow.Column) bool { return read.Name == c.Name })
	})
	return len(reads) < len(from.Columns) && digest(reads) == s.RowWise.Reads && digest(gives) == s.RowWise.Gives
}

// declare gives the view's table the plan's columns, and commits the control.
func (s *step) declare(ctx context.Context) error {
	s.Columns = s.plan.viewColumns()
	next := s.view.next()
	next.Control = new(s.control)
	_, err := s.view.commit(ctx, &lakefmt.Batch{Declare: s.plan.viewLayout(0).shape}, next)
	return err
}
