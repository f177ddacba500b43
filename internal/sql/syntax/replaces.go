package syntax

import "slices"

// Replaces reports whether a write can put new values in place of a row's, with no regard to those:
// it has OR REPLACE, or an UPDATE that only copies columns.
func (s *Statement) Replaces() bool {
	copies := func(assignment tokens) bool {
		_, value := assignment.cut("=")
		value = tail(value)
		return len(value) <= 1 || len(value) == 3 && value[1].is(".")
	}
	if _, rest := s.tokens.cut("INSERT OR REPLACE"); rest != nil {
		return true
	}
	for ts := s.tokens; len(ts) > 0; {
		var clause tokens
		switch clause, ts = ts.firstClause(); {
		case clause.starts("THEN UPDATE") && !ts.starts("SET"):
			return true
		case clause.starts("SET") && !slices.ContainsFunc(clause[1:].split(","), func(a tokens) bool { return !copies(a) }):
			return true
		}
	}
	return false
}
