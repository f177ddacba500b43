package jsontape

// A Memo caches what its user derives from the names of an object's members. Objects that match
// the same template have the same names, and their members are the same Values, so
// one result serves them all. The zero value is ready for use.
type Memo[T any] struct {
	entries [maxTemplates + 1]struct {
		object  Value
		version uint64
		value   T
	}
}

// Of returns the cache entry for v. If it is not known, the caller must fill it in.
func (m *Memo[T]) Of(v Value) (_ *T, known bool) {
	if v.Kind() != Object || !v.tape.tokens[v.at].templated {
		return &m.entries[maxTemplates].value, false
	}
	t := v.tape.template
	entry := &m.entries[t.slot]
	known = entry.object == v && entry.version == t.version
	entry.object, entry.version = v, t.version
	return &entry.value, known
}

// Constant reports whether a member has the same text in every object that shares its object's
// [Memo] entry, so that what follows from its value may be cached too. A missing member is constant.
func (v Value) Constant() bool {
	if v.tape == nil {
		return true
	}
	tok := &v.tape.tokens[v.at]
	return tok.templated && tok.kind != Object && !v.tape.template.varies[v.at]
}
