//go:build sql

package sql

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// mountHistory mounts a call of table_history, and returns the schema of its DuckDB view.
func (x *evaluation) mountHistory(ctx context.Context, ref *plan.Ref, arguments []argument) (_ string, err error) {
	if len(arguments) != 1 || arguments[0].name != "" {
		return "", invalid("write table_history('table'), and choose versions by _valid_from and _valid_to in WHERE")
	}
	in := &input{ref: ref}
	x.inputs = append(x.inputs, in)
	if in.table, in.view, err = x.view(ctx, arguments[0].text); err != nil {
		return "", err
	}
	if ref.Schema, err = source.HistorySchema(in.view.Schema()); err != nil {
		return "", err
	}
	if x.materialized != nil {
		return x.mountKeptHistory(ctx, in)
	}
	moment, err := x.moment(ctx, in.table, in.view)
	if err != nil {
		return "", err
	}
	through := moment.AsOf
	if n := len(moment.Others); n > 0 {
		through = moment.Others[n-1] // A history cannot skip the commits before it.
	}
	query, err := x.history(ctx, in, through)
	if err != nil {
		return "", err
	}
	return x.db.MountQuery(ctx, plan.History, nil, query)
}

// history mounts a table's rows and all its retained changes through an instant, and returns a query for their versions.
func (x *evaluation) history(ctx context.Context, in *input, through lakefmt.Instant) (string, error) {
	oldest, _ := in.view.Earliest()
	rows := source.Table(in.view, &lakefmt.RowQuery{AsOf: through.Bound()})
	boundaries := source.Boundaries(rows.Schema, func(ctx context.Context) iter.Seq2[*lakefmt.Change, error] {
		return in.view.Changes(ctx, lakefmt.ChangeQuery{After: oldest, Through: max(through, oldest).Bound(), NoCopy: true})
	})
	if x.empty {
		rows, boundaries = source.Of(rows.Schema, nil), source.Of(boundaries.Schema, nil)
	}
	rowsIn, err := x.db.Mount(ctx, "rows", rows)
	if err != nil {
		return "", err
	}
	boundariesIn, err := x.db.Mount(ctx, "boundaries", boundaries)
	if err != nil {
		return "", err
	}
	identity := in.view.Config().Key
	if len(identity) == 0 {
		// DuckDB renames a column whose name differs from another's only in case.
		columns, err := x.db.Describe(ctx, rowsIn+".rows")
		if err != nil {
			return "", err
		}
		for _, column := range columns {
			identity = append(identity, column.Name)
		}
	}
	return "WITH boundaries AS MATERIALIZED (FROM " + boundariesIn + ".boundaries), present AS MATERIALIZED (FROM " + rowsIn + ".rows) FROM (" +
		plan.Versions(identity, "("+plan.Unchanged(identity, "present", "boundaries")+")", "boundaries") + ")", nil
}
