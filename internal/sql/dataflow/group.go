//go:build sql

package dataflow

import (
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/tree"
)

// aggregates are those that the compiler knows. A query with another is recomputed.
var aggregates = strings.Fields(`any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_min arg_min_null
	argmax argmin array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count count_if count_star countif covar_pop covar_samp entropy
	favg first fsum geomean group_concat histogram json_group_array json_group_object kahan_sum kurtosis kurtosis_pop last list listagg mad
	max max_by mean median min min_by mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept
	regr_r2 regr_slope regr_sxx regr_sxy regr_syy sem skewness stddev stddev_pop stddev_samp string_agg sum sumkahan var_pop var_samp
	variance wavg weighted_avg`)

func isAggregate(e tree.Expr) bool  { return slices.Contains(aggregates, e.Function()) }
func hasAggregate(e tree.Expr) bool { return e.Has(isAggregate) }

// grouper replaces the groups and the aggregates in expressions by the columns that hold them.
type grouper struct {
	resolver
	groups []item
	calls  []tree.Expr
	// results has a column for each of calls, and columns has them and the groups by their expressions' keys.
	results []string
	columns map[string]string
}

// group compiles GROUP BY and HAVING, and rewrites late, which has the select list and then QUALIFY.
func (c *compiler) group(from *relation, q *tree.Query, names resolver, late []tree.Expr) *relation {
	g := &grouper{resolver: names, columns: map[string]string{}}
	list := late[:len(late)-1]
	if len(q.GroupSets) > 1 {
		c.unsupported("it has ROLLUP, CUBE or GROUPING SETS")
	}
	for _, e := range q.Groups {
		if n, ok := e.Integer(); ok && n >= 1 && n <= len(list) {
			g.by(list[n-1])
		} else {
			g.by(names.resolve(e))
		}
	}
	for _, e := range list {
		if q.GroupsByAll() && !e.Has(isAggregate) && !e.Has(isWindow) && len(c.uses(e)) > 0 {
			g.by(e)
		}
	}
	for i := range list {
		list[i] = list[i].Rewrite(g.replace)
	}
	having := q.Having.Rewrite(g.replaceLate)
	late[len(list)] = q.Qualify.Rewrite(g.replaceLate)
	if len(g.groups)+len(g.calls) == 0 {
		c.unsupported("it groups by nothing")
	}
	r := c.aggregate(from, g.groups, g.calls, g.results)
	for _, condition := range having.Conjuncts() {
		r = c.filter(r, condition)
	}
	return r
}

func (g *grouper) by(e tree.Expr) {
	if g.columns[e.Key()] != "" {
		return
	}
	group := g.define(g.print(e))
	if group.unnests {
		g.unsupported("it groups by an unnest")
	}
	g.groups, g.columns[e.Key()] = append(g.groups, group), group.name
}

// replace takes an expression whose names are resolved.
func (g *grouper) replace(e tree.Expr) tree.Expr {
	if e.Class() == "" || e.Class() == "CONSTANT" {
		return nil
	}
	key := e.Key()
	if g.columns[key] == "" && isAggregate(e) {
		g.columns[key] = g.define(g.print(e)).name
		g.calls, g.results = append(g.calls, e), append(g.results, g.columns[key])
	}
	if g.columns[key] != "" {
		return tree.Column(g.columns[key]).As(e.Text("alias"))
	}
	if e.Path() != nil && len(g.uses(e)) > 0 {
		g.unsupported("it uses a column that is neither grouped nor aggregated as it is written")
	}
	return nil
}

// replaceLate takes a part of HAVING or QUALIFY, where a name that is no group may be an alias though a column has it too.
func (g *grouper) replaceLate(e tree.Expr) tree.Expr {
	if e.Class() == "" {
		return nil
	}
	resolved, path := g.resolve(e), e.Path()
	if len(path) == 1 && g.columns[resolved.Key()] == "" && g.aliases.find("", path[0]) != nil {
		resolved = g.aliases.find("", path[0]).As(e.Text("alias"))
	}
	if path != nil || isAggregate(e) || e.Class() == "LAMBDA" || g.columns[resolved.Key()] != "" {
		return resolved.Rewrite(g.replace)
	}
	return nil
}
