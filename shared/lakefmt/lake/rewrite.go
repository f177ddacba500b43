package lake

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Rewrite is a new form for a table that has columns.
type Rewrite struct {
	// Config gives the key, the partitioning, the table type, the declared columns and any further masks. Its other settings are not read.
	Config *lakefmt.Config
	// Types gives columns new types, by name.
	Types map[string]Retype
	// Detail goes in the table's audit record.
	Detail string
}

// Retype is a column's new type. Encoding is as in [lakefmt.Declaration]: it gives
// the unit of a number that is or becomes a time, and how text holds bytes or a decimal.
type Retype struct {
	Type     schema.Type
	Encoding string
}

func (r *Rewrite) rebuild() *state.Rebuild {
	b := &state.Rebuild{Target: r.Config.Clone(), Types: map[string]state.Retype{}, Audit: lakefmt.Audit{Operation: "rewrite", Detail: r.Detail}}
	for name, retype := range r.Types {
		b.Types[name] = state.Retype(retype)
	}
	return b
}

// Rewrite writes all rows again in a new form, beside live writers, and then gives the table that form in one commit.
// A row that does not fit fails it with ErrConflict, and nothing has changed. After any other error,
// or once the budget is spent, Compact carries it on. A dry run reads and checks all rows.
func (t *Table) Rewrite(ctx context.Context, r Rewrite, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	if r.Config == nil {
		return lakefmt.Report{}, r.Config.Validate()
	}
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Report{}, err
	}
	b := r.rebuild()
	b.Audit.Who = lakefmt.Actor(ctx)
	report, err := t.services.Rebuild(ctx, b, opts)
	return report, t.table.Explain(ctx, err)
}

// Ends reports whether a rewrite would end the feed for its readers, as a new key does, and whether the table's history would go too.
func (v *View) Ends(r Rewrite) (feed, history bool) {
	effect := r.rebuild().Effect(v.reader.State)
	return effect.Rekeyed, effect.Masked
}

// MasksNeedRewrite reports whether the table can take further masks only by a rewrite.
func (v *View) MasksNeedRewrite(masks lakefmt.Masks) bool {
	return mask.CheckChange(v.reader.State, v.reader.State.Config.Mask.Tightened(masks)) != nil
}

// Reconcile edits a writer's settings that are from before a rewrite, or ahead of one under way,
// so that they have the table's partitioning, type and declared columns. It makes no request.
func (t *Table) Reconcile(config *lakefmt.Config) { t.table.Journal.Known().Reconcile(config) }

// Rewriting reports whether a rewrite is under way.
func (v *View) Rewriting() bool { return v.reader.State.Rebuild != nil }

// CancelRewrite ends the rewrite that is under way, if there is one. The table stays as it is.
func (t *Table) CancelRewrite(ctx context.Context) error {
	if err := t.checkWrite(ctx); err != nil {
		return err
	}
	return t.commit(ctx, func(head *state.State) (state.Body, error) {
		if head.Rebuild == nil {
			return nil, nil
		}
		return &state.Rebuild{Abandoned: true}, nil
	})
}

// CheckSince fails with ErrRekeyed if the rows have been given new keys after an instant.
func (v *View) CheckSince(after lakefmt.Instant) error { return v.reader.CheckSince(after) }

// FormerKey lists the columns of the keys that the table had before its rewrites. It makes no request.
func (t *Table) FormerKey() (columns []string) {
	for _, rebuilt := range t.table.Journal.Known().Rebuilt {
		if rebuilt.Rekeyed {
			columns = append(columns, rebuilt.Key...)
		}
	}
	return columns
}

// MayShow reports whether the table, once it has some masks, may still store values that they hide.
func (v *View) MayShow(masks lakefmt.Masks) bool {
	s := v.reader.State
	return slices.ContainsFunc(masks.Hidden(), func(name string) bool { return slices.Contains(s.Masking.Clear, name) || s.MayShow(name, masks[name]) })
}
