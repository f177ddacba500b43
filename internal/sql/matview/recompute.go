//go:build sql

package matview

import (
	"context"
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// recompute runs the whole query, and writes how its answer differs from the view. A row's key is a token of its values
// and its number among equal rows, so the keys alone show that. A step that is cut short leaves the next less to write.
func (s *step) recompute(ctx context.Context) error {
	next := s.view.next()
	next.Page = nil
	w := s.newWriter(s.view, s.plan.viewLayout(beforeColumns), next)
	keys, err := newProjection(s.view.View, nil)
	if err != nil {
		return err
	}
	stored := source.Source{Schema: keys.schema, Size: func() int64 { return s.view.Status().Rows }, Scan: func(ctx context.Context, _ []string) source.Rows {
		return keys.records(s.view.Rows(ctx, lakefmt.RowQuery{AsOf: lakefmt.Latest, Columns: []string{}, NoCopy: true}))
	}}
	err = s.Evaluator.Recompute(ctx, s.Def, s.tables, s.targets, func(db *duck.DB) error {
		// As text, values that are equal and differ, such as 0.0 and -0.0, get tokens of their own.
		values := []string{syntax.Literal(digest(s.plan.Columns))}
		for i := range s.plan.Columns {
			values = append(values, fmt.Sprintf("encode(#%d::VARCHAR)", i+1))
		}
		err := db.Exec(ctx, fmt.Sprintf(`CREATE TABLE keyed AS SELECT %s AS "#id", 1 AS "#w", * EXCLUDE ("#values") FROM (SELECT *, %s AS "#values" FROM answer)`,
			dataflow.TokenOf(`"#values"`, `row_number() OVER (PARTITION BY "#values")`), dataflow.TokenOf(values...)), "DROP TABLE answer")
		if err == nil {
			err = load(ctx, db, "stored", nil, stored)
		}
		if err != nil {
			return err
		}
		return w.take(ctx, db, `FROM keyed ANTI JOIN stored USING ("#id") UNION ALL SELECT "#id", -1`+
			strings.Repeat(", NULL", len(s.plan.Columns))+` FROM stored ANTI JOIN keyed USING ("#id")`)
	})
	if err != nil {
		return err
	}
	if s.fromInputs, err = s.countChanges(ctx); err != nil {
		return err
	}
	return w.finish(ctx, nil)
}

// countChanges counts those of the inputs that the round takes in.
func (s *step) countChanges(ctx context.Context) (changes int64, _ error) {
	for table, goal := range s.Goal {
		if s.Began != 0 {
			changes += s.tables[table].Status().Rows
			continue
		}
		for entry, err := range s.tables[table].Timeline(ctx, s.Applied[table]) {
			if err != nil {
				return 0, err
			}
			if entry.Instant <= goal {
				changes += entry.Total()
			}
		}
	}
	return changes, nil
}
