package jsontape

// A Memo keeps what its user has worked out from the names of an object's members, for
// later objects that have the same. Their members are then the same Values too.
// The zero value is ready for use.
type Memo[T any] struct {
	entries [mouldCount + 1]struct {
		object Value
		serial uint64
		value  T
	}
}

// Of returns the place of what is worked out from v. Unless it is known, the caller must fill it.
func (m *Memo[T]) Of(v Value) (_ *T, known bool) {
	if v.Kind() != Object || !v.tape.tokens[v.at].moulded {
		return &m.entries[mouldCount].value, false
	}
	mould := v.tape.mould
	entry := &m.entries[mould.slot]
	known = entry.object == v && entry.serial == mould.serial
	entry.object, entry.serial = v, mould.serial
	return &entry.value, known
}

// Fixed reports whether a member is the same text in all objects that a [Memo] knows as this one's.
// A missing member stays missing.
func (v Value) Fixed() bool {
	if v.tape == nil {
		return true
	}
	tok := &v.tape.tokens[v.at]
	return tok.moulded && tok.kind != Object && !v.tape.mould.varies[v.at]
}
