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

// page returns a page of random values of one column, and those values as rows.
func page(tb testing.TB, column schema.Column, count int) (data []byte, rows []schema.Row) {
	tb.Helper()
	s, rng := &schema.Schema{Columns: []schema.Column{column}}, rand.New(rand.NewPCG(1, 1))
	e := columnar.NewEncoder([]columnar.Field{{Name: column.Name, Type: column.Type}})
	defer e.Release()
	for range count {
		rows = append(rows, rowtest.Random(rng, s))
		values, err := s.Split(rows[len(rows)-1], nil)
		if err != nil {
			tb.Fatal(err)
		}
		e.Column(0).Add(values[0])
		e.EndRow(1)
	}
	var span columnar.Span
	group := e.AppendRowGroup(nil, func(_ int, pages []columnar.Span) { span = pages[0] })
	return group[span.Offset:][:span.Size], rows
}

func TestSkipLandsOnAnyRow(t *testing.T) {
	var c columnar.Cursor
	for _, column := range rowtest.EveryType().Columns[1:] {
		data, rows := page(t, column, 100)
		for i, want := range rows {
			c.Open(column.Type, data)
			c.Skip(i)
			if got := c.Append(nil); c.Damaged() || !bytes.Equal(got, want) {
				t.Fatalf("%s, row %d: got %v, want %v", column.Type, i, got, want)
			}
		}
		if c.Append(nil); !c.Damaged() {
			t.Errorf("%s: a read past the last row went unnoticed", column.Type)
		}
	}
}

// FuzzCursor mutates pages beneath their compression: what comes out is well formed, or known to be damaged.
func FuzzCursor(f *testing.F) {
	columns := rowtest.EveryType().Columns[1:]
	for i, column := range columns {
		data, _ := page(f, column, 12)
		plain, _ := s2.Decode(nil, data)
		f.Add(plain, uint8(i), uint8(3))
	}
	f.Fuzz(func(t *testing.T, plain []byte, column, skip uint8) {
		s := &schema.Schema{Columns: columns[int(column)%len(columns):][:1]}
		for _, data := range [][]byte{s2.EncodeSnappy(nil, plain), plain} {
			var c columnar.Cursor
			c.Open(s.Columns[0].Type, data)
			c.Skip(int(skip))
			for range 12 {
				if _, err := s.Split(c.Append(nil), nil); err != nil && !c.Damaged() {
					t.Fatal(err)
				}
			}
		}
	})
}
