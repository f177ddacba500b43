package schema

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/varint"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Row is one encoded row. It means something only beside its [Schema].
type Row []byte

// Value is one column of a Row, without its union tag. A null is nil.
// A Decimal's Value is its unscaled integer, big-endian two's complement.
type Value []byte

// ErrMalformed reports bytes that are not a row of the schema.
var ErrMalformed = errors.New("row does not match its schema")

// The union tags: Avro's zigzag varints for branches 0 and 1.
const (
	tagNull    = 0
	tagPresent = 2
)

// Split cuts a row into one Value per column, reusing into. The values point into row.
func (s *Schema) Split(row Row, into []Value) ([]Value, error) {
	const (
		varints = 1<<Int32 | 1<<Int64 | 1<<Date | 1<<Time | 1<<Timestamp
		texts   = 1<<String | 1<<Bytes | 1<<Object
	)
	into = slices.Grow(into[:0], len(s.Columns))[:len(s.Columns)]
	rest := []byte(row)
	for i := range into {
		t, end := &s.Columns[i].Type, 0
		// Most values are integers of up to eight bytes or short texts, whose ends show in one word.
		if len(rest) > 8 && rest[0] == tagPresent {
			word, kind := binary.LittleEndian.Uint64(rest[1:9]), uint32(1)<<t.Kind
			switch {
			case kind&varints != 0 && ^word&varint.More != 0:
				end = 2 + bits.TrailingZeros64(^word&varint.More)>>3
			case kind&texts != 0 && word&0x81 == 0:
				end = 2 + int(byte(word)>>1)
			case t.Kind == Bool:
				end = 2
			case t.Kind == Decimal && t.Size() > 0:
				end = 1 + t.Size()
			}
		}
		if end > 0 && end <= len(rest) {
			into[i], rest = rest[1:end:end], rest[end:]
			continue
		}
		var ok bool
		if into[i], rest, ok = t.Cut(rest); !ok {
			return into[:i], ErrMalformed
		}
	}
	if len(rest) != 0 {
		return into, ErrMalformed
	}
	return into, nil
}

// Cut takes one value of the type off the front of a row's bytes.
func (t *Type) Cut(b []byte) (v Value, rest []byte, ok bool) {
	switch {
	case t.Kind == Unknown:
		return nil, b, true
	case len(b) == 0 || b[0]&^tagPresent != 0:
		return nil, nil, false
	case b[0] == tagNull:
		return nil, b[1:], true
	}
	b = b[1:]
	n := t.width(b)
	if n <= 0 || n > len(b) {
		return nil, nil, false
	}
	return b[:n:n], b[n:], true
}

// width is the length of the value that starts b, or not positive if there is none.
func (t *Type) width(b []byte) int {
	switch t.Kind {
	case Bool:
		return 1
	case Float32:
		return 4
	case Float64:
		return 8
	case Decimal:
		return t.Size()
	case String, Bytes, Object:
		length, n := binary.Varint(b)
		if n <= 0 || length < 0 || length > int64(len(b)) {
			return 0
		}
		return n + int(length)
	case List:
		return t.listWidth(b)
	case Int32, Int64, Date, Time, Timestamp:
		_, n := binary.Uvarint(b)
		return n
	default:
		return 0
	}
}

// listWidth accepts what AppendList writes: at most one block, then the end mark.
func (t *Type) listWidth(b []byte) int {
	count, n := binary.Varint(b)
	if n <= 0 || count < 0 || t.Elem == nil || t.Elem.Kind == Unknown {
		return 0
	}
	if count == 0 {
		return n
	}
	rest := b[n:]
	for range count {
		var ok bool
		if _, rest, ok = t.Elem.Cut(rest); !ok {
			return 0
		}
	}
	if len(rest) == 0 || rest[0] != 0 {
		return 0
	}
	return len(b) - len(rest) + 1
}

// Bool reads a Bool.
func (v Value) Bool() bool { return v[0] != 0 }

// Int reads an Int32, Int64, Date, Time or Timestamp.
func (v Value) Int() int64 {
	if len(v) < 8 {
		var u uint64
		for i, c := range v {
			u |= uint64(c&0x7f) << (7 * i & 63)
			if c < 0x80 {
				return int64(u>>1) ^ -int64(u&1)
			}
		}
		return 0
	}
	if binary.LittleEndian.Uint64(v)&varint.More != varint.More>>8 {
		n, _ := binary.Varint(v)
		return n
	}
	// Eight bytes, which is the length of any present-day timestamp.
	return varint.FromWord(binary.LittleEndian.Uint64(v))
}

// Float32 reads a Float32.
func (v Value) Float32() float32 { return math.Float32frombits(binary.LittleEndian.Uint32(v)) }

// Float64 reads a Float64.
func (v Value) Float64() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(v)) }

// Bytes reads a String, Bytes or Object, without copying.
func (v Value) Bytes() []byte {
	for i, c := range v {
		if c < 0x80 {
			return v[i+1:]
		}
	}
	return v
}

// Items reads a List whose items are of type elem.
func (v Value) Items(elem *Type) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		count, n := binary.Varint(v)
		rest := []byte(v[n:])
		for range count {
			var item Value
			item, rest, _ = elem.Cut(rest)
			if !yield(item) {
				return
			}
		}
	}
}

// AppendNull adds a null of the given kind.
func (r Row) AppendNull(kind Kind) Row {
	if kind == Unknown {
		return r
	}
	return append(r, tagNull)
}

// AppendValue adds a value of the given kind that came from another row.
func (r Row) AppendValue(kind Kind, v Value) Row {
	if v == nil {
		return r.AppendNull(kind)
	}
	return paging.Append(append(r, tagPresent), v)
}

// AppendBool adds a Bool.
func (r Row) AppendBool(b bool) Row {
	if b {
		return append(r, tagPresent, 1)
	}
	return append(r, tagPresent, 0)
}

// AppendInt adds an Int32, Int64, Date, Time or Timestamp. The caller checks the range.
func (r Row) AppendInt(n int64) Row { return binary.AppendVarint(append(r, tagPresent), n) }

// AppendFloat32 adds a Float32.
func (r Row) AppendFloat32(f float32) Row {
	return binary.LittleEndian.AppendUint32(append(r, tagPresent), math.Float32bits(f))
}

// AppendFloat64 adds a Float64.
func (r Row) AppendFloat64(f float64) Row {
	return binary.LittleEndian.AppendUint64(append(r, tagPresent), math.Float64bits(f))
}

// AppendBytes adds a String, Bytes or Object. The caller checks that text is UTF-8.
func (r Row) AppendBytes(b []byte) Row { return paging.Append(r.AppendInt(int64(len(b))), b) }

// AppendString is AppendBytes for a string.
func (r Row) AppendString(s string) Row {
	return append(paging.Grow(r.AppendInt(int64(len(s))), len(s)), s...)
}

// AppendList adds a List of count items, which were appended to items like columns.
func (r Row) AppendList(count int, items Row) Row {
	r = r.AppendInt(int64(count))
	if count == 0 {
		return r
	}
	return append(paging.Append(r, items), 0)
}
