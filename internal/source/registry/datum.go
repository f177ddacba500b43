package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/go-faster/jx"
	"github.com/hamba/avro/v2"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var errDatum = errors.New("the Avro datum does not match its schema: it is damaged, or the registry is not the connector's")

// transcoder rewrites one datum as JSON. It trusts no count or length in it:
// each is bounded by the bytes that are left, or by the size of the output.
type transcoder struct {
	rest  []byte
	out   jx.Writer
	limit int
	err   error
}

func (p *plan) appendJSON(dst, datum []byte, limit int) ([]byte, error) {
	t := transcoder{rest: datum, out: jx.Writer{Buf: append(dst, p.prefix...)}, limit: len(dst) + limit}
	t.value(p.root)
	if t.err == nil && len(t.rest) > 0 {
		t.err = errDatum
	}
	return append(t.out.Buf, '}'), t.err
}

func (t *transcoder) fail() {
	t.rest = nil
	if t.err == nil {
		t.err = errDatum
	}
}

func (t *transcoder) long() int64 {
	n, width := binary.Varint(t.rest)
	if width <= 0 {
		t.fail()
		return 0
	}
	t.rest = t.rest[width:]
	return n
}

// take returns n bytes, or eight zeros after a failure.
func (t *transcoder) take(n int64) []byte {
	if n < 0 || n > int64(len(t.rest)) {
		t.fail()
		return make([]byte, 8)
	}
	b := t.rest[:n]
	t.rest = t.rest[n:]
	return b
}

func (t *transcoder) index(count int) (int, bool) {
	i := t.long()
	if i < 0 || i >= int64(count) {
		t.fail()
	}
	return int(i), t.err == nil
}

func (t *transcoder) value(s avro.Schema) {
	if t.err == nil && len(t.out.Buf) > t.limit {
		t.err = fmt.Errorf("%w: the Avro datum is too large once decoded", jsontape.ErrLimit)
	}
	if t.err != nil {
		return
	}
	switch s := s.(type) {
	case *avro.PrimitiveSchema:
		t.primitive(s.Type())
	case *avro.NullSchema:
		t.out.Null()
	case *avro.UnionSchema:
		if i, ok := t.index(len(s.Types())); ok {
			t.value(s.Types()[i])
		}
	case *avro.RecordSchema:
		t.record(s)
	case *avro.RefSchema:
		t.value(s.Schema())
	case *avro.FixedSchema:
		t.out.Base64(t.take(int64(s.Size())))
	case *avro.EnumSchema:
		if i, ok := t.index(len(s.Symbols())); ok {
			t.out.Str(s.Symbols()[i])
		}
	case *avro.ArraySchema:
		t.blocks(s.Items(), false)
	case *avro.MapSchema:
		t.blocks(s.Values(), true)
	}
}

func (t *transcoder) primitive(kind avro.Type) {
	switch kind {
	case avro.Boolean:
		t.out.Bool(t.take(1)[0] != 0)
	case avro.Int, avro.Long:
		t.out.Int64(t.long())
	case avro.Float:
		t.float(schema.Float32, t.take(4))
	case avro.Double:
		t.float(schema.Float64, t.take(8))
	case avro.String:
		t.out.ByteStr(t.take(t.long()))
	default:
		t.out.Base64(t.take(t.long()))
	}
}

// float can print Avro's bytes as a schema.Value, because rows use Avro's encoding too.
func (t *transcoder) float(kind schema.Kind, v schema.Value) {
	typ := schema.Type{Kind: kind}
	var buffer [32]byte
	if text := typ.AppendText(buffer[:0], v); text[len(text)-1] > '9' {
		t.out.ByteStr(text) // NaN or an infinity
	} else {
		t.out.Raw(text)
	}
}

func (t *transcoder) record(s *avro.RecordSchema) {
	t.out.ObjStart()
	for i, field := range s.Fields() {
		if i > 0 {
			t.out.Comma()
		}
		t.out.FieldStart(field.Name())
		t.value(field.Type())
	}
	t.out.ObjEnd()
}

// blocks reads an array or a map.
func (t *transcoder) blocks(item avro.Schema, isMap bool) {
	brackets, first := "[]", true
	if isMap {
		brackets = "{}"
	}
	t.out.RawStr(brackets[:1])
	for count := t.long(); count != 0; count = t.long() {
		if count < 0 {
			count = -max(count, -math.MaxInt64)
			t.long() // The block's size in bytes.
		}
		for ; count > 0 && t.err == nil; count-- {
			if !first {
				t.out.Comma()
			}
			first = false
			if isMap {
				t.out.ByteStr(t.take(t.long()))
				t.out.RawStr(":")
			}
			t.value(item)
		}
	}
	t.out.RawStr(brackets[1:])
}
