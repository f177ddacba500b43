//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// evaluator runs the SQL of materialized views.
type evaluator struct{ *session }

// plannedView is the plan of a view for inputs of some shapes.
type plannedView struct {
	shapes string
	plan   *matview.Plan
}

func (e evaluator) Scratch(ctx context.Context, work func(*duck.DB) error) error {
	return e.scratch(ctx, func() error { return work(e.db) })
}

// evaluateView evaluates a view's query over tables that have been viewed already.
func (e evaluator) evaluateView(ctx context.Context, def *catalog.Materialized, snap *snapshot, work func(*evaluation) error) error {
	statements, err := syntax.Parse(def.SQL)
	if err != nil {
		return fmt.Errorf("read the view's query: %w", err)
	}
	// Like a stream, it sees no scan or view that came after it, and no other table.
	snap.replica, snap.materialized, snap.running = e.app, def, &catalog.Stream{Views: def.Views, Tables: def.Inputs}
	snap.views = maps.Clone(snap.views)
	return e.evaluate(ctx, statements[0], snap, work)
}

func (e evaluator) Recompute(ctx context.Context, def *catalog.Materialized, tables map[string]*lake.View, at map[string]lakefmt.Instant, work func(*duck.DB) error) error {
	return e.evaluateView(ctx, def, &snapshot{views: tables, at: at}, func(x *evaluation) error {
		if err := x.run(ctx, "CREATE TABLE answer AS "); err != nil {
			return err
		}
		return work(x.db)
	})
}

func (e evaluator) Plan(ctx context.Context, def *catalog.Materialized, shapes string, inputs map[string]*lake.View) (p *matview.Plan, err error) {
	if known, _ := e.plans.Load(def.Name); known != nil && known.(plannedView).shapes == def.ID+shapes {
		return known.(plannedView).plan, nil
	}
	err = e.evaluateView(ctx, def, &snapshot{views: inputs, empty: true}, func(x *evaluation) (err error) {
		p, err = x.planMaterialized(ctx, def)
		return err
	})
	if err == nil {
		err = e.checkLost(ctx, def, inputs)
	}
	if err == nil {
		e.plans.Store(def.Name, plannedView{def.ID + shapes, p})
	}
	return p, err
}

// droppedColumns lists, as table.column, those that the inputs' sources no longer send.
func droppedColumns(def *catalog.Materialized, inputs map[string]*lake.View) (dropped []string) {
	for _, table := range def.Inputs {
		for _, column := range inputs[table].Schema().Columns {
			if column.Dropped && column.Was == "" {
				dropped = append(dropped, table+"."+column.Name)
			}
		}
	}
	return dropped
}

// checkLost stops a view that names a column which has been dropped since. The table keeps the column, but its new rows are null there.
func (e evaluator) checkLost(ctx context.Context, def *catalog.Materialized, inputs map[string]*lake.View) error {
	for _, lost := range droppedColumns(def, inputs) {
		if slices.Contains(def.Dropped, lost) {
			continue
		}
		err := e.evaluateView(ctx, def, &snapshot{views: inputs, empty: true, without: lost}, func(x *evaluation) error { return x.bind(ctx) })
		if table, column, _ := strings.Cut(lost, "."); errors.Is(err, lakefmt.ErrInvalid) {
			return lakefmt.Errorf(lakefmt.ErrConflict, "table %s has lost its column %s, which the view reads: "+
				"have the source send it again, or drop the view and create it without that column", table, column)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// emptied returns a source with no rows, and without the column that the snapshot leaves out.
func (s *snapshot) emptied(table string, columns *schema.Schema) source.Source {
	columns = columns.Clone()
	columns.Columns = slices.DeleteFunc(columns.Columns, func(c schema.Column) bool { return table+"."+c.Name == s.without })
	return source.Of(columns, nil)
}

// planMaterialized takes the evaluation of the view's query over empty inputs.
func (x *evaluation) planMaterialized(ctx context.Context, def *catalog.Materialized) (*matview.Plan, error) {
	if err := x.bind(ctx); err != nil {
		return nil, err
	}
	schemaName, err := x.db.MountQuery(ctx, def.Name, def.Columns, x.statement.Edited("", x.edits...).String())
	if err != nil {
		return nil, err
	}
	p := &matview.Plan{}
	if p.Columns, err = x.db.Describe(ctx, schemaName+"."+syntax.Quote(def.Name)); err != nil {
		return nil, err
	}
	own, err := x.db.Describe(ctx, x.statement.Edited("", x.edits...).String())
	if err != nil {
		return nil, err
	}
	var types []string
	for _, column := range own {
		types, p.Semantics = append(types, column.Type), append(p.Semantics, "")
		if column.Type == "VARCHAR" {
			p.Semantics[len(types)-1] = x.plan.Semantic(column.Name)
		}
	}
	for _, in := range x.inputs {
		if in.ref.Feed && in.ref.Name == plan.History && !slices.Contains(p.Histories, in.table) {
			p.Histories = append(p.Histories, in.table)
		}
	}
	version, err := x.db.Values(ctx, "SELECT version()")
	if err != nil {
		return nil, err
	}
	p.Version = fmt.Sprint(version[0][0])
	flow, err := dataflow.Compile(ctx, x.db, inputNames{x, def}, def.SQL, types)
	if unsupported, ok := errors.AsType[*dataflow.Unsupported](err); ok {
		p.Why = unsupported.Why
		return p, nil
	} else if err != nil {
		return nil, err
	}
	p.Flow, p.Why = flow, strings.Join(flow.Steps, "; ")
	return p, nil
}

// inputNames resolves the names in a view's query as its evaluation has.
type inputNames struct {
	*evaluation
	def *catalog.Materialized
}

func (n inputNames) Table(ctx context.Context, name string) (_ *dataflow.Input, query string, columns []string, _ error) {
	if plain, err := n.definedView(ctx, name); err != nil {
		return nil, "", nil, err
	} else if plain != nil {
		return nil, plain.SQL, plain.Columns, nil
	}
	table, view, err := n.view(ctx, name)
	if err != nil {
		return nil, "", nil, err
	}
	input, err := n.input(ctx, table, view.Schema(), matview.Columns(view))
	return input, "", nil, err
}

func (n inputNames) History(ctx context.Context, name string) (*dataflow.Input, error) {
	table, view, err := n.view(ctx, name)
	if err != nil {
		return nil, err
	}
	columns, err := matview.HistorySchema(view)
	if err != nil {
		return nil, err
	}
	return n.input(ctx, matview.HistoryTable(n.def, table), columns, nil)
}

// input takes a table's columns, and those that it shows if it holds a view.
func (n inputNames) input(ctx context.Context, table string, stored *schema.Schema, shown []matview.Column) (*dataflow.Input, error) {
	types, err := n.db.Types(ctx, n.db.Scan(source.Of(stored, nil)))
	if err != nil {
		return nil, err
	}
	if shown == nil {
		shown = columnsNamed(stored)
	}
	input := &dataflow.Input{Table: table}
	for _, column := range shown {
		if column.As == "" {
			column.As = types[stored.Index(column.Name)]
		}
		input.Columns = append(input.Columns, dataflow.Column{Name: column.Name, Type: column.As})
	}
	return input, nil
}

func columnsNamed(s *schema.Schema) (columns []matview.Column) {
	for _, column := range s.Columns {
		columns = append(columns, matview.Column{Name: column.Name})
	}
	return columns
}

// shown returns the schema in which a mounted input has some columns, in their order and with their types.
func (x *evaluation) shown(ctx context.Context, in *input, columns []matview.Column, stored *schema.Schema) (string, error) {
	if columns != nil && len(access.From(ctx).Hidden(in.table)) > 0 {
		columns = slices.DeleteFunc(slices.Clone(columns), func(c matview.Column) bool { return stored.Index(c.Name) < 0 })
	}
	query := matview.Shown(columns, stored, in.schemaName+"."+syntax.Quote(in.ref.Name))
	if query == "" {
		return in.schemaName, nil
	}
	return x.db.MountQuery(ctx, in.ref.Name, nil, query)
}

// mountKeptHistory mounts the versions that a view has kept of a table's rows, in place of those in the feed.
func (x *evaluation) mountKeptHistory(ctx context.Context, in *input) (_ string, err error) {
	src := x.emptied(in.table, in.ref.Schema)
	if kept := x.views[matview.HistoryTable(x.materialized, in.table)]; kept != nil {
		src = source.Table(kept, &lakefmt.RowQuery{AsOf: lakefmt.Latest})
	}
	if in.schemaName, err = x.db.Mount(ctx, in.ref.Name, src); err != nil {
		return "", err
	}
	return x.shown(ctx, in, columnsNamed(in.ref.Schema), src.Schema)
}
