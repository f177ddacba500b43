package columnar_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// chunk is one page of a column, and its dictionary page if it has one.
type chunk struct{ data, dictionary []byte }

// encode returns a chunk of count values, drawn from some random ones, and those values as rows.
func encode(tb testing.TB, codec columnar.Codec, column schema.Column, count, distinct int) (c chunk, rows []schema.Row) {
	tb.Helper()
	s, rng := &schema.Schema{Columns: []schema.Column{column}}, rand.New(rand.NewPCG(1, 1))
	e := codec.NewEncoder([]columnar.Field{{Name: column.Name, Type: column.Type}})
	defer e.Release()
	for i := range count {
		if i < distinct {
			rows = append(rows, rowtest.Random(rng, s))
		} else {
			rows = append(rows, rows[rng.IntN(distinct)])
		}
		values, err := s.Split(rows[i], nil)
		if err != nil {
			tb.Fatal(err)
		}
		e.Column(0).Add(values[0])
		e.EndRow(1)
	}
	var data, dictionary columnar.Span
	group := e.AppendRowGroup(nil, func(_ int, pages []columnar.Span) {
		data = pages[0]
		dictionary, _ = e.Column(0).DictionaryPage()
	})
	return chunk{group[data.Offset:][:data.Size], group[dictionary.Offset:][:dictionary.Size]}, rows
}

func (c chunk) open(t schema.Type, codec columnar.Codec) *columnar.Cursor {
	var cursor columnar.Cursor
	var dictionary *columnar.Dictionary
	if len(c.dictionary) > 0 {
		dictionary = new(columnar.Dictionary)
		dictionary.Load(&cursor, t, codec, c.dictionary)
	}
	cursor.Open(t, codec, c.data, dictionary)
	return &cursor
}

func TestSkipLandsOnAnyRow(t *testing.T) {
	dictionaries := 0
	for _, column := range rowtest.EveryType().Columns[1:] {
		for i, distinct := range []int{1, 2, 7, 30, 200, 500} {
			codec := columnar.Codec(i % 2)
			chunk, rows := encode(t, codec, column, 500, distinct)
			dictionaries += min(len(chunk.dictionary), 1)
			for at := 0; at < len(rows); at += 7 {
				c := chunk.open(column.Type, codec)
				c.Skip(at)
				if got := c.Append(nil); c.Damaged() || !bytes.Equal(got, rows[at]) {
					t.Fatalf("%s, %d distinct, row %d: got %v, want %v", column.Type, distinct, at, got, rows[at])
				}
			}
			c := chunk.open(column.Type, codec)
			c.Skip(len(rows))
			c.Append(nil)
			if !c.Damaged() {
				t.Errorf("%s: a read past the last row went unnoticed", column.Type)
			}
		}
	}
	if dictionaries < 100 {
		t.Errorf("only %d chunks had a dictionary", dictionaries)
	}
}

// FuzzCursor mutates pages beneath their compression: what comes out is well formed, or known to be damaged.
func FuzzCursor(f *testing.F) {
	columns := rowtest.EveryType().Columns[1:]
	for i, column := range columns {
		for _, distinct := range []int{3, 30} {
			c, _ := encode(f, columnar.Snappy, column, 30, distinct)
			data, _ := s2.Decode(nil, c.data)
			dictionary, _ := s2.Decode(nil, c.dictionary)
			f.Add(data, dictionary, uint8(i), uint8(3))
		}
	}
	f.Fuzz(func(t *testing.T, data, dictionary []byte, column, skip uint8) {
		s := &schema.Schema{Columns: columns[int(column)%len(columns):][:1]}
		compressed := chunk{data: s2.EncodeSnappy(nil, data)}
		if len(dictionary) > 0 {
			compressed.dictionary = s2.EncodeSnappy(nil, dictionary)
		}
		raw, columnType := chunk{data, dictionary}, s.Columns[0].Type
		for _, c := range []*columnar.Cursor{
			compressed.open(columnType, columnar.Snappy), raw.open(columnType, columnar.Snappy), raw.open(columnType, columnar.Zstd),
		} {
			c.Skip(int(skip))
			for range 12 {
				if _, err := s.Split(c.Append(nil), nil); err != nil && !c.Damaged() {
					t.Fatal(err)
				}
			}
		}
	})
}
