//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// input is what one name in a statement stands for.
type input struct {
	ref   *plan.Ref
	table string
	view  *lake.View
	// scan is set if the name is a scan's.
	scan *catalog.Scan
	// schemaName holds its view in DuckDB, which hasFiles once it reads those.
	schemaName string
	hasFiles   bool
}

// mount makes a DuckDB view for the ref at an offset in a script, and adds the edits that point the script at it.
func (x *evaluation) mount(ctx context.Context, s *script, ref *plan.Ref, at int) error {
	arguments, err := x.arguments(ctx, ref)
	if err != nil {
		return err
	}
	var def *catalog.View
	if !ref.Feed {
		def, err = x.definedView(ctx, ref.Name)
	}
	if def != nil && s == &x.script {
		err = x.checkHidesNoTable(ctx, def, ref.Name)
	}
	if err != nil {
		return err
	}
	written := s.statement.Kind == syntax.Write && at == s.statement.Name.At
	open, edit := x.openName, syntax.Edit{Start: at, End: at}
	for range ref.Qualifiers {
		edit.End = s.statement.Unqualified(edit.End)
	}
	switch {
	case ref.Feed && ref.Name == plan.History:
		schemaName, err := x.mountHistory(ctx, ref, arguments)
		_, edit.End = s.statement.Call(plan.History, at)
		edit.With = plan.History
		s.point(ref, edit, schemaName)
		return err
	case ref.Feed:
		open, edit.With = x.openChanges, plan.Changes
		_, edit.End = s.statement.Call(plan.Changes, at)
	case ref.Information:
		open = x.openInformation
	case def != nil && (written || len(arguments) > 0):
		return invalid("%s is a view, which can only be read as it is: name one of its tables", def.Name)
	case def != nil:
		s.noteNamed(def.Name)
		schemaName, err := x.mountView(ctx, ref, def)
		s.point(ref, edit, schemaName)
		return inView(def.Name, withheld(ctx, err))
	case len(arguments) > 0:
		start, end := s.statement.Call("AT", at)
		s.edits = append(s.edits, syntax.Edit{Start: start, End: end})
	}
	in := &input{ref: ref}
	x.inputs = append(x.inputs, in)
	if written {
		x.target = in
	}
	src, err := open(ctx, in, arguments)
	if err == nil && written {
		err = checkTarget(ctx, in.table)
	}
	if err != nil {
		return err
	}
	if written && in.view.Mark(lakefmt.ViewMark) != "" {
		return lakefmt.Errorf(lakefmt.ErrConflict, "table %s holds a materialized view, which only its upkeep may write to: change the tables that it reads", in.table)
	}
	if in.scan != nil {
		s.noteNamed(in.scan.Name)
	}
	if x.empty {
		src = x.emptied(in.table, src.Schema)
	}
	ref.Schema = src.Schema
	in.schemaName, err = x.db.Mount(ctx, ref.Name, src)
	schemaName := in.schemaName
	if err == nil && ref.Table != nil {
		schemaName, err = x.shown(ctx, in, matview.Columns(in.view), src.Schema)
	}
	s.point(ref, edit, schemaName)
	if written {
		s.edits[len(s.edits)-1].With = " " + workSchema + "."
	}
	return err
}

// point makes the script and the plan's probes read a ref from the schema in which it is mounted.
func (s *script) point(ref *plan.Ref, edit syntax.Edit, schemaName string) {
	ref.Mounted(schemaName)
	edit.With = " " + schemaName + "." + edit.With
	s.edits = append(s.edits, edit)
}

func (x *evaluation) openName(ctx context.Context, in *input, at []argument) (src source.Source, err error) {
	name := in.ref.Name
	if in.scan, err = x.scan(ctx, name); err != nil {
		return src, err
	}
	if in.scan != nil {
		if in == x.target || len(at) > 0 {
			return src, invalid("%s is a scan, which can only be read as it is: name its table %s", name, in.scan.Table)
		}
		name = in.scan.Table
	}
	if in.table, in.view, err = x.view(ctx, name); err != nil {
		return src, err
	}
	switch {
	case in.scan == nil || !in.scan.Streaming:
		return x.openRows(ctx, in, at)
	case x.step != nil:
		return x.step.Source(), nil
	}
	return source.Inserts(in.view)
}

func (x *evaluation) openRows(ctx context.Context, in *input, at []argument) (src source.Source, err error) {
	t := &plan.Table{
		Config: in.view.Config(), Schema: in.view.Schema(), Rows: in.view.Status().Rows,
		Partitions: in.view.Partitions, Written: in == x.target, Query: lakefmt.RowQuery{AsOf: lakefmt.Latest},
	}
	if t.Written && x.statement.Inserts {
		t.Query.Keys = [][]string{} // apply loads the rows that the new ones clash with
	}
	switch {
	case len(at) > 0:
		_, oldest := in.view.Earliest()
		if t.Query.AsOf, err = x.instant(ctx, at[0], "AT", in, oldest); err != nil {
			return src, err
		}
	case !t.Written:
		moment, err := x.moment(ctx, in.table, in.view)
		if err != nil {
			return src, err
		}
		if len(moment.Others) > 0 {
			return source.Amended(ctx, in.view, moment.AsOf, moment.Others)
		}
		t.Query.AsOf = moment.AsOf.Bound()
	}
	in.ref.Table = t
	return source.Table(in.view, &t.Query), nil
}

func (x *evaluation) openChanges(ctx context.Context, in *input, arguments []argument) (src source.Source, err error) {
	var q lakefmt.ChangeQuery
	var withOrigin bool
	options := map[string]*bool{"net": &q.Net, "source": &withOrigin}
	for len(arguments) > 0 {
		last := len(arguments) - 1
		option, text := options[strings.ToLower(arguments[last].name)], arguments[last].text
		if option == nil || text != "true" && text != "false" {
			break
		}
		*option, arguments = text == "true", arguments[:last]
	}
	if len(arguments) == 2 {
		arguments = append(arguments, argument{text: "latest"})
	}
	if len(arguments) != 3 || arguments[0].name+arguments[1].name+arguments[2].name != "" {
		return src, invalid("write table_changes('table', from), and if you like add to, net := true and source := true")
	}
	if in.table, in.view, err = x.view(ctx, arguments[0].text); err != nil {
		return src, err
	}
	oldest, _ := in.view.Earliest()
	if q.After, err = x.instant(ctx, arguments[1], "from", in, oldest); err != nil {
		return src, err
	}
	if q.Through, err = x.instant(ctx, arguments[2], "to", in, oldest); err != nil {
		return src, err
	}
	if err := in.view.CheckSince(min(q.After, q.Through)); err != nil {
		return src, err
	}
	if q.Through < oldest {
		return src, &lakefmt.CleanedError{Asked: q.Through, Earliest: oldest, Setting: "retain.changes"}
	}
	if q.After > q.Through {
		return src, invalid("from is %s, which is after to, %s: swap them", q.After, q.Through)
	}
	return source.Changes(in.view, q, withOrigin)
}

// argument is the value of a constant expression, as text and, if it can be read as a time, in milliseconds.
type argument struct {
	name, text string
	millis     any
}

func (x *evaluation) arguments(ctx context.Context, ref *plan.Ref) ([]argument, error) {
	expressions, err := ref.Arguments(ctx, x.db)
	if err != nil {
		return nil, err
	}
	arguments := make([]argument, len(expressions))
	for i, e := range expressions {
		rows, err := x.db.Values(ctx, fmt.Sprintf(
			"SELECT coalesce(v, 'NULL'), epoch_ms(TRY_CAST(v AS TIMESTAMPTZ)) FROM (VALUES ((%s)::VARCHAR)) AS argument(v)", e.SQL))
		if _, ok := errors.AsType[*duck.Error](err); ok {
			return nil, invalid("%s is no constant (a table's name goes in single quotes): %w", e.SQL, err)
		} else if err != nil {
			return nil, err
		}
		arguments[i] = argument{name: e.Name, text: fmt.Sprint(rows[0][0]), millis: rows[0][1]}
	}
	return arguments, nil
}

// instant reads a bound of a range as the query API does, or failing that as an SQL time.
func (x *evaluation) instant(ctx context.Context, a argument, name string, in *input, oldest lakefmt.Instant) (lakefmt.Instant, error) {
	bound, err := query.Bounds{Lake: x.replica.Lake, Table: in.table, View: in.view}.Parse(ctx, name, a.text, oldest)
	if millis, isTime := a.millis.(int64); err != nil && isTime {
		bound = max(lakefmt.Instant(millis), lakefmt.Beginning)
	} else if err != nil {
		return 0, err
	}
	return in.view.Resolve(ctx, bound)
}
