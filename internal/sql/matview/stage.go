//go:build sql

package matview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// keepStage reports whether a stage has finished the round, and otherwise takes a step of it.
func (s *step) keepStage(ctx context.Context, stage *dataflow.Stage) (done bool, err error) {
	name, target, layout := s.stageTable(stage.Number), s.view, s.plan.viewLayout(beforeColumns)
	if name != s.Def.Name {
		layout = stageLayout(stage)
		if target, err = s.openState(ctx, name, layout.shape); err != nil {
			return false, err
		}
	}
	next := target.next()
	switch {
	case target.Round > s.Round:
		// If no other run has moved on, this is a copy of the lake that took the view before its stage.
		return false, cmp.Or(s.checkCurrent(ctx), errRefill)
	case target.Fill != s.Fill:
		next.Sources, next.Page = s.startingPlaces(stage), nil
	case target.Partial && target.Round != s.Round:
		// The goal has moved past a row that failed, and this stage had done a part of its work for the old one.
		return false, errRefill
	}
	s.tables[name], s.targets[name] = target.View, target.Instant()
	if name != s.Def.Name && target.Fill == s.Fill && s.finished(next.Sources) {
		return true, nil
	}
	for table, at := range next.Sources {
		if at.After > s.tables[table].Instant() {
			return false, errRefill
		}
	}
	changes, after, err := s.readPage(ctx, stage, next)
	if err != nil {
		return false, err
	}
	w := s.newWriter(target, layout, next)
	if s.read == 0 && target.Fill == s.Fill {
		return false, w.finish(ctx, after)
	}
	err = s.Evaluator.Scratch(ctx, func(db *duck.DB) error {
		if err := s.prepare(ctx, db, stage, changes, stage.Steps); err != nil {
			return err
		}
		return w.take(ctx, db, stage.Changes)
	})
	if err != nil {
		return false, err
	}
	return false, w.finish(ctx, after)
}

func (s *step) stageTable(stage int) string { return s.plan.stageTable(s.Def, s.Fill, stage) }

func (s *step) tableOf(from *dataflow.Source) string {
	if from.Input != "" {
		return from.Input
	}
	return s.stageTable(from.Stage)
}

func (s *step) startingPlaces(stage *dataflow.Stage) map[string]place {
	places := map[string]place{}
	for _, from := range stage.Sources {
		table := s.tableOf(from)
		places[table] = place{After: s.targets[table], Rows: &rowPlace{}}
		if from.SkipsFill {
			places[table] = place{After: s.targets[table]}
		}
	}
	return places
}

func (s *step) finished(places map[string]place) bool {
	for table, at := range places {
		if !at.reached(s.targets[table]) {
			return false
		}
	}
	return true
}

// prepare gives DuckDB a stage's sources, and takes some of its steps.
func (s *step) prepare(ctx context.Context, db *duck.DB, stage *dataflow.Stage, changes []source.Source, steps []dataflow.Step) error {
	for i, from := range stage.Sources {
		if err := load(ctx, db, from.Name, from.Columns, changes[i]); err != nil {
			return err
		}
	}
	for _, step := range steps {
		var err error
		if step.Lookup == nil {
			err = db.Exec(ctx, "CREATE TABLE "+step.Name+" AS "+step.Query)
		} else {
			err = s.lookUp(ctx, db, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// load copies rows into a table of DuckDB's, each column in the type that the plan expects.
func load(ctx context.Context, db *duck.DB, name string, columns []dataflow.Column, rows source.Source) error {
	list := []string{`"#id"`, `"#w"`}
	for i, column := range columns {
		list = append(list, fmt.Sprintf("%s::%s AS %[1]s", dataflow.StoredName(i), column.Type))
	}
	return db.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM (%s)", name, strings.Join(list, ", "), db.Scan(rows)))
}

var identities = &schema.Schema{Columns: []schema.Column{{Name: "#id", Type: schema.Type{Kind: schema.String}}}}

// texts returns the values of a query with one column of text.
func texts(ctx context.Context, db *duck.DB, query string) (all []string, _ error) {
	for row, err := range db.Rows(ctx, query, identities) {
		if err != nil {
			return nil, err
		}
		value, _, _ := identities.Columns[0].Type.Cut(row)
		all = append(all, string(value.Bytes()))
	}
	return all, nil
}

func (s *step) lookUp(ctx context.Context, db *duck.DB, step dataflow.Step) error {
	stage, table := s.plan.Flow.Stages[step.Lookup.Stage], s.tables[s.stageTable(step.Lookup.Stage)]
	prefixes, err := texts(ctx, db, step.Query)
	if err != nil {
		return err
	}
	slices.Sort(prefixes)
	columns := stage.Columns
	if step.Lookup.KeysOnly {
		columns = nil
	}
	p, err := newProjection(table, columns)
	if err != nil {
		return err
	}
	q := lakefmt.PrefixQuery{Prefixes: prefixes, Length: stage.KeyLength, Limit: step.Lookup.Limit, KeysOnly: len(columns) == 0}
	rows := source.Source{Schema: p.schema, Size: func() int64 { return int64(len(prefixes)) }, Scan: func(ctx context.Context, _ []string) source.Rows {
		return p.records(table.ByPrefix(ctx, q))
	}}
	if err := load(ctx, db, step.Name, columns, rows); err != nil || len(columns) == len(stage.Columns) {
		return err
	}
	// The plan may name the columns that it does not read.
	nulls := dataflow.Nulls(stage.Columns)
	return db.Exec(ctx, fmt.Sprintf("ALTER TABLE %s RENAME TO %[1]s_keys", step.Name), fmt.Sprintf("CREATE VIEW %s AS SELECT *%s FROM %[1]s_keys", step.Name, nulls))
}

// checkCurrent fails with ErrStale if the view's mark has moved since the step read it.
func (s *step) checkCurrent(ctx context.Context) error {
	now, err := openView(ctx, s.Lake, s.Def)
	if err == nil && now.text != s.view.text {
		return lakefmt.ErrStale
	}
	return err
}

// openState opens an intermediate table, and makes it if it is not there.
func (s *step) openState(ctx context.Context, name string, shape *lakefmt.Shape) (*marked, error) {
	t, err := open(ctx, s.Lake, name)
	if !errors.Is(err, lakefmt.ErrNoTable) {
		return t, err
	}
	// It may have gone with its view, or with its fill.
	if err := s.checkCurrent(ctx); err != nil {
		return nil, err
	}
	config := lakefmt.DefaultConfig()
	config.Publish.Formats = []lakefmt.Format{lakefmt.Hudi}
	if err := create(ctx, s.Lake, name, config, shape, mark{Owner: s.Def.ID}); err != nil {
		return nil, err
	}
	if s.Began == 0 {
		return nil, errRefill // The stages after it would count its rows twice.
	}
	return open(ctx, s.Lake, name)
}

func create(ctx context.Context, l *lake.Lake, name string, config lakefmt.Config, shape *lakefmt.Shape, first mark) error {
	table, err := l.Table(name)
	if err != nil {
		return err
	}
	config.Keyless, config.Schema, config.Source = true, lakefmt.Supersede, tables.ViewSource
	_, err = (&marked{table: table}).commit(ctx, &lakefmt.Batch{Config: &config, Declare: shape, IfUnchangedSince: new(lakefmt.Beginning)}, first)
	return err
}
