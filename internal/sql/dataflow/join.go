//go:build sql

package dataflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/tree"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// splitConditions finds the equalities between a join's two sides.
func (c *compiler) splitConditions(r *relation) {
	j := r.join
	for _, condition := range j.on {
		sides, ok := c.equated(condition, r.from)
		if !ok {
			j.residual = append(j.residual, c.print(condition))
			continue
		}
		common := c.commonType(sides[0], sides[1])
		// Two decimals that do not fit one type are rounded to it, and so may share a key though they differ.
		if c.typeOf(sides[0]) != c.typeOf(sides[1]) && decimalType.MatchString(common) {
			j.residual = append(j.residual, c.print(condition))
		}
		for i, v := range sides {
			j.keys[i] = append(j.keys[i], cast(v, common))
			if condition.Text("type") == "COMPARE_EQUAL" {
				j.nullable[i] = append(j.nullable[i], v)
			}
		}
	}
	if j.keys[0] == nil {
		c.unsupported("it has a join with no equality between its sides")
	}
}

// equated returns the left and the right side's value, if a condition is that they are equal.
func (c *compiler) equated(condition tree.Expr, from []*relation) (sides [2]value, ok bool) {
	if kind := condition.Text("type"); kind != "COMPARE_EQUAL" && kind != "COMPARE_NOT_DISTINCT_FROM" {
		return sides, false
	}
	a, b := c.print(condition.Child("left")), c.print(condition.Child("right"))
	if subset(a.uses, from[1].columns) {
		a, b = b, a
	}
	return [2]value{a, b}, len(a.uses) > 0 && len(b.uses) > 0 && subset(a.uses, from[0].columns) && subset(b.uses, from[1].columns)
}

// commonType returns the type in which DuckDB compares two values. It turns text into the other's type.
func (c *compiler) commonType(a, b value) string {
	x, y := c.typeOf(a), c.typeOf(b)
	switch {
	case x == y || c.err != nil:
		return x
	case slices.Contains([]string{x + y, y + x}, "VARCHARJSON") || strings.HasPrefix(x, "ENUM") || strings.HasPrefix(y, "ENUM"):
		c.unsupported("it joins a %.20s to a %.20s", x, y)
	case x == "VARCHAR":
		return y
	case y == "VARCHAR":
		return x
	}
	types, err := c.db.Types(c.ctx, c.probe(compose("coalesce(%s, %s)", a, b)))
	if errors.Is(err, lakefmt.ErrInvalid) {
		c.unsupported("it joins a %.20s to a %.20s", x, y)
	}
	if err != nil {
		c.fail(err)
		return x
	}
	return types[0]
}

// arrangeSide stores one side of a join by its key. A row with a null key matches none, so it is left out, or put in a group of its own.
func (c *compiler) arrangeSide(r *relation, side int) arrangement {
	j, from := r.join, r.from[side]
	f, token := c.closed(c.lower(from), from.needed), c.token(j.keys[side])
	if nullable := textsOf(j.nullable[side]); nullable != nil {
		unmatched := strings.Join(nullable, " IS NULL OR ") + " IS NULL"
		if j.kind == "FULL" || side == 0 && (j.kind == "LEFT" || j.kind == "ANTI") {
			token = fmt.Sprintf("if(%s, repeat('%c', %d), %s)", unmatched, "<>"[side], TokenLength, token)
		} else {
			f.query = "FROM (" + f.query + ") WHERE NOT (" + unmatched + ")"
		}
	}
	columns := r.needed
	for _, v := range j.residual {
		columns = sortedSet(columns, v.uses)
	}
	return c.arrange(f, token, slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !slices.Contains(from.columns, name) }))
}

// joiner writes the stage of a join. Each changed row is joined to the other side as that is now, once both arrangements have all
// of their changes. No rule looks at an earlier state, so changes may be taken in any order and in any number of steps.
type joiner struct {
	*Stage
	*join
	sides  [2]arrangement
	needed []string
	// rows are queries for what the join has now, and gone for keys that it may have lost.
	rows, gone []string
}

var (
	// absent stands in a key for the side that has no row.
	absent      = fmt.Sprintf("repeat('-', %d)", TokenLength)
	rightToken  = fmt.Sprintf(`r."#id"[%d:]`, TokenLength+1)
	pairKey     = `l."#id" || ` + rightToken
	unpairedKey = [2]string{`l."#id" || ` + absent, fmt.Sprintf(`r."#id"[:%d] || %s || %s`, TokenLength, absent, rightToken)}
	sideAlias   = [2]string{"l", "r"}
	changed     = [2]string{"changed0", "changed1"}
	partners    = [2]string{"partners0", "partners1"}
)

func arrived(side int) string  { return "(FROM " + changed[side] + ` WHERE "#w" > 0)` }
func departed(side int) string { return "(FROM " + changed[side] + ` WHERE "#w" < 0)` }

func (c *compiler) lowerJoin(r *relation) flow {
	c.note("a join by the keys that change")
	j := &joiner{Stage: &Stage{Kind: Join, KeyLength: 3 * TokenLength}, join: r.join, needed: r.needed}
	for side := range j.sides {
		j.sides[side] = c.arrangeSide(r, side)
		j.Sources = append(j.Sources, j.sides[side].source(changed[side]))
	}
	j.Sources[1].SkipsFill = j.kind != "FULL"
	j.lookUp("before", `SELECT "#id" FROM `+departed(0), Lookup{Stage: self, KeysOnly: true})
	j.lookUp(partners[0], groupsOf(changed[1]), Lookup{Stage: j.sides[0].Number})
	j.gone = []string{`SELECT "#id" FROM before`}
	if j.kind == "SEMI" || j.kind == "ANTI" {
		j.unpaired(0, j.kind)
	} else {
		j.pairs()
	}
	if j.kind == "LEFT" || j.kind == "FULL" {
		j.unpaired(0, "ANTI")
	}
	if j.kind == "FULL" {
		j.unpaired(1, "ANTI")
		j.gone = append(j.gone, fmt.Sprintf("SELECT %s FROM %s r", unpairedKey[1], departed(1)))
	}
	j.Changes = strings.Join(j.gone, " UNION ALL ")
	return flow{query: strings.Join(j.rows, " UNION ALL "), open: j.Stage}
}

func (s *Stage) lookUp(name, prefixes string, lookup Lookup) {
	s.Steps = append(s.Steps, Step{Name: name, Query: prefixes, Lookup: &lookup})
}

func (j *joiner) on() string {
	return strings.Join(append([]string{`l."#group" = r."#group"`}, textsOf(j.residual)...), " AND ")
}

func (j *joiner) pairs() {
	touched := arrived(0)
	if j.kind == "FULL" {
		touched = changed[0]
	}
	j.lookUp(partners[1], groupsOf(touched), Lookup{Stage: j.sides[1].Number})
	for _, pair := range [][2]string{{arrived(0), partners[1]}, {partners[0], arrived(1)}} {
		j.rows = append(j.rows, fmt.Sprintf(`SELECT %s AS "#id", 1 AS "#w"%s FROM %s l JOIN %s r ON %s`,
			pairKey, selectList(j.needed, nil), j.sides[0].named(pair[0]), j.sides[1].named(pair[1]), j.on()))
	}
	j.gone = append(j.gone, fmt.Sprintf(`SELECT %s FROM %s l JOIN %s r ON l."#group" = r."#group"`,
		pairKey, j.sides[0].named(partners[0]), j.sides[1].named(departed(1))))
}

// unpaired adds the rows of one side that have a partner, for a SEMI join, or none, for an ANTI join.
func (j *joiner) unpaired(side int, kind string) {
	other, witnesses := 1-side, fmt.Sprint("witnesses", side)
	affected := fmt.Sprintf(`(SELECT * EXCLUDE ("#w") FROM %s UNION ALL SELECT * EXCLUDE ("#w") FROM %s)`, arrived(side), partners[side])
	lookup := Lookup{Stage: j.sides[other].Number}
	if j.residual == nil {
		lookup.Limit, lookup.KeysOnly = 1, true
	}
	j.lookUp(witnesses, groupsOf(affected), lookup)
	var nulls []item
	for _, column := range j.sides[other].columns {
		nulls = append(nulls, item{column, value{sql: "NULL::" + j.sides[other].Columns[len(nulls)].Type}})
	}
	j.rows = append(j.rows, fmt.Sprintf(`SELECT %s AS "#id", 1 AS "#w"%s FROM %s %s %s JOIN %s %s ON %s`, unpairedKey[side],
		selectList(j.needed, nulls), j.sides[side].named(affected), sideAlias[side], kind, j.sides[other].named(witnesses), sideAlias[other], j.on()))
	j.gone = append(j.gone, fmt.Sprintf("SELECT %s FROM %s %s", unpairedKey[side], partners[side], sideAlias[side]))
}
