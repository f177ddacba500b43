package jsontape

import (
	"encoding/binary"
	"math"
)

const (
	// A table's inserts, updates and deletes take up to three moulds.
	mouldCount = 8
	// maxMould is the longest text that gets one.
	maxMould = 64 << 10
)

// A mould is a parsed object with holes in place of its scalars and arrays. A text that has
// the same bytes around them has the same tokens, and only their places are left to find.
type mould struct {
	text   []byte
	tokens []token
	holes  []hole
	edges  []edge
	tail   []byte
	// slot is its place among the moulds, and serial tells it from earlier ones there.
	slot   int
	serial uint64
}

type hole struct {
	// lead is the text since the hole before. words and masks hold it too, if it has at most 16 bytes.
	lead         []byte
	words, masks [2]uint64
	token, depth int
}

// An edge is where an object starts or ends: offset bytes after the end of a hole's token, or after the start of the text.
type edge struct {
	token, after int
	offset       int32
	closes       bool
}

// textStart is an edge's after if no hole precedes it. Token 0 is never a hole.
const textStart = 0

// moulds is a tape's moulds, with the one that was used last in front.
type moulds struct {
	recent []*mould
	casts  uint64
	// misses counts the texts since one fitted.
	misses int
}

// worthTrying counts a text as a miss until it fits. While texts are all unlike, it gives up on most.
func (ms *moulds) worthTrying() bool {
	const patience, period = 2 * mouldCount, 64
	ms.misses++
	return ms.misses <= patience || ms.misses%period < 2
}

func (ms *moulds) promote(i int) {
	for ; i > 0; i-- {
		ms.recent[i], ms.recent[i-1] = ms.recent[i-1], ms.recent[i]
	}
}

// cast makes a mould of a text, in place of the one that has gone unused for longest.
func (ms *moulds) cast(text []byte, tokens []token) {
	if len(ms.recent) < mouldCount {
		ms.recent = append(ms.recent, &mould{slot: len(ms.recent)})
	}
	ms.promote(len(ms.recent) - 1)
	ms.casts++
	m := ms.recent[0]
	m.text, m.tokens = append(m.text[:0], text...), append(m.tokens[:0], tokens...)
	m.holes, m.edges, m.serial = m.holes[:0], m.edges[:0], ms.casts
	m.addObject(0, 1)
	_, end := m.lastHole()
	m.tail = m.text[end:]
}

func (m *mould) lastHole() (token int, end int32) {
	if len(m.holes) == 0 {
		return textStart, 0
	}
	token = m.holes[len(m.holes)-1].token
	return token, m.tokens[token].end
}

func (m *mould) addObject(self, depth int) {
	object := &m.tokens[self]
	object.moulded = true
	after, end := m.lastHole()
	m.edges = append(m.edges, edge{self, after, object.start - end, false})
	for i := int(object.first); i != 0; i = int(m.tokens[i].next) {
		if m.tokens[i].kind == Object {
			m.addObject(i, depth+1)
		} else {
			m.addHole(i, depth)
		}
	}
	after, end = m.lastHole()
	m.edges = append(m.edges, edge{self, after, object.end - end, true})
}

func (m *mould) addHole(self, depth int) {
	_, end := m.lastHole()
	m.tokens[self].moulded = true
	h := hole{lead: m.text[end:m.tokens[self].start], token: self, depth: depth}
	var padded [16]byte
	n := copy(padded[:], h.lead)
	h.words = [2]uint64{binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])}
	h.masks = [2]uint64{^(math.MaxUint64 << (8 * n)), ^(math.MaxUint64 << (8 * max(n-8, 0)))}
	m.holes = append(m.holes, h)
}

// fitAny reads the text by the first mould that it fits. A malformed text fits none.
func (t *Tape) fitAny() bool {
	for i, m := range t.moulds.recent {
		if t.fit(m) {
			t.moulds.promote(i)
			t.mould, t.moulds.misses = m, 0
			return true
		}
	}
	return false
}

func (t *Tape) fit(m *mould) bool {
	data, at, spaces := t.data, 0, t.spaces
	t.tokens = m.tokens
	for i := range m.holes {
		h := &m.holes[i]
		rest := data[at:]
		if len(rest) > 16 && len(h.lead) <= 16 {
			if (binary.LittleEndian.Uint64(rest)&h.masks[0]^h.words[0])|(binary.LittleEndian.Uint64(rest[8:])&h.masks[1]^h.words[1]) != 0 {
				return false
			}
		} else if len(rest) <= len(h.lead) || string(rest[:len(h.lead)]) != string(h.lead) {
			return false
		}
		at += len(h.lead)
		tok := &t.tokens[h.token]
		tok.first = 0
		if end := tok.quick(data, at); end > 0 {
			at = end
		} else if data[at] == '{' {
			return false
		} else if at = t.value(h.token, at, h.depth); at < 0 {
			return false
		}
	}
	if string(data[at:]) != string(m.tail) {
		return false
	}
	// Arrays have added their items, for which the mould keeps the room.
	m.tokens = t.tokens[:len(m.tokens)]
	for _, e := range m.edges {
		tok, place := &t.tokens[e.token], e.offset
		if e.after != textStart {
			place += t.tokens[e.after].end
		}
		if e.closes {
			tok.end, tok.spaced = place, tok.spaced || t.spaces != spaces
		} else {
			tok.start = place
		}
	}
	return true
}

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
