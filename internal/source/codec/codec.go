// Package codec turns one JSON value into one column of a row.
//
// A [Codec] pairs a column's type with the way input writes it. It converts
// exactly or fails: nothing is rounded, cut or guessed.
package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Encoding is how input writes the values of a type.
type Encoding uint8

// The encodings. Those of a List apply to its items.
const (
	// Default is Debezium's default: base64 for bytes and decimals, days for dates, microseconds for times.
	Default Encoding = iota
	// Text is digits for a decimal, ISO 8601 for a time, and JSON inside a string for json.
	Text
	Seconds
	Millis
	Nanos
	Hex
	Base64URL
	// Lossless is for a column that was inferred to be a double. The source may hold more digits
	// than a double does, so a number that would be rounded is refused.
	Lossless
	// The rest give strings: a decimal of any size, a bit string, a time of day in UTC, and a duration in ISO 8601.
	WideDecimal
	Bits
	ZonedTime
	Duration
)

// Codec reads the values of one column.
type Codec struct {
	Type     schema.Type
	Encoding Encoding
	// Scale is the scale at which input writes a decimal's bytes. It may differ from the column's.
	Scale int
	// Length is the least number of digits in a bit string.
	Length int
}

// For returns the codec of a type in its default encoding.
func For(t schema.Type) Codec {
	c := Codec{Type: t}
	c.Scale = c.Item().Scale
	return c
}

// Item is the type of a List's items, or else the type itself.
func (c *Codec) Item() schema.Type {
	if c.Type.Kind == schema.List {
		return *c.Type.Elem
	}
	return c.Type
}

type namedEncoding struct {
	name     string
	encoding Encoding
}

var (
	timeEncodings = []namedEncoding{{"micros", Default}, {"millis", Millis}, {"seconds", Seconds}, {"nanos", Nanos}, {"string", Text}}
	encodings     = map[schema.Kind][]namedEncoding{
		schema.Decimal:   {{"base64", Default}, {"string", Text}, {"number", Text}},
		schema.Bytes:     {{"base64", Default}, {"base64-url-safe", Base64URL}, {"hex", Hex}},
		schema.Date:      {{"days", Default}, {"string", Text}},
		schema.Time:      timeEncodings,
		schema.Timestamp: timeEncodings,
		schema.Object:    {{"value", Default}, {"string", Text}},
	}
)

// Declared returns the codec that a line of the columns setting describes.
func Declared(d lakefmt.Declaration) (Codec, error) {
	t, err := schema.ParseType(d.Type)
	if err != nil {
		return Codec{}, err
	}
	c := For(t)
	if d.Encoding == "" {
		return c, nil
	}
	choices := encodings[c.Item().Kind]
	if len(choices) == 0 {
		return Codec{}, fmt.Errorf("type %s takes no encoding", t)
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = choice.name
	}
	i := slices.Index(names, strings.ToLower(d.Encoding))
	if i < 0 {
		return Codec{}, fmt.Errorf("unknown encoding %q for %s: use %s", d.Encoding, t, strings.Join(names, ", "))
	}
	c.Encoding = choices[i].encoding
	return c, nil
}
