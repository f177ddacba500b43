//go:build sql

package dataflow

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/tree"
)

// additive is an aggregate that can be kept by adding changes to it.
type additive struct {
	// function is count, count_if, sum, avg, min or max.
	function string
	argument value
	distinct bool
	result   string
}

var (
	synonyms    = map[string]string{"count_star": "count", "countif": "count_if", "mean": "avg", "bool_and": "min", "bool_or": "max"}
	integerType = regexp.MustCompile(`^(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT)$`)
	decimalType = regexp.MustCompile(`^DECIMAL\(\d+,(\d+)\)$`)
	nestedType  = regexp.MustCompile(`^(STRUCT|TUPLE|MAP|UNION|VARIANT)|]$`)
)

func isFloat(typeName string) bool { return typeName == "DOUBLE" || typeName == "FLOAT" }

// asAdditive returns nil for any other aggregate.
func (c *compiler) asAdditive(call tree.Expr, result string) *additive {
	a := &additive{function: cmp.Or(synonyms[call.Function()], call.Function()), argument: value{sql: "1"}, result: result}
	arguments := call.Arguments()
	if len(arguments) > 1 || call["export_state"] == true {
		return nil
	}
	if len(arguments) == 1 {
		a.argument = c.print(arguments[0])
	}
	if strings.HasPrefix(call.Function(), "bool_") || a.function == "count_if" {
		a.argument = cast(a.argument, "BOOLEAN")
	}
	if filter := call.Child("filter"); filter != nil {
		a.argument = compose("CASE WHEN %s THEN %s END", c.print(filter), a.argument)
	}
	switch typeName := c.typeOf(a.argument); a.function {
	case "min", "max":
		if !nestedType.MatchString(typeName) {
			return a
		}
	case "sum", "avg", "count", "count_if":
		a.distinct = call["distinct"] == true
		if strings.HasPrefix(a.function, "count") || integerType.MatchString(typeName) || decimalType.MatchString(typeName) || isFloat(typeName) {
			return a
		}
	}
	return nil
}

// aggregate returns a relation that has the groups, and the result of each call.
func (c *compiler) aggregate(from *relation, groups []item, calls []tree.Expr, results []string) *relation {
	var additives []*additive
	for i, call := range calls {
		additives = append(additives, c.asAdditive(call, results[i]))
	}
	a := &aggregate{groups: groups}
	if i := slices.Index(additives, nil); i >= 0 {
		if len(groups) == 0 {
			c.unsupported("it takes %s over all rows, with no GROUP BY", calls[i].Function())
		}
		for i, call := range calls {
			a.calls = append(a.calls, item{results[i], c.print(call)})
		}
		return c.add(&relation{columns: slices.Concat(namesOf(groups), results), from: []*relation{from}, aggregate: a})
	}
	if slices.ContainsFunc(additives, func(call *additive) bool { return call.distinct }) {
		from = c.withDistinct(from, a, additives)
	}
	var finished []item
	for _, call := range additives {
		finished = append(finished, item{call.result, cast(c.accumulate(a, call), c.types[call.result])})
	}
	columns := namesOf(slices.Concat(a.groups, a.totals, a.least, a.most))
	return c.project(c.add(&relation{columns: columns, from: []*relation{from}, aggregate: a}), append(finished, c.regrouped(groups, a.groups)...))
}

// regrouped gives the groups their own columns again, if others have stood for them.
func (c *compiler) regrouped(groups, standIns []item) (items []item) {
	for i, group := range groups {
		items = append(items, item{group.name, ref(standIns[i].name)})
	}
	return items
}

// withDistinct returns the rows, followed by each group's distinct values of each argument that needs them.
// It points the groups and the calls at that, where each argument is null in the rows that are meant for another.
func (c *compiler) withDistinct(from *relation, a *aggregate, calls []*additive) *relation {
	items := slices.Clone(a.groups)
	for _, call := range calls {
		same := slices.IndexFunc(items, func(it item) bool { return it.sql == call.argument.sql })
		if same < 0 {
			same, items = len(items), append(items, c.define(call.argument))
		}
		call.argument = ref(items[same].name)
	}
	from, groups := c.project(from, items), namesOf(a.groups)
	columns, shared := []string{}, []value{}
	a.groups = nil
	for _, group := range groups {
		column := c.newColumn(c.types[group])
		columns, shared, a.groups = append(columns, column), append(shared, ref(group)), append(a.groups, item{column, ref(column)})
	}
	var (
		branches []*relation
		values   [][]value
		// branchOf goes by a distinct argument, or by "" for the rows themselves.
		branchOf = map[string]int{}
	)
	for i, call := range calls {
		name, branch := "", from
		if call.distinct {
			name, branch = call.argument.sql, c.distinct(from, sortedSet(groups, call.argument.uses))
		}
		if _, known := branchOf[name]; !known {
			branchOf[name], branches = len(branches), append(branches, branch)
			values = append(values, slices.Concat(shared, slices.Repeat([]value{{sql: "NULL"}}, len(calls))))
		}
		values[branchOf[name]][len(shared)+i] = call.argument
		column := c.newColumn(c.typeOf(call.argument))
		columns, call.argument = append(columns, column), ref(column)
	}
	return c.union(columns, branches, values)
}

// accumulate adds what a call needs to an aggregate, and returns the call's value from that.
func (c *compiler) accumulate(a *aggregate, call *additive) value {
	x, typeName := call.argument, c.typeOf(call.argument)
	keep := func(list *[]item, v value, typeName string) value {
		v = cast(v, typeName)
		i := slices.IndexFunc(*list, func(it item) bool { return it.sql == v.sql })
		if i < 0 {
			i, *list = len(*list), append(*list, item{c.newColumn(typeName), v})
		}
		return ref((*list)[i].name)
	}
	total := func(format, typeName string) value { return keep(&a.totals, compose(format, x), typeName) }
	switch call.function {
	case "min":
		return keep(&a.least, x, typeName)
	case "max":
		return keep(&a.most, x, typeName)
	}
	count := total("%s IS NOT NULL", "BIGINT")
	var sum value
	scale := "0"
	switch decimal := decimalType.FindStringSubmatch(typeName); {
	case call.function == "count":
		return count
	case decimal != nil:
		sum, scale = total("%s", "DECIMAL(38,"+decimal[1]+")"), decimal[1]
	case isFloat(typeName):
		x = cast(x, "DOUBLE")
		sum = floatSum(total)
	default:
		sum = total("%s", "HUGEINT")
	}
	switch {
	case call.function != "avg":
		return compose("CASE WHEN %s > 0 THEN %s END", count, sum)
	case scale != "0":
		// DuckDB divides the unscaled sum, which rounds once.
		return compose("replace(%s::VARCHAR, '.', '')::DOUBLE / (nullif(%s, 0) * 1e"+scale+")", sum, count)
	}
	return compose("%s::DOUBLE / nullif(%s, 0)", sum, count)
}

// floatSum keeps a sum of doubles in integers of any length. In a double, a value that was added and taken away
// would leave its rounding behind, and a NaN would never leave.
func floatSum(total func(format, typeName string) value) value {
	const unit = "pow(2, 960)"
	whole := total("CASE WHEN isfinite(%s) THEN trunc(%[1]s) END", "BIGNUM")
	fraction := total("CASE WHEN isfinite(%s) THEN trunc((%[1]s - trunc(%[1]s)) * "+unit+") END", "BIGNUM")
	above, below := total("%s >= 'inf'::DOUBLE", "BIGINT"), total("isnan(%s) OR %[1]s = '-inf'::DOUBLE", "BIGINT")
	return compose("CASE WHEN %s > 0 AND %s > 0 THEN 'nan'::DOUBLE WHEN %[1]s > 0 THEN 'inf'::DOUBLE WHEN %[2]s > 0 THEN '-inf'::DOUBLE "+
		"ELSE %[3]s::DOUBLE + %[4]s::DOUBLE / "+unit+" END", above, below, whole, fraction)
}
