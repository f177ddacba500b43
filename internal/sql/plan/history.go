package plan

import (
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// History is the table function that gives each version of each of a table's rows.
const History = "table_history"

// The queries here read boundaries, a relation that source.Boundaries gives. A row's identity is its key or,
// in a table with none, all of its columns.

const boundaryColumns = `"#opens", "#place", "#time"`

// Unchanged returns a query for the rows that a table had before some boundaries, as current versions whose start is unknown.
// It works back from the rows after them, since the feed reaches further into the past than time travel does.
func Unchanged(identity []string, rows, boundaries string) string {
	// The boundaries that close a row which no earlier one opened, and the rows that outnumber those left open.
	return fmt.Sprintf(`WITH balanced AS MATERIALIZED (
			SELECT *, sum(if("#opens", 1, -1)) OVER (PARTITION BY %[1]s ORDER BY "#place") AS "#balance" FROM %[3]s),
		older AS (
			FROM balanced QUALIFY "#balance" < least(0,
				min("#balance") OVER (PARTITION BY %[1]s ORDER BY "#place" ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))),
		newer AS (
			SELECT %[1]s, arg_max("#balance", "#place") - least(0, min("#balance")) AS "#count" FROM balanced GROUP BY ALL)
		SELECT *, NULL::TIMESTAMPTZ AS _valid_from, NULL::TIMESTAMPTZ AS _valid_to, true AS _is_current FROM (
			SELECT * EXCLUDE (%[4]s, "#balance") FROM older
			UNION ALL SELECT a.* FROM %[2]s a ANTI JOIN newer b ON %[5]s
			UNION ALL (SELECT a.* FROM %[2]s a JOIN newer b ON %[5]s QUALIFY row_number() OVER (PARTITION BY %[6]s) > b."#count"))`,
		each(identity, "%s", ", "), rows, boundaries, boundaryColumns, sameIdentity(identity), each(identity, "a.%s", ", "))
}

// Versions returns a query for the versions that some prior ones have become after some boundaries.
// Both have the table's columns, _valid_from, _valid_to and _is_current. Of equal rows, the oldest is closed first.
// A boundary is never earlier than the one before it, so versions of a key do not overlap even if clocks disagree.
func Versions(identity []string, prior, boundaries string) string {
	return fmt.Sprintf(`WITH prior AS MATERIALIZED (FROM %[2]s),
		touched AS (
			SELECT * EXCLUDE (_valid_from, _valid_to, _is_current), if(_is_current, true, NULL) AS "#opens", -1 AS "#place",
				coalesce(_valid_to, _valid_from) AS "#time"
			FROM prior a SEMI JOIN %[3]s b ON %[5]s
			UNION ALL FROM %[3]s),
		numbered AS MATERIALIZED (
			SELECT * REPLACE (if("#place" < 0, "#time", max("#time") OVER (PARTITION BY %[1]s ORDER BY "#place")) AS "#time"),
				row_number() OVER (PARTITION BY %[1]s, "#opens" ORDER BY "#place", "#time" NULLS FIRST) AS "#number"
			FROM touched)
		SELECT a.* EXCLUDE (%[4]s, "#number"), a."#time" AS _valid_from, b."#time" AS _valid_to, b."#number" IS NULL AS _is_current
		FROM (FROM numbered WHERE "#opens") a LEFT JOIN (FROM numbered WHERE NOT "#opens") b ON %[5]s AND a."#number" = b."#number"
		UNION ALL FROM prior WHERE NOT _is_current
		UNION ALL FROM prior a ANTI JOIN %[3]s b ON %[5]s WHERE _is_current`,
		each(identity, "%s", ", "), prior, boundaries, boundaryColumns, sameIdentity(identity))
}

func sameIdentity(identity []string) string {
	return each(identity, "a.%s IS NOT DISTINCT FROM b.%[1]s", " AND ")
}

// each formats the quoted name of every column, and joins the results.
func each(columns []string, format, separator string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = fmt.Sprintf(format, syntax.Quote(column))
	}
	return strings.Join(parts, separator)
}
