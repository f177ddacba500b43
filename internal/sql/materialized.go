//go:build sql

package sql

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const materializedView = "materialized view"

// defineMaterialized checks a CREATE MATERIALIZED VIEW, and plans it.
func (s *session) defineMaterialized(ctx context.Context, statement *syntax.Statement) (*catalog.Materialized, *matview.Plan, error) {
	def := &catalog.Materialized{
		Name: statement.Name.Text, ID: rand.Text()[:8], Created: s.app.Now().UTC(), Columns: statement.Columns, SQL: statement.Body.String(),
	}
	snap := newSnapshot(s.app)
	snap.empty = true
	var plan *matview.Plan
	err := s.evaluate(ctx, statement.Body, snap, func(x *evaluation) (err error) {
		def.Inputs, def.Views = x.tablesRead(), slices.Compact(slices.Sorted(slices.Values(x.viewsRead)))
		def.Dropped = droppedColumns(def, x.views)
		if err := x.checkDeterministic(ctx); err != nil {
			return err
		}
		plan, err = x.planMaterialized(ctx, def)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	def.Incremental, def.Why = plan.Flow != nil, plan.Why
	return def, plan, nil
}

func (s *session) createMaterialized(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	name, snap := statement.Name.Text, newSnapshot(s.app)
	switch holder, err := snap.holder(ctx, name); {
	case err != nil:
		return nil, err
	case holder != "":
		return taken(statement, materializedView, holder)
	}
	def, plan, err := s.defineMaterialized(ctx, statement)
	if err != nil {
		return nil, err
	}
	if err = matview.Create(access.Unrestricted(ctx), s.app.Lake, def, plan, newTableConfig(s.app, name)); errors.Is(err, lakefmt.ErrStale) {
		return taken(statement, materializedView, "table")
	} else if err != nil {
		return nil, err
	}
	return s.fill(ctx, def, "created")
}

// fill keeps a view for most of the time that the statement has left. The runs of the streams do the rest.
func (s *session) fill(ctx context.Context, def *catalog.Materialized, done string) (*Answer, error) {
	deadline, _ := ctx.Deadline()
	filling, cancel := context.WithTimeout(access.Unrestricted(ctx), time.Until(deadline)/2)
	defer cancel()
	r := &runner{session: s}
	p := r.viewProgress(def)
	for p.active() && r.going(filling) {
		r.advanceView(filling, p)
	}
	result := done + " " + materializedView + " " + def.Name
	switch {
	case p.Err != nil && !errors.Is(p.Err, lakefmt.ErrRetry):
		result += ", which has stopped: " + p.Err.Error()
	case !p.CaughtUp:
		result += ", which RUN STREAMS goes on filling"
	}
	return confirmation("%s", result), nil
}

func (s *session) dropMaterialized(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	def := c.MaterializedView(statement.Name.Text)
	if def == nil && !access.From(ctx).Restricted() {
		def, err = matview.Orphan(ctx, s.app.Lake, statement.Name.Text)
	}
	switch {
	case err != nil:
		return nil, err
	case def == nil && c.View(statement.Name.Text) != nil:
		return nil, invalid("view %s is not materialized: write DROP VIEW", statement.Name.Text)
	case def == nil:
		return absent(statement, materializedView, "VIEWS")
	}
	ctx = access.Unrestricted(ctx)
	if c, err = catalog.Load(ctx, s.app.Lake.Store()); err == nil {
		def = cmp.Or(c.MaterializedView(def.Name), def) // A named token may not have seen all of it.
		err = c.CheckUnread(def.Name)
	}
	if err != nil {
		return nil, err
	}
	return confirmation("dropped %s %s", materializedView, def.Name), matview.Drop(ctx, s.app.Lake, def)
}

func (s *session) refreshMaterialized(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	def := c.MaterializedView(statement.Name.Text)
	if def == nil {
		return absent(statement, materializedView, "VIEWS")
	}
	if def.Withheld() {
		return nil, access.Forbidden("token %s may not read all that %s reads: grant it that, or use a token for the whole lake", access.From(ctx).Name, def.Name)
	}
	if err := matview.Refresh(ctx, s.app.Lake, def); err != nil {
		return nil, err
	}
	return s.fill(ctx, def, "refreshed")
}

// explainMaterialized says how a view is kept, or would be.
func (s *session) explainMaterialized(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	c, err := catalog.Load(ctx, s.app.Lake.Store())
	if err != nil {
		return nil, err
	}
	def := c.MaterializedView(statement.Name.Text)
	if statement.Body != nil {
		def, _, err = s.defineMaterialized(ctx, statement)
	}
	if err != nil {
		return nil, err
	} else if def == nil {
		return absent(statement, materializedView, "VIEWS")
	}
	return newReport("view VARCHAR", "upkeep VARCHAR", "why VARCHAR").add(def.Name, def.Upkeep(), def.Why), nil
}

func (r *runner) viewProgress(def *catalog.Materialized) *Progress {
	r.cuts.Store = r.app.Lake.Store()
	return &Progress{Stream: def.Name, view: &matview.Keeper{
		Def: def, Lake: r.app.Lake, Evaluator: evaluator{r.session}, Cuts: &r.cuts, Now: r.app.Now, Limits: matview.Limits(r.Step),
		PublishNow: r.app.Settings.PublishNow, Wrote: r.app.Wrote,
	}}
}

// advanceView takes a view's next step, once all that write its inputs have caught up.
func (r *runner) advanceView(ctx context.Context, p *Progress) {
	k := p.view
	if slices.ContainsFunc(r.run, func(other *Progress) bool { return other.active() && slices.Contains(k.Def.Inputs, other.target()) }) {
		return
	}
	ctx, interrupted, cancel := r.budget(ctx)
	defer cancel()
	r.worked = 0
	caughtUp, err := k.Step(ctx)
	stepped := p.Steps < k.Steps
	p.CaughtUp, p.Steps, p.Changes, p.Written = caughtUp && err == nil, k.Steps, k.Changes, k.Written
	if stepped && r.stepped != nil {
		r.stepped(p)
	}
	if err == nil || interrupted() {
		return
	}
	err = r.overTime(err)
	if !k.Fail(ctx, err, errors.Is(err, lakefmt.ErrTooLarge) || errors.Is(err, stream.ErrSlowReads)) {
		r.stop(ctx, p, err)
	}
}
