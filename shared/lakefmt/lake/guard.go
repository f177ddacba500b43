package lake

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A Guard says what one caller may do. It travels in the context, so that it binds all code which opens a table for that caller.
// Its refusals are of the kind [lakefmt.ErrForbidden], and must not depend on whether the table exists.
type Guard interface {
	// Reads is for listings. CheckRead and CheckWrite are called for a table that is about to be used.
	Reads(table string) bool
	CheckRead(table string) error
	CheckWrite(table string) error
	// Hidden names the columns that the caller's views of a table leave out.
	Hidden(table string) []string
}

type guardKey struct{}

// WithGuard returns a context in which the lake obeys a guard. With nil, as with none, everything is allowed.
func WithGuard(ctx context.Context, g Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, g)
}

func guardOf(ctx context.Context) Guard {
	if g, ok := ctx.Value(guardKey{}).(Guard); ok {
		return g
	}
	return unguarded{}
}

type unguarded struct{}

func (unguarded) Reads(string) bool       { return true }
func (unguarded) CheckRead(string) error  { return nil }
func (unguarded) CheckWrite(string) error { return nil }
func (unguarded) Hidden(string) []string  { return nil }

func readable(ctx context.Context, names []string) []string {
	g := guardOf(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return !g.Reads(name) })
}

func (t *Table) checkRead(ctx context.Context) error  { return guardOf(ctx).CheckRead(t.Name()) }
func (t *Table) checkWrite(ctx context.Context) error { return guardOf(ctx).CheckWrite(t.Name()) }

// checkWhole is for what cannot leave columns out.
func (t *Table) checkWhole(ctx context.Context, what string) error {
	if err := t.checkRead(ctx); err != nil || len(guardOf(ctx).Hidden(t.Name())) == 0 {
		return err
	}
	return errPartial(t.Name(), what)
}

func errPartial(table, what string) error {
	return lakefmt.Errorf(lakefmt.ErrForbidden, "columns of table %s are hidden from this token, and %s would show them: use a token that reads the whole table", table, what)
}

// For returns the same moment of the table as the caller of ctx may see it. So several callers can share one look at the store.
func (v *View) For(ctx context.Context) (*View, error) {
	g, name := guardOf(ctx), v.reader.Table.Name
	if err := g.CheckRead(name); err != nil {
		return nil, err
	}
	shown, err := project(name, v.reader.State, g.Hidden(name))
	if err != nil {
		return nil, err
	}
	return &View{reader: v.reader, head: v.head, views: v.views, shown: shown}, nil
}
