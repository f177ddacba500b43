package jsontape

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

const (
	// maxTemplates is enough for a few tables: inserts, updates and deletes each need a template.
	maxTemplates = 8
	// maxTemplateSize is the longest text that becomes a template.
	maxTemplateSize = 64 << 10
)

// A template is a parsed event with placeholders for its values. An event that matches it byte for
// byte around them needs no parsing: it has the same tokens, and only their offsets differ.
type template struct {
	text   []byte
	tokens []token
	// varies marks the tokens that need a placeholder: all arrays, and each scalar that has been seen to change.
	varies []bool
	// strict has placeholders for those tokens only. loose has one for every scalar, and finds more that vary.
	strict, loose pattern
	// slot is the template's index in a Memo. version changes with the strict pattern, which voids the memo's entry.
	slot    int
	version uint64
	// current is a copy of tokens, with the offsets of the text that matched last.
	current []token
}

// A pattern is a template's text, cut at its placeholders.
type pattern struct {
	placeholders []placeholder
	// anchors locate the tokens that are not placeholders, in no particular order.
	anchors []anchor
	// tail is the text after the last placeholder.
	tail []byte
}

type placeholder struct {
	// prefix is the text since the previous placeholder. If it has at most 16 bytes,
	// words and masks hold it too, so that two integer comparisons check it.
	prefix       []byte
	words, masks [2]uint64
	token, depth int
}

// An anchor gives a token's start and end in any text that matches.
type anchor struct {
	token      int32
	start, end relative
}

// A relative is a point in a text: offset bytes past the end of that many placeholders.
type relative struct{ placeholders, offset int32 }

// templateCache holds a tape's templates, the most recently used first.
type templateCache struct {
	recent      []*template
	lastVersion uint64
	// misses counts the texts since one last matched.
	misses int
}

// worthTrying reports whether to try the templates on the next text. After many misses in a row it
// allows only two texts in each period, one to become a template and one to match it, so that
// input with no repeated structure pays little. The text counts as a miss until it matches.
func (c *templateCache) worthTrying() bool {
	const patience, period = 2 * maxTemplates, 64
	c.misses++
	return c.misses <= patience || c.misses%period < 2
}

func (c *templateCache) promote(i int) {
	for ; i > 0; i-- {
		c.recent[i], c.recent[i-1] = c.recent[i-1], c.recent[i]
	}
}

// add makes a template of a parsed text. If the cache is full, it replaces the least recently used.
func (c *templateCache) add(text []byte, tokens []token) {
	if len(c.recent) < maxTemplates {
		c.recent = append(c.recent, &template{slot: len(c.recent)})
	}
	c.promote(len(c.recent) - 1)
	c.lastVersion++
	m := c.recent[0]
	m.text, m.tokens, m.version = append(m.text[:0], text...), append(m.tokens[:0], tokens...), c.lastVersion
	m.varies = m.varies[:0]
	for i := range tokens {
		m.varies = append(m.varies, tokens[i].kind == Array)
	}
	m.compile(&m.loose, true)
	m.compile(&m.strict, false)
	m.current = append(m.current[:0], m.tokens...)
}

// compile builds the strict or the loose pattern in p.
func (m *template) compile(p *pattern, loose bool) {
	p.placeholders, p.anchors = p.placeholders[:0], p.anchors[:0]
	var previousEnd int32
	relativeTo := func(at int32) relative { return relative{int32(len(p.placeholders)), at - previousEnd} }
	var visit func(self, depth int)
	visit = func(self, depth int) {
		tok := &m.tokens[self]
		tok.templated = true
		if tok.kind != Object && (loose || m.varies[self]) {
			p.placeholders = append(p.placeholders, newPlaceholder(m.text[previousEnd:tok.start], self, depth))
			previousEnd = tok.end
			return
		}
		start := relativeTo(tok.start)
		for i := tok.first; i != 0; i = m.tokens[i].next {
			visit(int(i), depth+1)
		}
		p.anchors = append(p.anchors, anchor{int32(self), start, relativeTo(tok.end)})
	}
	visit(0, 0)
	p.tail = m.text[previousEnd:]
}

func newPlaceholder(prefix []byte, token, depth int) placeholder {
	var padded [16]byte
	n := copy(padded[:], prefix)
	return placeholder{
		prefix: prefix, token: token, depth: depth,
		words: [2]uint64{binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])},
		masks: [2]uint64{^(math.MaxUint64 << (8 * n)), ^(math.MaxUint64 << (8 * max(n-8, 0)))},
	}
}

// matchAny reads the text with the first template that it matches. A malformed text matches none.
func (t *Tape) matchAny() bool {
	for i, m := range t.templates.recent {
		if t.match(m, &m.strict) || t.loosen(m) {
			t.templates.promote(i)
			t.template, t.templates.misses = m, 0
			return true
		}
	}
	return false
}

// loosen tries the loose pattern. If that matches, the text differs in values that had been
// constant so far, and the strict pattern gets placeholders for them too.
func (t *Tape) loosen(m *template) bool {
	if !t.match(m, &m.loose) {
		// The failed match has overwritten constant tokens, of which a strict match sets only the offsets.
		copy(m.current, m.tokens)
		return false
	}
	for _, h := range m.loose.placeholders {
		was, is := &m.tokens[h.token], &t.tokens[h.token]
		m.varies[h.token] = m.varies[h.token] || !bytes.Equal(m.text[was.start:was.end], t.data[is.start:is.end])
	}
	t.templates.lastVersion++
	m.version = t.templates.lastVersion
	m.compile(&m.strict, false)
	return true
}

// match compares the text with a pattern, and parses only the values at its placeholders.
func (t *Tape) match(m *template, p *pattern) bool {
	data, at, spaces := t.data, 0, t.spaces
	ends := slices.Grow(t.placeholderEnds[:0], len(p.placeholders)+1)[:len(p.placeholders)+1]
	t.tokens, t.placeholderEnds = m.current, ends
	for i := range p.placeholders {
		h := &p.placeholders[i]
		rest := data[at:]
		if len(rest) > 16 && len(h.prefix) <= 16 {
			if (binary.LittleEndian.Uint64(rest)&h.masks[0]^h.words[0])|(binary.LittleEndian.Uint64(rest[8:])&h.masks[1]^h.words[1]) != 0 {
				return false
			}
		} else if len(rest) <= len(h.prefix) || string(rest[:len(h.prefix)]) != string(h.prefix) {
			return false
		}
		at += len(h.prefix)
		tok := &t.tokens[h.token]
		tok.first = 0
		if end := tok.scanSimple(data, at); end > 0 {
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
	// Parsing an array appends tokens. Keep the grown slice, so that the next match need not allocate.
	m.current = t.tokens[:len(m.current)]
	for i := range p.anchors {
		a := &p.anchors[i]
		tok := &m.current[a.token]
		tok.start, tok.end = ends[a.start.placeholders]+a.start.offset, ends[a.end.placeholders]+a.end.offset
	}
	for i := 0; t.spaces != spaces && i < len(p.anchors); i++ {
		m.current[p.anchors[i].token].spaced = true
	}
	return true
}
