//go:build sql

package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// mountView mounts the tables of a view's query, and then the query itself. It returns the schema of the DuckDB view.
func (x *evaluation) mountView(ctx context.Context, ref *plan.Ref, def *catalog.View) (string, error) {
	if len(x.viewsRead) == plan.MaxViews {
		return "", invalid("the statement names over %d views, counting those in views: make a table of some with CREATE TABLE AS", plan.MaxViews)
	}
	x.viewsRead = append(x.viewsRead, def.Name)
	statements, err := syntax.Parse(def.SQL)
	if err != nil {
		return "", err
	}
	body := &script{statement: statements[0]}
	text, tree, err := x.parse(ctx, body.statement)
	if err != nil {
		return "", err
	}
	refs, err := x.plan.Include(ref, tree, def.Columns)
	if err == nil {
		err = x.mountRefs(ctx, body, text, refs)
	}
	if err != nil {
		return "", err
	}
	return x.db.MountQuery(ctx, ref.Name, def.Columns, body.statement.Edited("", body.edits...).String())
}

// checkHidesNoTable refuses a view's name once a writer, which asks no catalog, has made a table of it.
// Streams and other views were defined when it meant the view, so they go on. It tries a few spellings, since a listing costs far more.
func (s *snapshot) checkHidesNoTable(ctx context.Context, def *catalog.View, written string) error {
	if s.running != nil || s.materialized != nil {
		return nil
	}
	for _, name := range slices.Compact([]string{def.Name, written, strings.ToLower(written)}) {
		switch _, err := s.replica.Lake.View(ctx, name); {
		case err == nil:
			return lakefmt.Errorf(lakefmt.ErrConflict, "%s is the name of a view and of a table: drop the view and create it under another name, or rename the table", name)
		case !unfit(err):
			return err
		}
	}
	return nil
}

func (s *session) createView(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	snap := newSnapshot(s.app)
	switch holder, err := snap.holder(ctx, statement.Name.Text); {
	case err != nil:
		return nil, err
	case holder != "" && (holder != "view" || !statement.Replace):
		return taken(statement, "view", holder)
	}
	def := catalog.View{Name: statement.Name.Text, Columns: statement.Columns, SQL: statement.Body.String()}
	snap.empty = true
	err := s.evaluate(ctx, statement.Body, snap, func(x *evaluation) error {
		def.Reads, def.Tables = x.named, x.tablesRead()
		if err := x.bind(ctx); err != nil {
			return err
		}
		_, err := x.db.MountQuery(ctx, def.Name, def.Columns, x.statement.Edited("", x.edits...).String())
		return err
	})
	if err == nil {
		err = catalog.Update(ctx, s.app.Lake.Store(), func(c *catalog.Catalog) error { return c.PutView(def, statement.Replace) })
	}
	return confirmation("created view %s", def.Name), err
}

func (s *session) dropView(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	snap := newSnapshot(s.app)
	def, err := snap.definedView(ctx, statement.Name.Text)
	if err != nil {
		return nil, err
	}
	if snap.catalog.MaterializedView(statement.Name.Text) != nil {
		return nil, invalid("view %s is materialized: write DROP MATERIALIZED VIEW, which also deletes its rows and its feed", statement.Name.Text)
	}
	if def == nil {
		return absent(statement, "view", "VIEWS")
	}
	return confirmation("dropped view %s", def.Name), catalog.Update(ctx, s.app.Lake.Store(), func(c *catalog.Catalog) error { return c.DropView(def.Name) })
}

func (s *session) showViews(ctx context.Context, _ *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err == nil {
		err = s.withOfferedViews(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	r := newReport("name VARCHAR", "upkeep VARCHAR", "why VARCHAR", "lag_changes BIGINT", "lag_seconds DOUBLE", "last_error VARCHAR", "sql VARCHAR")
	for _, def := range c.Views {
		r.add(def.Name, "", "", int64(0), 0.0, "", def.SQL)
	}
	for _, def := range c.Materialized {
		lag := matview.Lag(access.Unrestricted(ctx), s.app.Lake, &def, s.app.Now())
		if lag.Error != "" && def.Withheld() {
			lag.Error = errWithheld.Error()
		}
		r.add(def.Name, def.Upkeep(), def.Why, lag.Records, lag.Seconds, lag.Error, def.SQL)
	}
	return r.Answer, ctx.Err()
}

// noteNamed records a scan or a view that the statement itself names.
func (s *script) noteNamed(name string) {
	if !slices.Contains(s.named, name) {
		s.named = append(s.named, name)
	}
}

func inView(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("view %s: %w", name, err)
}

// tablesRead lists the tables behind all of a statement's names.
func (x *evaluation) tablesRead() (tables []string) {
	for _, in := range x.inputs {
		if !in.ref.Information && !slices.Contains(tables, in.table) {
			tables = append(tables, in.table)
		}
	}
	return tables
}
