package pgcheck

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// column is one that both sides have.
type column struct {
	name string
	// number is the database's. sourceAt and lakeAt are its positions in each side's rows.
	number           int16
	sourceAt, lakeAt int
	source, lake     schema.Type
	rule
}

// rule says when a value of the database and one of the lake are the same. The zero rule is for a column that cannot be compared.
type rule struct {
	// convert gives what the feeder would have stored.
	convert schema.Cast
	// plain, if set, gives the one spelling of a lake's value that has several. It returns nil for one that the feeder stores as null.
	plain func(v schema.Value) []byte
	// lossy means that the lake's value does not tell the database's.
	lossy bool
}

// The first byte of a value in the text that is hashed.
const nullTag, valueTag, unfitTag = 0, 1, 2

// inLake converts a value of the database. One that the lake's type cannot hold comes back as it is.
func (c *column) inLake(scratch *schema.Row, v schema.Value) (_ schema.Value, fits bool) {
	if v == nil {
		return nil, true
	}
	row, err := c.convert((*scratch)[:0], v)
	if err != nil {
		return v, false
	}
	*scratch = row
	converted, _, _ := c.lake.Cut(row)
	return converted, true
}

func (c *column) appendPlain(dst []byte, v schema.Value) []byte {
	if v != nil && c.plain != nil {
		v = c.plain(v)
	}
	if v == nil {
		return append(dst, nullTag)
	}
	return paging.Append(binary.AppendUvarint(append(dst, valueTag), uint64(len(v))), v)
}

func (c *column) agrees(source, lake schema.Value) bool {
	converted, fits := c.inLake(new(schema.Row), source)
	return fits && bytes.Equal(c.appendPlain(nil, converted), c.appendPlain(nil, lake))
}

// sides is a column as a sync would store it, and as the lake has it.
type sides struct {
	from, to schema.Column
	origin   *postgres.Column
	// encoding is that of the column's declaration. synced means that a sync feeds the table.
	encoding string
	synced   bool
}

func isNumeric(c *postgres.Column) bool { return c.TypeOID == pgtype.NumericOID }

func means(c schema.Column, name string) bool { return strings.HasSuffix(c.Semantic, "."+name) }

func ruleFor(s sides) rule {
	from, to := s.from.Type, s.to.Type
	switch {
	case s.synced && from.Equal(to):
		return rule{convert: schema.NewCast(from, to), plain: plainFloats(to)}
	case to.Kind == schema.Unknown:
		return rule{convert: func(dst schema.Row, _ schema.Value) (schema.Row, error) { return dst, errUnfit }, lossy: true}
	case from.Kind == schema.List && to.Kind == schema.List:
		return listRule(s)
	case from.Kind == schema.List || to.Kind == schema.List:
		return rule{}
	case from.IsNumber() || isNumeric(s.origin) || means(s.from, "VariableScaleDecimal") || from.Kind == schema.String && to.Kind == schema.Decimal:
		return numberRule(s)
	case from.Kind == schema.Date || from.Kind == schema.Time || from.Kind == schema.Timestamp:
		return timeRule(s)
	case from.Kind == schema.String || from.Kind == schema.Object:
		return textRule(s)
	}
	return rule{convert: schema.NewCast(from, to)}
}

func listRule(s sides) rule {
	from, to := s.from.Type.Elem, s.to.Type.Elem
	s.from.Type, s.to.Type = *from, *to
	item := column{source: *from, lake: *to, rule: ruleFor(s)}
	if item.convert == nil {
		return rule{}
	}
	convert := func(dst schema.Row, v schema.Value) (schema.Row, error) {
		var items, scratch schema.Row
		count := 0
		for value := range v.Items(from) {
			converted, fits := item.inLake(&scratch, value)
			if !fits {
				return dst, errUnfit
			}
			items, count = items.AppendValue(to.Kind, converted), count+1
		}
		return dst.AppendList(count, items), nil
	}
	// Debezium sends a null for an array of enums that holds one.
	losesNulls := !s.synced && means(s.from, "Enum")
	return rule{convert: convert, lossy: true, plain: func(v schema.Value) []byte {
		text := []byte{}
		for value := range v.Items(to) {
			if value == nil && losesNulls {
				return nil
			}
			text = item.appendPlain(text, value)
		}
		return text
	}}
}

func timeRule(s sides) rule {
	from, to := s.from.Type, s.to.Type
	isMillis := s.encoding == "millis" || strings.HasPrefix(s.to.Semantic, "org.apache.kafka.connect.data.")
	switch {
	case to.Kind == schema.String:
		return rule{plain: plainTime(from.Kind), lossy: true, convert: func(dst schema.Row, v schema.Value) (schema.Row, error) {
			return dst.AppendBytes(from.AppendText(nil, v)), nil
		}}
	case from.Kind == to.Kind && from.Kind != schema.Date && isMillis && !s.synced && (s.origin.Modifier < 0 || s.origin.Modifier > 3):
		return rule{lossy: true, convert: func(dst schema.Row, v schema.Value) (schema.Row, error) {
			n := v.Int()
			if n != schema.TimestampInfinity && n != schema.TimestampNegativeInfinity {
				n -= (n%1000 + 1000) % 1000
			}
			return dst.AppendInt(n), nil
		}}
	}
	return rule{convert: schema.NewCast(from, to)}
}

func textRule(s sides) rule {
	to := s.to.Type
	same := func(dst schema.Row, v schema.Value) (schema.Row, error) { return dst.AppendBytes(v.Bytes()), nil }
	isHstore := strings.HasSuffix(strings.TrimSuffix(s.origin.Spelled, "[]"), "hstore")
	isText := s.origin.TypeOID == pgtype.TextOID || s.origin.TypeOID == pgtype.VarcharOID
	switch {
	case means(s.from, "Interval") && to.IsInteger():
		return rule{convert: intervalMicros, lossy: true}
	case means(s.from, "Bits") && !means(s.to, "Bits"), means(s.from, "Interval") && strings.Contains(s.to.Semantic, "Structured"):
		return rule{}
	case means(s.from, "Bits") && strings.HasPrefix(s.origin.Spelled, "bit varying"):
		return rule{convert: same, lossy: true, plain: func(v schema.Value) []byte { return append([]byte{}, bytes.TrimLeft(v.Bytes(), "0")...) }}
	case means(s.from, "ZonedTime") && to.Kind == schema.String:
		return rule{convert: same, plain: plainTime(schema.Time), lossy: true}
	case to.Kind == schema.Object && (means(s.from, "Json") || means(s.from, "Point") || isText), to.Kind == schema.String && isHstore:
		return rule{convert: same, plain: plainJSON, lossy: true}
	case to.Kind == schema.String, to.Kind == schema.Bytes && !isText && s.from.Semantic == "":
		return rule{convert: same} // Debezium sends the text of a type that it does not know as bytes.
	case isText && (to.Kind == schema.Date || to.Kind == schema.Time || to.Kind == schema.Timestamp):
		return rule{lossy: true, convert: func(dst schema.Row, v schema.Value) (schema.Row, error) {
			if n, ok := schema.ParseISO(to.Kind, v.Bytes()); ok {
				return dst.AppendInt(n), nil
			}
			return dst, errUnfit
		}}
	}
	return rule{}
}
