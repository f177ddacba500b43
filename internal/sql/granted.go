//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// The lake refuses a named token the tables that it may not use, and leaves out hidden columns before DuckDB sees a row.
// This file has what SQL adds to that: definitions, statements that run later with all rights, and the local copies.

// authorize returns the context in which a statement runs. A kind that it does not know gets the strictest treatment.
func (s *session) authorize(ctx context.Context, statement *syntax.Statement) (context.Context, error) {
	caller, name := access.From(ctx), statement.Name.Text
	if !caller.Restricted() || !statement.Kind.Writes() {
		return ctx, nil
	}
	switch statement.Kind {
	case syntax.Write, syntax.RunStreams:
		return ctx, nil
	case syntax.CreateStream:
		return access.With(ctx, caller.Whole("a stream")), nil
	case syntax.DropStream:
		c, err := catalog.Load(ctx, s.app.Lake.Store())
		if err == nil && c.Stream(name) != nil {
			err = caller.CheckWrite(c.Stream(name).Target)
		}
		return ctx, err
	case syntax.CreateTable, syntax.CreateTableAs, syntax.CreateView, syntax.CreateScan, syntax.DropView, syntax.DropScan:
	default:
		caller = caller.Whole("this statement")
	}
	return access.With(ctx, caller.Defining(name)), caller.CheckWrite(name)
}

// checkTarget refuses a write before it is evaluated. It commits whole rows, so it would empty the columns that it cannot see.
func checkTarget(ctx context.Context, table string) error {
	caller := access.From(ctx)
	if err := caller.CheckWrite(table); err != nil {
		return err
	}
	return caller.Whole("a write in SQL").CheckRead(table)
}

// checkConfined keeps a named token's stream to the tables that the token could read when it made the stream.
// A name can come to mean another table, since it may be computed or be in another case.
func (s *snapshot) checkConfined(table string) error {
	if def := s.running; def != nil && def.Token != "" && !slices.Contains(def.Tables, table) {
		return access.Forbidden("the statement now names table %.200s, which it did not when token %s defined it: drop it, and create it again", table, def.Token)
	}
	return nil
}

// RunStreams runs every stream until it has caught up or failed, or ctx's deadline has passed, and calls
// stepped, unless it is nil, after each step. Each step has the time budget. The streams take a step
// each in turn, so a long backlog holds up no other. An idle run writes nothing.
//
// A stream's result does not depend on who runs it. A named token hears only of those that it may see.
func (e *Engine) RunStreams(ctx context.Context, stepped func(*Progress)) (Run, error) {
	if !access.From(ctx).Restricted() {
		return e.runAll(ctx, stepped)
	}
	visible, err := catalog.Load(ctx, e.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	run, err := e.runAll(access.Unrestricted(ctx), nil)
	for _, p := range run {
		if def := visible.MaterializedView(p.Stream); p.view != nil && p.Err != nil && def != nil && def.Withheld() {
			p.Err = errWithheld
		}
	}
	return slices.DeleteFunc(run, func(p *Progress) bool {
		return p.view == nil && visible.Stream(p.Stream) == nil || p.view != nil && visible.MaterializedView(p.Stream) == nil
	}), err
}

// errWithheld stands for the failure of a materialized view, which may quote its inputs.
var errWithheld = errors.New("it has stopped: SHOW VIEWS says why to a token that reads all its inputs")

// withheld replaces the failure of a view's query, which would quote names that a named token may not know.
func withheld(ctx context.Context, err error) error {
	if caller := access.From(ctx); caller.Restricted() && unfit(err) {
		return access.Forbidden("its query does not run with the rights of token %s: grant the token all that it reads, or try it with a token for the whole lake", caller.Name)
	}
	return err
}

// unfit reports that a definition does not fit the tables as the caller sees them.
func unfit(err error) bool {
	return errors.Is(err, lakefmt.ErrForbidden) || errors.Is(err, lakefmt.ErrInvalid) || errors.Is(err, lakefmt.ErrNoTable)
}

// offeredViews leaves out the views that a named token cannot run, since their text tells of what it may not read.
func (x *evaluation) offeredViews(ctx context.Context) ([]catalog.View, error) {
	if err := x.loadCatalog(ctx); err != nil {
		return nil, err
	}
	if !access.From(ctx).Restricted() {
		return x.catalog.Views, nil
	}
	var offered []catalog.View
	for _, def := range x.catalog.Views {
		if columns, err := x.columnsOf(ctx, def.Name); err != nil {
			return nil, err
		} else if columns != nil {
			offered = append(offered, def)
		}
	}
	return offered, nil
}

// withOfferedViews is offeredViews for a catalog outside a statement.
func (s *session) withOfferedViews(ctx context.Context, c *catalog.Catalog) error {
	if !access.From(ctx).Restricted() {
		return nil
	}
	x := &evaluation{session: s, snapshot: newSnapshot(s.app)}
	x.catalog = c
	return s.scratch(ctx, func() (err error) {
		c.Views, err = x.offeredViews(ctx)
		return err
	})
}

// copies is a folder that a database may read, and the mirror in it. Both are zero if there is no disk.
type copies struct {
	folder string
	mirror *lake.Mirror
}

// newCopies gives each named token a folder of its own, under its name, so that its database can open
// no file with what it may not read. Together they take as much disk as the folder of all other callers, under "".
func newCopies(a *app.App) map[string]copies {
	disk := a.Settings.DiskCache
	if disk <= 0 {
		return nil
	}
	all := map[string]copies{"": {a.Scratch.Path, lake.NewMirror(a.Scratch.Path, disk)}}
	readers := slices.DeleteFunc(a.Settings.Tokens.Named(), func(g *access.Grant) bool { return !g.ReadsAny() })
	for i, g := range readers {
		folder := filepath.Join(a.Scratch.Path, fmt.Sprintf("token-%d-copies", i))
		all[g.Name] = copies{folder, lake.NewMirror(folder, disk/int64(len(readers)))}
	}
	return all
}

// copiesFor has no mirror if the folder cannot be made.
func (e *Engine) copiesFor(ctx context.Context) copies {
	own := e.copies[""]
	if caller := access.From(ctx); caller.Restricted() {
		own = e.copies[caller.Name]
	}
	if own.mirror != nil && (e.app.Scratch.Make() != nil || os.MkdirAll(own.folder, 0o700) != nil) {
		own.mirror = nil
	}
	return own
}
