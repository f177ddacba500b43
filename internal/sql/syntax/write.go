package syntax

import "slices"

// Reads returns a query that reads the same tables as the statement, under the same conditions.
// The planner needs a syntax tree, and DuckDB gives one only for a query. This one is parsed and never run.
// For a Write it is meaningful only once DuckDB has accepted the statement's syntax.
func (s *Statement) Reads() *Text {
	if s.reads == nil {
		return s.Edited("")
	}
	return s.reads()
}

// write reads an INSERT, UPDATE, DELETE or MERGE INTO, and reports whether it found one.
func (p *parser) write() bool {
	var with tokens
	if p.rest.starts("WITH") {
		with, p.rest = p.rest.cut("INSERT INTO", "INSERT OR", "UPDATE", "DELETE FROM", "MERGE INTO", "SELECT", "FROM")
	}
	// Each of these adds a FROM clause to the query, and returns the clauses that it left out.
	var shape func(ts tokens) (from func(*Text), others tokens)
	switch {
	case p.take("INSERT"):
		_ = p.take("OR REPLACE") || p.take("OR IGNORE")
		p.expect("INTO")
		shape, p.Inserts = insertReads, true
	case p.take("UPDATE"):
		shape = filteredReads("FROM")
	case p.take("DELETE"):
		p.expect("FROM")
		shape = filteredReads("USING")
	case p.take("MERGE"):
		p.expect("INTO")
		shape = mergeReads
	default:
		p.rest = p.tokens
		return false
	}
	ts := p.rest
	p.Kind, p.Name = Write, p.name("a table")
	if _, p.rest = p.rest.cut("RETURNING"); p.rest != nil {
		p.fail("RETURNING is not supported: the answer names the commit, and table_changes gives its rows")
	}
	p.reads = func() *Text {
		from, others := shape(ts)
		t := (&Text{script: p.script}).copy(p.Start(), p.Start()).clause("", with).add(" SELECT 1")
		expressions(t, others)
		from(t)
		return t
	}
	return true
}

// expressions adds those of a write's SET, WHEN and ON CONFLICT clauses to a select list, and the subqueries of any other.
func expressions(t *Text, ts tokens) {
	add := func(expression tokens) {
		if len(expression) > 0 {
			t.clause(", (", expression).add(")")
		}
	}
	for len(ts) > 0 {
		var clause tokens
		switch clause, ts = ts.firstClause(); {
		case clause.starts("SET"):
			for _, assignment := range clause[1:].split(",") {
				_, value := assignment.cut("=")
				add(tail(value))
			}
		case clause.starts("WHERE"):
			add(clause[1:])
		case clause.starts("WHEN"):
			_, condition := clause.cut("AND")
			add(tail(condition))
		case clause.starts("THEN INSERT"):
			_, values := clause.cut("VALUES")
			add(tail(values))
		default:
			subqueries(t, clause)
		}
	}
}

// firstClause cuts in front of the next clause. The WHEN and THEN of a CASE open none.
func (ts tokens) firstClause() (clause, rest tokens) {
	cases := 0
	for i := 1; i < len(ts); i++ {
		switch t := ts[i]; {
		case ts[i-1].is("."):
		case t.is("CASE"):
			cases++
		case t.is("END"):
			cases--
		case cases > 0:
		case t.is("WHEN", "THEN", "WHERE", "DO"), t.is("SET") && ts[i-1].is("UPDATE"):
			return ts[:i], ts[i:]
		}
	}
	return ts, nil
}

// subqueries adds those among the tokens to a select list.
func subqueries(t *Text, ts tokens) {
	for i, token := range ts {
		if token.isQuery() {
			t.clause(", ", ts[i:i+1])
		} else {
			subqueries(t, token.inner)
		}
	}
}

func (t token) isQuery() bool {
	_, combined := t.inner.cut("UNION", "INTERSECT", "EXCEPT")
	return len(t.inner) > 1 && t.inner[0].is(queryWords...) || combined != nil
}

func tail(ts tokens) tokens { return ts[min(1, len(ts)):] }

// insertReads takes: table [AS alias] [BY NAME] [(columns)] query [ON CONFLICT ...].
func insertReads(ts tokens) (func(*Text), tokens) {
	target := ts[:1]
	ts, conflict := ts[1:].cut("ON CONFLICT", "DEFAULT VALUES")
	var query tokens
	if i := slices.IndexFunc(ts, func(t token) bool {
		return t.is(queryWords...) || t.isQuery() || len(t.inner) > 0 && t.inner[0].kind == group
	}); i >= 0 {
		query = ts[i:]
	}
	// The syntax tree of a long VALUES list would be large, so keep only its subqueries: nothing else in it reads a table.
	if query.starts("VALUES") && !slices.ContainsFunc(query[1:], func(t token) bool { return t.kind == word }) {
		query, conflict = nil, slices.Concat(query, conflict)
	}
	return func(t *Text) {
		if query == nil {
			t.clause(" FROM ", target)
		} else {
			t.clause(" FROM (", query).clause("), ", target)
		}
	}, conflict
}

// filteredReads takes: table [alias] [SET ...] [keyword tables] [WHERE ...].
func filteredReads(keyword string) func(tokens) (func(*Text), tokens) {
	return func(ts tokens) (func(*Text), tokens) {
		ts, where := ts.cut("WHERE")
		ts, tables := ts.cut(keyword)
		target, set := ts.cut("SET")
		return func(t *Text) { t.clause(" FROM ", target).clause(", ", tail(tables)).clause(" ", where) }, set
	}
}

// mergeReads takes: table [alias] USING source ON ... | USING (columns) WHEN ....
func mergeReads(ts tokens) (func(*Text), tokens) {
	ts, actions := ts.cut("WHEN MATCHED", "WHEN NOT MATCHED")
	target, source := ts.cut("USING")
	source = tail(source)
	// The source may be a join, so the last condition is the merge's.
	var on tokens
	for i, t := range slices.Backward(source) {
		if t.is("ON", "USING") {
			source, on = source[:i], source[i:]
			break
		}
	}
	join := " LEFT JOIN "
	if _, unmatched := actions.cut("BY SOURCE"); unmatched != nil {
		join = " FULL JOIN "
	}
	return func(t *Text) { t.clause(" FROM ", source).clause(join, target).clause(" ", on) }, actions
}
