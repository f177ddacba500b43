package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Encoder holds the scratch space of one goroutine. The zero value is ready for use.
type Encoder struct {
	// Plain means that the input is not Debezium's, so a string of digits is not base64.
	Plain bool
	// BooleansAreNumbers lets an integer column take true and false, as MySQL's do.
	BooleansAreNumbers bool

	bytes, text []byte
	items       schema.Row
	tape        jsontape.Tape
}

// Append adds a value to a row. A missing value is a null.
func (e *Encoder) Append(row schema.Row, c *Codec, v jsontape.Value) (schema.Row, error) {
	// The first two cases are short cuts for most values.
	switch kind, to := v.Kind(), c.Type.Kind; {
	case kind == jsontape.String && to == schema.String && c.Encoding == Default:
		return row.AppendBytes(v.Text()), nil
	case kind == jsontape.Number && (to == schema.Int64 || to == schema.Timestamp && c.Encoding == Default):
		if n, ok := v.Int(); ok && n >= 0 && n < jdbcInfinity {
			return row.AppendInt(n), nil
		}
		fallthrough
	case to != schema.List || kind <= jsontape.Null:
		return e.scalar(row, c, &c.Type, v)
	}
	if v.Kind() != jsontape.Array {
		return row, mismatch(&c.Type, v)
	}
	count := 0
	e.items = e.items[:0]
	for item := range v.All() {
		var err error
		if e.items, err = e.scalar(e.items, c, c.Type.Elem, item); err != nil {
			return row, err
		}
		count++
	}
	return row.AppendList(count, e.items), nil
}

func mismatch(t *schema.Type, v jsontape.Value) error {
	return fmt.Errorf("%s does not fit type %s", v, t)
}

func (e *Encoder) scalar(row schema.Row, c *Codec, t *schema.Type, v jsontape.Value) (schema.Row, error) {
	if v.Absent() {
		return row.AppendNull(t.Kind), nil
	}
	switch t.Kind {
	case schema.Bool:
		// MySQL's BOOLEAN is a number.
		if n, ok := v.Int(); v.Kind() == jsontape.Bool || ok && n&^1 == 0 {
			return row.AppendBool(n == 1 || v.Raw()[0] == 't'), nil
		}
	case schema.Int32, schema.Int64:
		if v.Kind() == jsontape.Bool && e.BooleansAreNumbers {
			return row.AppendInt(map[byte]int64{'t': 1}[v.Raw()[0]]), nil
		}
		if n, ok := e.integer(v); ok && (t.Kind == schema.Int64 || n >= math.MinInt32 && n <= math.MaxInt32) {
			return row.AppendInt(n), nil
		}
	case schema.Float32, schema.Float64:
		return e.float(row, c, t, v)
	case schema.Decimal:
		return e.decimal(row, c, t, v)
	case schema.String:
		return e.string(row, c, t, v)
	case schema.Bytes:
		b, err := e.binary(c.Encoding, v)
		return row.AppendBytes(b), err
	case schema.Date, schema.Time, schema.Timestamp:
		if v.Kind() == jsontape.Object {
			return appendStructured(row, t, v)
		}
		n, err := c.temporal(t, v)
		return row.AppendInt(n), err
	case schema.Object:
		return e.object(row, c, v)
	default:
	}
	return row, mismatch(t, v)
}

// integer reads a number, or a string that holds exactly its digits: JavaScript sends 64-bit integers that way.
func (e *Encoder) integer(v jsontape.Value) (int64, bool) {
	if v.Kind() != jsontape.String {
		return v.Int()
	}
	n, _ := jsontape.ParseInt(v.Text())
	e.text = strconv.AppendInt(e.text[:0], n, 10)
	return n, bytes.Equal(e.text, v.Text())
}

func (e *Encoder) string(row schema.Row, c *Codec, t *schema.Type, v jsontape.Value) (schema.Row, error) {
	switch kind := v.Kind(); {
	case kind == jsontape.Number:
		return row.AppendBytes(v.Raw()), nil
	case kind == jsontape.String && e.Plain:
		return row.AppendBytes(v.Text()), nil
	case c.Encoding == WideDecimal:
		unscaled, scale, err := e.unscaled(c, v)
		if err != nil {
			return row, err
		}
		e.text = appendDecimalText(e.text[:0], unscaled, scale)
	case kind == jsontape.Object && (c.Encoding == ZonedTime || c.Encoding == Duration):
		return e.structuredText(row, c, v)
	case kind != jsontape.String:
		return row, mismatch(t, v)
	case c.Encoding == Bits:
		b, err := e.binary(Default, v)
		if err != nil {
			return row, err
		}
		e.text = appendBits(e.text[:0], b, c.Length)
	case c.Encoding == ZonedTime:
		e.text = appendZonedTime(e.text[:0], v.Text())
	default:
		return row.AppendBytes(v.Text()), nil
	}
	return row.AppendBytes(e.text), nil
}

// appendBits writes little-endian bytes as at least length binary digits.
func appendBits(dst, littleEndian []byte, length int) []byte {
	bigEndian := make([]byte, len(littleEndian))
	for i, b := range littleEndian {
		bigEndian[len(bigEndian)-1-i] = b
	}
	n := new(big.Int).SetBytes(bigEndian)
	for i := max(length, n.BitLen()) - 1; i >= 0; i-- {
		dst = append(dst, '0'+byte(n.Bit(i)))
	}
	return dst
}

// binary returns the bytes in a string. They are valid until the next call.
func (e *Encoder) binary(encoding Encoding, v jsontape.Value) (_ []byte, err error) {
	name, text := "base64", v.Text()
	e.bytes = paging.Grow(e.bytes[:0], len(text))
	switch encoding {
	case Hex:
		name = "hex"
		e.bytes, err = hex.AppendDecode(e.bytes, text)
	case Base64URL:
		e.bytes, err = base64.URLEncoding.AppendDecode(e.bytes, text)
	default:
		e.bytes, err = base64.StdEncoding.AppendDecode(e.bytes, text)
	}
	if err != nil || v.Kind() != jsontape.String {
		return nil, fmt.Errorf("%s is not %s", v, name)
	}
	return e.bytes, nil
}

func (e *Encoder) object(row schema.Row, c *Codec, v jsontape.Value) (schema.Row, error) {
	if c.Encoding == Text && v.Kind() == jsontape.String {
		inner, err := e.tape.Parse(v.Text())
		if err != nil {
			return row, fmt.Errorf("%s: %w", v, err)
		}
		v = inner
	}
	e.text = v.AppendCompact(e.text[:0])
	return row.AppendBytes(e.text), nil
}

// Infer returns the codec that keeps a value as it was sent.
func (e *Encoder) Infer(v jsontape.Value) Codec {
	kind := schema.Object
	switch v.Kind() {
	case jsontape.Missing, jsontape.Null:
		kind = schema.Unknown
	case jsontape.Bool:
		kind = schema.Bool
	case jsontape.String:
		kind = schema.String
	case jsontape.Number:
		if _, ok := v.Int(); ok && isWhole(v.Raw()) {
			kind = schema.Int64
		} else if _, ok := e.losslessFloat(v.Raw()); ok && !isWhole(v.Raw()) {
			return Codec{Type: schema.Type{Kind: schema.Float64}, Encoding: Lossless}
		}
	default:
	}
	return For(schema.Type{Kind: kind})
}
