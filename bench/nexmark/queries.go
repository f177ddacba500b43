package nexmark

import (
	_ "embed"
	"strings"
)

//go:embed queries.sql
var queries string

// A Query is one SELECT, such as that named q5 with the title "hot items".
type Query struct{ Name, Title, SQL string }

// Queries returns q0 to q22 in order. It lacks q12, which groups by the time of processing and so has no one answer.
func Queries() (all []Query) {
	for block := range strings.SplitSeq(strings.TrimSpace(queries), "\n\n") {
		heading, sql, _ := strings.Cut(block, "\n")
		name, title, _ := strings.Cut(strings.TrimPrefix(heading, "-- "), ": ")
		all = append(all, Query{name, title, strings.TrimSuffix(sql, ";")})
	}
	return all
}
