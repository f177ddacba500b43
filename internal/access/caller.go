package access

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Caller is whom some work is done for. It is the lake's guard. The zero value may do everything, as the command line does.
type Caller struct {
	// Grant is nil unless the token is a named one.
	*Grant
	// Token is the token's name, or that of the setting which holds it, or "".
	Token string

	// wholeFor, if set, says what needs all columns of the tables that are read.
	wholeFor string
	// defining is a name that the caller may look up though it may only write it.
	defining string
	used     *tableSet
}

type tableSet struct {
	mu    sync.Mutex
	names map[string]bool
}

// NewCaller returns a caller that remembers the tables which it asks for.
func NewCaller(token string, g *Grant) Caller {
	return Caller{Grant: g, Token: token, used: &tableSet{names: map[string]bool{}}}
}

type callerKey struct{}

// With returns a context in which the lake does only what the caller may, and names its token in audit records.
func With(ctx context.Context, c Caller) context.Context {
	if c.Token != "" {
		ctx = lakefmt.WithActor(ctx, "token "+c.Token)
	}
	return lake.WithGuard(context.WithValue(ctx, callerKey{}, c), c)
}

// From returns the caller of a context.
func From(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// Unrestricted is for work that the lake does on its own account during a request. What it finds must not reach the caller unfiltered.
func Unrestricted(ctx context.Context) context.Context {
	if c := From(ctx); c.Restricted() {
		return With(ctx, Caller{Token: c.Token})
	}
	return ctx
}

// Restricted reports a named token.
func (c Caller) Restricted() bool { return c.Grant != nil }

// Whole returns the caller without the tables of which it sees only a part. purpose says what needs the rest.
func (c Caller) Whole(purpose string) Caller {
	c.wholeFor = purpose
	return c
}

// NeedsWhole reports a named token under [Caller.Whole].
func (c Caller) NeedsWhole() bool { return c.Restricted() && c.wholeFor != "" }

// Defining lets the caller see whether a name that it is about to create or drop is in use.
func (c Caller) Defining(name string) Caller {
	c.defining = name
	return c
}

// Reads implements [lake.Guard].
func (c Caller) Reads(table string) bool {
	return c.Grant.Reads(table) || table == c.defining && c.Writes(table)
}

// CheckRead implements [lake.Guard].
func (c Caller) CheckRead(table string) error {
	c.note(table)
	switch {
	case !c.Reads(table):
		return Forbidden("token %s may not read table %.200s: add the table to its read in LAKE_ACCESS", c.Name, table)
	case c.wholeFor != "" && len(c.Hidden(table)) > 0:
		return Forbidden("columns of table %s are hidden from token %s, and %s needs them all: use a token that reads the whole table", table, c.Name, c.wholeFor)
	}
	return nil
}

// CheckWrite implements [lake.Guard].
func (c Caller) CheckWrite(table string) error {
	c.note(table)
	if !c.Writes(table) {
		return Forbidden("token %s may not write table %.200s: add the table to its write in LAKE_ACCESS", c.Name, table)
	}
	return nil
}

// Forbidden formats a refusal.
func Forbidden(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrForbidden, format, args...)
}

func (c Caller) note(table string) {
	if c.used != nil {
		c.used.mu.Lock()
		defer c.used.mu.Unlock()
		c.used.names[table] = true
	}
}

// Tables lists those that the caller has asked for so far, sorted, whether or not it was refused.
func (c Caller) Tables() []string {
	if c.used == nil {
		return nil
	}
	c.used.mu.Lock()
	defer c.used.mu.Unlock()
	return slices.Sorted(maps.Keys(c.used.names))
}
