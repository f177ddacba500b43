package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// MaxKeys is the most keys that are looked up. Past it, a scan is as quick.
const MaxKeys = 100_000

// Narrow sets the keys or partitions of every table. Each ref must have been mounted.
//
// A probe reads only settled refs, those that will not be narrowed further. In a join, the keys in a
// stream's changes so narrow one table, whose rows then narrow the next.
func (p *Plan) Narrow(ctx context.Context, db Database) error {
	var open []*Ref
	for _, ref := range p.Refs {
		if ref.settled = ref.Table == nil || ref.Table.Query.Keys != nil; ref.settled {
			continue
		}
		n := narrower{p, ref, db, newPrinter(ctx, db)}
		if err := n.dropForeign(ctx); err != nil {
			return err
		}
		open = append(open, ref)
	}
	slices.SortStableFunc(open, func(a, b *Ref) int { return cmp.Compare(a.Table.weight(), b.Table.weight()) })
	for len(open) > 0 {
		next, err := p.narrowOne(ctx, db, open)
		if err != nil {
			return err
		}
		open[next].settled = true
		open = slices.Delete(open, next, next+1)
	}
	return nil
}

func (t *Table) weight() int64 {
	if t.Written {
		return 1 << 62
	}
	return t.Rows
}

// narrowOne narrows the first ref whose keys a probe can find, and returns its index. If there is none,
// it settles the smallest by partitions and filters, so that its rows may give the keys of the others.
func (p *Plan) narrowOne(ctx context.Context, db Database, open []*Ref) (int, error) {
	for i, ref := range open {
		n := narrower{p, ref, db, newPrinter(ctx, db)}
		if err := n.byKey(ctx); err != nil || ref.Table.Query.Keys != nil {
			return i, err
		}
	}
	n := narrower{p, open[0], db, newPrinter(ctx, db)}
	if err := n.byPartition(ctx); err != nil || !n.ref.Table.Written {
		return 0, err
	}
	return 0, n.byFilter(ctx)
}

// narrower narrows one ref.
type narrower struct {
	plan *Plan
	ref  *Ref
	db   Database
	*printer
}

// types returns the column types of a probe, without running it. It returns none if the probe names
// something out of its scope, which shows that an expression depends on another relation.
func (n *narrower) types(ctx context.Context, query string) ([]string, error) {
	query = n.within(n.ref.ctes, query)
	if n.err != nil {
		return nil, n.err
	}
	types, err := n.db.Types(ctx, query)
	if errors.Is(err, lakefmt.ErrInvalid) {
		return nil, nil
	}
	return types, err
}

// Volatile lists the functions that may give a probe one value and the statement another.
var Volatile = []string{
	"current_connection_id", "current_query", "current_query_id", "current_transaction_id", "currval", "error", "gen_random_uuid",
	"nextval", "random", "setseed", "setval", "sleep_ms", "stats", "uuid", "uuidv4", "uuidv7", "vector_type", "write_log",
}

// DuckDB takes these names for functions unless a column has them, and a column named "user" is common.
var (
	sessionWords = []string{"user", "current_user", "session_user", "current_role", "current_schema", "current_catalog"}
	clockWords   = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
)

func isWord(n node, words []string) bool {
	path := n.Path()
	return len(path) == 1 && slices.ContainsFunc(words, func(word string) bool { return syntax.SameName(word, path[0]) })
}

// repeatable reports whether a probe can evaluate part of the query, cheaply and just as the statement will.
func (n *narrower) repeatable(part node) bool {
	seen := map[*cte]bool{}
	var ok func(node) bool
	ok = func(x node) bool {
		if x.Text("type") == "BASE_TABLE" && x["sample"] == nil {
			switch named := n.plan.named[x.Offset()].(type) {
			case *Ref:
				t := named.Table
				return named.settled && (t == nil || t.Query.Keys != nil || t.Rows <= MaxKeys || n.ref.Table.Written)
			case *cte:
				if seen[named] {
					return true
				}
				seen[named] = true
				return named.entry != nil && named.entry.All(ok)
			}
		}
		return x["sample"] == nil && !strings.HasPrefix(x.Text("type"), "LIMIT") && !isWord(x, sessionWords) &&
			!slices.Contains([]string{"COLLATE", "POSITIONAL_REFERENCE"}, x.Class()) && x["columns"] != true &&
			!slices.Contains(Volatile, strings.ToLower(x.Text("function_name")))
	}
	return part.All(ok)
}

// relyOn records that narrowing took its values from some parts of the query.
func (p *Plan) relyOn(parts ...node) {
	isQuery := func(x node) bool {
		_, isCTE := p.named[x.Offset()].(*cte)
		return x["cte_map"] != nil || isCTE && x.Text("type") == "BASE_TABLE"
	}
	seen := map[*cte]bool{}
	var mark func(node) bool
	mark = func(x node) bool {
		switch named := p.named[x.Offset()].(type) {
		case *Ref:
			named.Probed = true
		case *cte:
			if !seen[named] {
				seen[named] = true
				named.entry.All(mark)
			}
		}
		return true
	}
	for _, part := range parts {
		if !part.All(func(x node) bool { return !isQuery(x) }) {
			p.Serial = true
			part.All(mark)
		}
	}
}

// byFilter sets Table.Matching from the conditions that need no other relation, so that a write copies fewer rows.
func (n *narrower) byFilter(ctx context.Context) error {
	query, keyword := "SELECT * FROM "+n.relation(n.ref.node), " WHERE ("
	for _, c := range n.ref.conditions {
		if c.using || !n.repeatable(c.expression) {
			continue
		}
		narrowed := query + keyword + n.expressions(c.expression) + ")"
		types, err := n.types(ctx, narrowed)
		if err != nil {
			return err
		}
		if types != nil {
			query, keyword, n.ref.Table.Matching = narrowed, " AND (", n.within(n.ref.ctes, narrowed)
			n.plan.relyOn(c.expression)
		}
	}
	return n.err
}
