package jsontape

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

const (
	// A table's inserts, updates and deletes take up to three moulds.
	mouldCount = 8
	// maxMould is the longest text that gets one.
	maxMould = 64 << 10
)

// A mould is a parsed object with holes in place of the values that vary. A text that has
// the same bytes around them has the same tokens, and only their places are left to find.
type mould struct {
	text   []byte
	tokens []token
	// varies marks the scalars that some text has differed in, and all arrays.
	varies []bool
	// tight has holes for those alone, and loose for every scalar too.
	tight, loose pattern
	// slot is its place among the moulds, and serial changes whenever its tight pattern does.
	slot   int
	serial uint64
	// placed holds the tokens of the last text.
	placed []token
}

type pattern struct {
	holes []hole
	// anchors has the other tokens, in no particular order.
	anchors []anchor
	tail    []byte
}

type hole struct {
	// lead is the text since the hole before. words and masks hold it too, if it has at most 16 bytes.
	lead         []byte
	words, masks [2]uint64
	token, depth int
}

// An anchor places a token's start and end.
type anchor struct {
	token      int32
	start, end mark
}

// A mark lies offset bytes after the end of so many holes.
type mark struct{ holes, offset int32 }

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
	m.text, m.tokens, m.serial = append(m.text[:0], text...), append(m.tokens[:0], tokens...), ms.casts
	m.varies = m.varies[:0]
	for i := range tokens {
		m.varies = append(m.varies, tokens[i].kind == Array)
	}
	m.plan(&m.loose, true)
	m.plan(&m.tight, false)
	m.placed = append(m.placed[:0], m.tokens...)
}

func (m *mould) plan(p *pattern, loose bool) {
	p.holes, p.anchors = p.holes[:0], p.anchors[:0]
	var holeEnd int32
	markAt := func(at int32) mark { return mark{int32(len(p.holes)), at - holeEnd} }
	var visit func(self, depth int)
	visit = func(self, depth int) {
		tok := &m.tokens[self]
		tok.moulded = true
		if tok.kind != Object && (loose || m.varies[self]) {
			p.holes, holeEnd = append(p.holes, newHole(m.text[holeEnd:tok.start], self, depth)), tok.end
			return
		}
		start := markAt(tok.start)
		for i := tok.first; i != 0; i = m.tokens[i].next {
			visit(int(i), depth+1)
		}
		p.anchors = append(p.anchors, anchor{int32(self), start, markAt(tok.end)})
	}
	visit(0, 0)
	p.tail = m.text[holeEnd:]
}

func newHole(lead []byte, token, depth int) hole {
	var padded [16]byte
	n := copy(padded[:], lead)
	return hole{
		lead: lead, token: token, depth: depth,
		words: [2]uint64{binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])},
		masks: [2]uint64{^(math.MaxUint64 << (8 * n)), ^(math.MaxUint64 << (8 * max(n-8, 0)))},
	}
}

// fitAny reads the text by the first mould that it fits. A malformed text fits none.
func (t *Tape) fitAny() bool {
	for i, m := range t.moulds.recent {
		if t.fit(m, &m.tight) || t.loosen(m) {
			t.moulds.promote(i)
			t.mould, t.moulds.misses = m, 0
			return true
		}
	}
	return false
}

// loosen reads a text that differs in more values than those before it, and makes holes of them too.
func (t *Tape) loosen(m *mould) bool {
	if !t.fit(m, &m.loose) {
		// The attempt has overwritten tokens that the tight pattern only moves.
		copy(m.placed, m.tokens)
		return false
	}
	for _, h := range m.loose.holes {
		was, is := &m.tokens[h.token], &t.tokens[h.token]
		m.varies[h.token] = m.varies[h.token] || !bytes.Equal(m.text[was.start:was.end], t.data[is.start:is.end])
	}
	t.moulds.casts++
	m.serial = t.moulds.casts
	m.plan(&m.tight, false)
	return true
}

func (t *Tape) fit(m *mould, p *pattern) bool {
	data, at, spaces := t.data, 0, t.spaces
	ends := slices.Grow(t.holeEnds[:0], len(p.holes)+1)[:len(p.holes)+1]
	t.tokens, t.holeEnds = m.placed, ends
	for i := range p.holes {
		h := &p.holes[i]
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
		ends[i+1] = int32(at)
	}
	if string(data[at:]) != string(p.tail) {
		return false
	}
	// Arrays have added their items, for which the mould keeps the room.
	m.placed = t.tokens[:len(m.placed)]
	for i := range p.anchors {
		a := &p.anchors[i]
		tok := &m.placed[a.token]
		tok.start, tok.end = ends[a.start.holes]+a.start.offset, ends[a.end.holes]+a.end.offset
	}
	for i := 0; t.spaces != spaces && i < len(p.anchors); i++ {
		m.placed[p.anchors[i].token].spaced = true
	}
	return true
}
