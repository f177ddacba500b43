package groupfile

import (
	"encoding/binary"
	"strings"
)

// Avro schemas are JSON text, put together by the functions below.
// Every name passed to them is an Avro name, so none needs escaping.
const (
	avroString  = `"string"`
	avroInt     = `"int"`
	avroLong    = `"long"`
	avroBoolean = `"boolean"`
	avroBytes   = `"bytes"`
	avroDouble  = `"double"`
)

func record(namespace, name string, fields ...string) string {
	return `{"type":"record","name":"` + name + `","namespace":"` + namespace + `","fields":[` + strings.Join(fields, ",") + `]}`
}

// required gives a field of type t for each name.
func required(t string, names ...string) string {
	fields := make([]string, len(names))
	for i, name := range names {
		fields[i] = `{"name":"` + name + `","type":` + t + `}`
	}
	return strings.Join(fields, ",")
}

func optional(t string, names ...string) string {
	return required(nullable(t)+`,"default":null`, names...)
}

func nullable(t string) string { return `["null",` + t + `]` }
func arrayOf(t string) string  { return `{"type":"array","items":` + t + `}` }

// datum builds Avro's binary form. Unlike an encoder that reflects on Go values,
// it allocates nothing.
type datum []byte

func (d datum) long(n int64) datum   { return binary.AppendVarint(d, n) }
func (d datum) text(s string) datum  { return append(d.long(int64(len(s))), s...) }
func (d datum) bytes(b []byte) datum { return append(d.long(int64(len(b))), b...) }

// some starts the value of an optional field, and nulls fills n such fields.
func (d datum) some() datum       { return append(d, 2) }
func (d datum) nulls(n int) datum { return append(d, make([]byte, n)...) }

// reader takes values off bytes that may be damaged. After the first fault it gives zeros.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) check(ok bool) {
	if !ok {
		r.rest, r.bad = nil, true
	}
}

// done reports whether all was read, with no fault.
func (r *reader) done() bool { return !r.bad && len(r.rest) == 0 }

func (r *reader) take(n int64) []byte {
	r.check(0 <= n && n <= int64(len(r.rest)))
	if r.bad {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) expect(want []byte) { r.check(string(r.take(int64(len(want)))) == string(want)) }

func (r *reader) long() int64 {
	n, size := binary.Varint(r.rest)
	r.check(size > 0)
	if r.bad {
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) bytes() []byte { return r.take(r.long()) }

// some reads the tag of an optional field.
func (r *reader) some() bool {
	branch := r.long()
	r.check(branch == 0 || branch == 1)
	return branch == 1
}

// optionalBytes gives nil for a null.
func (r *reader) optionalBytes() []byte {
	if r.some() {
		return r.bytes()
	}
	return nil
}

// items reads an array of one block. Each item must take at least a byte.
func (r *reader) items(item func()) {
	count := r.long()
	for i := int64(0); i < count && !r.bad; i++ {
		item()
	}
	r.check(count == 0 || count > 0 && r.long() == 0)
}

// bigEndian reads one of the fixed-size integers of a log file.
func (r *reader) bigEndian(size int64) (n int64) {
	for _, c := range r.take(size) {
		n = n<<8 | int64(c)
	}
	return n
}
