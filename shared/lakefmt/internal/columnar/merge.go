package columnar

import (
	"encoding/binary"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Pages is a column's chunk in one row group, as an [Encoder] wrote it, less the headers.
type Pages struct {
	Codec Codec
	Data  [][]byte
	// The first Indexed data pages use the dictionary.
	Indexed    int
	Dictionary []byte
}

// TakePages closes the open row group, and returns each column's part of it. It returns none if the group has no rows.
func (e *Encoder) TakePages() (columns []Pages) {
	var spans [][]Span
	data := e.AppendRowGroup(nil, func(i int, pages []Span) {
		dictionary, indexed := e.columns[i].DictionaryPage()
		columns, spans = append(columns, Pages{Codec: e.builder.codec, Indexed: indexed}), append(spans, append([]Span{dictionary}, pages...))
	})
	for i := range columns {
		for _, span := range spans[i] {
			columns[i].Data = append(columns[i].Data, data[span.Offset:][:span.Size])
		}
		columns[i].Dictionary, columns[i].Data = columns[i].Data[0], columns[i].Data[1:]
	}
	return columns
}

// merger joins pages without making rows of them. Values stay indexes into one dictionary for as long as all pages have such.
type merger struct {
	leaf  schema.Type
	list  bool
	width int
	page  Cursor

	repetitions, definitions runWriter
	present                  int
	// Either values has the values, PLAIN, or indexes their numbers in entries.
	plain   bool
	values  []byte
	indexes []uint16
	entries []string
	numbers map[string]uint16
	// renumbered has the number in entries of each entry in the present row group's dictionary.
	renumbered []uint16
}

// Merge joins a column's chunks, of up to 255 row groups, into one that is not compressed. It reports false if they are damaged.
func Merge(t schema.Type, chunks []Pages) (_ *Chunk, ok bool) {
	m := &merger{leaf: leafType(t), list: t.Kind == schema.List, numbers: map[string]uint16{}}
	m.width = plainWidth(m.leaf)
	for _, chunk := range chunks {
		if chunk.Indexed > 0 && !m.addDictionary(chunk.Codec.decompress(nil, chunk.Dictionary)) {
			return nil, false
		}
		for i, page := range chunk.Data {
			m.page.Open(t, chunk.Codec, page, nil)
			if !m.addPage(i < chunk.Indexed) {
				return nil, false
			}
		}
	}
	return m.chunk(), true
}

// cutValue returns the first of some PLAIN values, or nil if it is cut short.
func cutValue(values []byte, width int) []byte {
	if width == 0 && len(values) < 4 || valueSize(values, width) > len(values) {
		return nil
	}
	return values[:valueSize(values, width)]
}

func (m *merger) addDictionary(values []byte) bool {
	for m.renumbered = m.renumbered[:0]; len(values) > 0; {
		value := cutValue(values, m.width)
		if value == nil || len(m.entries) == math.MaxUint16 {
			return false
		}
		number, known := m.numbers[string(value)]
		if !known {
			number, m.entries = uint16(len(m.entries)), append(m.entries, string(value))
			m.numbers[m.entries[number]] = number
		}
		m.renumbered, values = append(m.renumbered, number), values[len(value):]
	}
	return true
}

func (m *merger) addPage(indexed bool) bool {
	defined := byte(levelPresent)
	if m.list {
		defined = levelItem
		copyRuns(&m.repetitions, m.page.repetitions, 0)
	}
	count, values := copyRuns(&m.definitions, m.page.definitions, defined), m.page.values
	defer func() { m.present += count }()
	switch {
	case m.page.Damaged():
		return false
	case count == 0:
		return true
	case indexed:
		return m.addIndexes(newIndexReader(values), count)
	}
	m.expand()
	if m.leaf.Kind == schema.Bool {
		return m.addBits(values, count)
	}
	m.values = append(m.values, values...)
	if m.width > 0 {
		return len(values) == count*m.width
	}
	for range count {
		value := cutValue(values, 0)
		if value == nil {
			return false
		}
		values = values[len(value):]
	}
	return len(values) == 0
}

// copyRuns returns how many of the levels equal one.
func copyRuns(to *runWriter, from runReader, counted byte) (count int) {
	for from.load(); from.level != levelEnd; from.load() {
		length := int(min(from.left, maxItems))
		to.addRun(from.level, length)
		if from.level == counted {
			count += length
		}
	}
	return count
}

func (m *merger) addIndexes(indexes indexReader, count int) bool {
	for i := range count {
		index := indexes.at(i)
		if index >= len(m.renumbered) {
			return false
		}
		m.indexes = append(m.indexes, m.renumbered[index])
	}
	if m.plain {
		m.expand()
	}
	return true
}

// expand replaces the indexes with their values, from now on.
func (m *merger) expand() {
	for _, index := range m.indexes {
		m.values = append(m.values, m.entries[index]...)
	}
	m.plain, m.indexes = true, m.indexes[:0]
}

func (m *merger) addBits(bits []byte, count int) bool {
	if count > 8*len(bits) {
		return false
	}
	for i := range count {
		at := m.present + i
		if at%8 == 0 {
			m.values = append(m.values, 0)
		}
		m.values[at/8] |= bits[i/8] >> (i % 8) & 1 << (at % 8)
	}
	return true
}

// appendIndexes packs them in whole bytes, which takes no shifting to write or to read.
func (m *merger) appendIndexes(dst []byte) []byte {
	width := byte(8)
	if len(m.entries) > 1<<8 {
		width = 16
	}
	eights := (len(m.indexes) + 7) / 8
	dst = binary.AppendUvarint(append(dst, width), uint64(eights)<<1|1)
	for _, index := range append(m.indexes, make([]uint16, 8*eights-len(m.indexes))...) {
		if width == 8 {
			dst = append(dst, byte(index))
		} else {
			dst = binary.LittleEndian.AppendUint16(dst, index)
		}
	}
	return dst
}
