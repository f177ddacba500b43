// Package access says what the named tokens of LAKE_ACCESS may do, and carries a request's caller in its context.
//
// The lake asks that caller before it lists, reads or writes a table, so a handler needs no check of its own for those.
// Only what is kept beside the tables, such as lags and SQL's definitions, is filtered where it is loaded.
package access

import (
	"regexp"
	"slices"
	"strings"
)

// Grant is what one named token may do. A nil Grant allows everything.
type Grant struct {
	Name        string
	read, write []*regexp.Regexp
	hide        []hiding
}

type hiding struct {
	tables  *regexp.Regexp
	columns []string
	// table is set if the pattern has no wildcard.
	table string
	line  int
}

// wildcard compiles a pattern for whole names, in which only * is special.
func wildcard(flags, pattern string) *regexp.Regexp {
	return regexp.MustCompile(flags + "^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
}

// statePrefix starts the names of materialized views' intermediate tables. They copy columns under other names, so no pattern reaches them.
const statePrefix = "_view_"

func matches(patterns []*regexp.Regexp, table string) bool {
	return !strings.HasPrefix(strings.ToLower(table), statePrefix) && slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(table) })
}

// Reads reports whether the token may read a table, or at least some of its columns.
func (g *Grant) Reads(table string) bool { return g == nil || matches(g.read, table) }

// ReadsWhole reports whether it may read all of them.
func (g *Grant) ReadsWhole(table string) bool { return g.Reads(table) && len(g.Hidden(table)) == 0 }

// Writes reports whether the token may write a table. That gives no right to read it.
func (g *Grant) Writes(table string) bool { return g == nil || matches(g.write, table) }

// ReadsAny reports whether the token has any right to read.
func (g *Grant) ReadsAny() bool { return g == nil || len(g.read) > 0 }

// WritesAny reports whether it has any right to write.
func (g *Grant) WritesAny() bool { return g == nil || len(g.write) > 0 }

// Hidden names the columns of a table that the token does not see.
func (g *Grant) Hidden(table string) (columns []string) {
	if g == nil {
		return nil
	}
	for _, h := range g.hide {
		if h.tables.MatchString(table) {
			columns = append(columns, h.columns...)
		}
	}
	return columns
}

// HiddenByName is Hidden without what a wildcard adds, which is meant for tables with and without such columns.
func (g *Grant) HiddenByName(table string) (columns []string) {
	for _, h := range g.hide {
		if strings.EqualFold(h.table, table) {
			columns = append(columns, h.columns...)
		}
	}
	return columns
}

// CheckHidden fails if the token hides a column that a table is known to expose.
func (g *Grant) CheckHidden(exposed func(table string) []string) error {
	for _, h := range g.hide {
		if h.table == "" {
			continue
		}
		for _, name := range exposed(h.table) {
			if slices.ContainsFunc(h.columns, func(column string) bool { return strings.EqualFold(column, name) }) {
				return problem(h.line, "column %s is part of the key or the partitioning of %s, which cannot be hidden: take it out of hide", name, h.table)
			}
		}
	}
	return nil
}
