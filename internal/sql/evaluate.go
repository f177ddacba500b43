//go:build sql

package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// evaluation is a query or a write whose inputs are mounted in DuckDB.
type evaluation struct {
	*session
	*snapshot
	script
	inputs []*input
	// target is the input that a write changes.
	target *input
	// viewsRead has the name of a view for each time that it is mounted.
	viewsRead []string
	plan      *plan.Plan
	// probing lets probes narrow what is read. probeFailed says that one was refused.
	probing, probeFailed bool
	// files are held until the statement ends.
	files []*lakefmt.Files
}

// script is the user's statement, or the query of a view in it.
type script struct {
	statement *syntax.Statement
	// edits replace each table's name in it with that of its view in DuckDB.
	edits []syntax.Edit
	// named lists the scans and views that it names.
	named []string
}

// evaluate mounts and narrows a statement's inputs, then calls work. A nil snapshot starts a new one.
func (s *session) evaluate(ctx context.Context, statement *syntax.Statement, snap *snapshot, work func(*evaluation) error) error {
	if snap == nil {
		snap = newSnapshot(s.app)
	}
	x := &evaluation{session: s, snapshot: snap, script: script{statement: statement}, probing: !snap.empty}
	err := s.scratch(ctx, func() error { return x.attempt(ctx, work) })
	if x.probeFailed {
		// A probe may fail on a row that the statement would filter out.
		// So try again with no narrowing, and let the statement decide.
		x = &evaluation{session: s, snapshot: snap, script: script{statement: statement}}
		return s.scratch(ctx, func() error { return x.attempt(ctx, work) })
	}
	return err
}

func (x *evaluation) attempt(ctx context.Context, work func(*evaluation) error) (err error) {
	defer func() {
		for _, files := range x.files {
			files.Release()
		}
	}()
	if err = x.mountAll(ctx); err != nil {
		return err
	}
	if x.probing {
		err = x.plan.Narrow(ctx, x.db)
	}
	if err == nil && x.target != nil {
		err = x.loadTarget(ctx)
	}
	if err != nil {
		x.probeFailed = x.probing && errors.Is(err, lakefmt.ErrInvalid)
		return err
	}
	return work(x)
}

func (x *evaluation) mountAll(ctx context.Context) error {
	text, tree, err := x.parse(ctx, x.statement)
	if err != nil {
		return err
	}
	if x.plan, err = plan.Analyze(tree); err != nil {
		return locate(x.statement, text, err)
	}
	if err := x.mountRefs(ctx, &x.script, text, x.plan.Refs); err != nil {
		return err
	}
	if x.statement.Kind == syntax.Write && x.target == nil {
		return invalid("WITH hides the table %s: give its query another name", x.statement.Name.Text)
	}
	return locate(x.statement, text, x.plan.CheckNumerics())
}

// parse returns a query that reads what a statement reads, and its syntax tree.
func (x *evaluation) parse(ctx context.Context, statement *syntax.Statement) (*syntax.Text, []byte, error) {
	if statement.Kind == syntax.Write {
		text := statement.Edited("")
		if _, err := x.db.Parse(ctx, text.String()); !errors.Is(err, duck.ErrNoTree) {
			return nil, nil, locate(statement, text, cmp.Or(err, invalid("expected INSERT, UPDATE, DELETE or MERGE INTO")))
		}
	}
	text := statement.Reads()
	tree, err := x.db.Parse(ctx, text.String())
	if errors.Is(err, duck.ErrNoTree) {
		err = invalid("this is not one query: a PIVOT must list its values with IN")
	}
	return text, tree, locate(statement, text, err)
}

func (x *evaluation) mountRefs(ctx context.Context, s *script, text *syntax.Text, refs []*plan.Ref) error {
	windows := x.plan.TakeWindows()
	inScript := func(a, b *plan.Ref) int { return cmp.Compare(text.Origin(a.Offset), text.Origin(b.Offset)) }
	for _, ref := range slices.SortedFunc(slices.Values(refs), inScript) {
		at := text.Origin(ref.Offset)
		if err := x.mount(ctx, s, ref, at); err != nil {
			return s.statement.At(at, err)
		}
	}
	return x.expandWindows(ctx, s, text, windows)
}

// locate gives an error from DuckDB or the planner its line and column in the user's script.
func locate(statement *syntax.Statement, text *syntax.Text, err error) error {
	offset := -1
	if e, ok := errors.AsType[*duck.Error](err); ok {
		offset = e.Offset
	} else if e, ok := errors.AsType[*plan.Error](err); ok {
		offset, err = e.Offset, invalid("%w", err)
	}
	if offset < 0 {
		return err
	}
	return statement.At(text.Origin(offset), err)
}

// run runs the user's statement behind a prefix.
func (x *evaluation) run(ctx context.Context, prefix string) error {
	text := x.statement.Edited("", x.edits...)
	if err := x.mountFiles(ctx, text.String()); err != nil {
		return locate(x.statement, text, err)
	}
	return x.exec(ctx, prefix)
}

func (x *evaluation) exec(ctx context.Context, prefix string) error {
	text := x.statement.Edited(prefix, x.edits...)
	return locate(x.statement, text, x.db.Exec(ctx, text.String()))
}

// query holds the whole answer before it shows any, so an error never follows rows.
func (x *evaluation) query(ctx context.Context, show func(*Answer) error) error {
	if err := x.run(ctx, "CREATE TABLE answer AS "); err != nil {
		return err
	}
	answer, err := x.db.Answer(ctx, "answer")
	if err != nil {
		return err
	}
	return show(answer)
}

func (s *session) explain(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	r := newReport("table VARCHAR", "reads VARCHAR")
	return r.Answer, s.evaluate(ctx, statement.Body, nil, func(x *evaluation) error {
		for _, in := range x.inputs {
			if !in.ref.Information {
				r.add(in.table, in.extent())
			}
		}
		return x.bind(ctx)
	})
}

func (in *input) extent() string {
	switch t := in.ref.Table; {
	case t == nil:
		return "changes"
	case t.Query.Keys != nil:
		return fmt.Sprint("keys: ", len(t.Query.Keys))
	case t.Query.Partitions != nil:
		return fmt.Sprint("partitions: ", len(t.Query.Partitions))
	}
	return "all rows"
}
