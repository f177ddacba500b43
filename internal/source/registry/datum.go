package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/go-faster/jx"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var errDatum = errors.New("the Avro datum does not match its schema: it is damaged, or the registry is not the connector's")

// transcoder reads one datum. Every count and length in it is bounded by the bytes
// that are left, or by the size of the output.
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

func (t *transcoder) value(n *node) {
	if t.err == nil && len(t.out.Buf) > t.limit {
		t.err = fmt.Errorf("%w: the Avro datum is too large once decoded", jsontape.ErrLimit)
	}
	if t.err != nil {
		return
	}
	switch n.kind {
	case "null":
		t.out.Null()
	case "boolean":
		t.out.Bool(t.take(1)[0] != 0)
	case "int", "long":
		t.out.Int64(t.long())
	case "float":
		t.float(schema.Float32, t.take(4))
	case "double":
		t.float(schema.Float64, t.take(8))
	case "string":
		t.out.ByteStr(t.take(t.long()))
	case "bytes":
		t.out.Base64(t.take(t.long()))
	case "fixed":
		t.out.Base64(t.take(int64(n.size)))
	case "enum":
		if i, ok := t.index(len(n.names)); ok {
			t.out.Str(n.names[i])
		}
	case "union":
		if i, ok := t.index(len(n.children)); ok {
			t.value(n.children[i])
		}
	case "record":
		t.record(n)
	default:
		t.blocks(n)
	}
}

// float relies on a row's values being Avro too.
func (t *transcoder) float(kind schema.Kind, v schema.Value) {
	typ := schema.Type{Kind: kind}
	var buffer [32]byte
	if text := typ.AppendText(buffer[:0], v); text[len(text)-1] > '9' {
		t.out.ByteStr(text) // NaN or an infinity
	} else {
		t.out.Raw(text)
	}
}

func (t *transcoder) record(n *node) {
	t.out.ObjStart()
	for i, child := range n.children {
		if i > 0 {
			t.out.Comma()
		}
		t.out.FieldStart(n.names[i])
		t.value(child)
	}
	t.out.ObjEnd()
}

// blocks reads an array or a map.
func (t *transcoder) blocks(n *node) {
	brackets, first := "[]", true
	if n.kind == "map" {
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
			if n.kind == "map" {
				t.out.ByteStr(t.take(t.long()))
				t.out.RawStr(":")
			}
			t.value(n.children[0])
		}
	}
	t.out.RawStr(brackets[1:])
}
