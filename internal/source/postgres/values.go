package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var errUnfit = errors.New("the value does not fit the column")

func readText(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	return row.AppendBytes(text), nil
}

func readBool(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	return row.AppendBool(string(text) == "t" || string(text) == "1"), nil
}

func readInt(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	return row.AppendInt(n), err
}

func readFloat(row schema.Row, t *schema.Type, text []byte) (schema.Row, error) {
	if t.Kind == schema.Float32 {
		f, err := strconv.ParseFloat(string(text), 32)
		return row.AppendFloat32(float32(f)), err
	}
	f, err := strconv.ParseFloat(string(text), 64)
	return row.AppendFloat64(f), err
}

// readDecimal relies on the server writing every digit of the column's scale.
func readDecimal(row schema.Row, t *schema.Type, text []byte) (schema.Row, error) {
	const wordDigits = 18
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(fraction) != t.Scale {
		return row, errUnfit
	}
	var buffer [schema.MaxPrecision + 2]byte
	digits := append(append(buffer[:0], whole...), fraction...)
	if len(digits) <= wordDigits {
		n, err := strconv.ParseInt(string(digits), 10, 64)
		if err != nil {
			return row, err
		}
		return row.AppendSmallDecimal(*t, n)
	}
	n, ok := new(big.Int).SetString(string(digits), 10)
	if !ok {
		return row, errUnfit
	}
	return row.AppendBigDecimal(*t, n)
}

// readMoney reads the stored cents, whichever signs and separators lc_monetary puts around them.
func readMoney(row schema.Row, t *schema.Type, text []byte) (schema.Row, error) {
	digits := []byte("+")
	for _, c := range text {
		if c-'0' <= 9 {
			digits = append(digits, c)
		} else if c == '-' || c == '(' {
			digits[0] = '-'
		}
	}
	n, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return row, err
	}
	return row.AppendSmallDecimal(*t, n)
}

func readBytes(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	digits := bytes.TrimPrefix(text, []byte(`\x`))
	return hex.AppendDecode(paging.Grow(row.AppendInt(int64(len(digits)/2)), len(digits)/2), digits)
}

// readTime reads a date, a time or a timestamp. ISO 8601 has a year zero, so 1 BC is that.
func readTime(row schema.Row, t *schema.Type, text []byte) (schema.Row, error) {
	if early, ok := bytes.CutSuffix(text, []byte(" BC")); ok {
		digits, rest, _ := bytes.Cut(early, []byte("-"))
		year, _ := strconv.Atoi(string(digits))
		text = fmt.Appendf(nil, "-%04d-%s", year-1, rest)
	}
	n, ok := schema.ParseISO(t.Kind, text)
	if !ok {
		return row, errUnfit
	}
	return row.AppendInt(n), nil
}

// readZonedTime gives a time of day in UTC.
func readZonedTime(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	const day = 86_400_000_000
	micros, ok := schema.ParseISO(schema.Timestamp, append([]byte("1970-01-02 "), text...))
	if !ok {
		return row, errUnfit
	}
	clock := schema.Type{Kind: schema.Time}
	return row.AppendBytes(append(clock.AppendText(nil, binary.AppendVarint(nil, micros%day)), 'Z')), nil
}

// readInterval gives ISO 8601 with every field, as Debezium's interval.handling.mode=string does.
func readInterval(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	const second, minute, hour = 1_000_000, 60_000_000, 3_600_000_000
	if bytes.HasSuffix(text, []byte("infinity")) {
		return row.AppendBytes(text), nil
	}
	var i pgtype.Interval
	if err := i.Scan(string(text)); err != nil {
		return row, err
	}
	seconds := strconv.FormatFloat(float64(i.Microseconds%minute)/second, 'f', -1, 64)
	return row.AppendString(fmt.Sprintf("P%dY%dM%dDT%dH%dM%sS", i.Months/12, i.Months%12, i.Days, i.Microseconds/hour, i.Microseconds%hour/minute, seconds)), nil
}

func readHstore(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	var pairs pgtype.Hstore
	if err := pairs.Scan(string(text)); err != nil {
		return row, err
	}
	return appendJSON(row, pairs)
}

// readPoint gives Debezium's fields, of which wkb is the point in little-endian well-known binary.
func readPoint(row schema.Row, _ *schema.Type, text []byte) (schema.Row, error) {
	var p pgtype.Point
	if err := p.Scan(string(text)); err != nil {
		return row, err
	}
	wkb := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64([]byte{1, 1, 0, 0, 0}, math.Float64bits(p.P.X)), math.Float64bits(p.P.Y))
	return appendJSON(row, struct {
		X    float64 `json:"x"`
		Y    float64 `json:"y"`
		WKB  []byte  `json:"wkb"`
		SRID *int    `json:"srid"`
	}{X: p.P.X, Y: p.P.Y, WKB: wkb})
}

func appendJSON(row schema.Row, value any) (schema.Row, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return row.AppendBytes(bytes.TrimSpace(text.Bytes())), err
}

// readArray reads one dimension, in braces or, as a vector has it, in brackets. A lower bound other than 1 is dropped.
func readArray(read reader) reader {
	return func(row schema.Row, t *schema.Type, text []byte) (schema.Row, error) {
		if _, items, bounded := bytes.Cut(text, []byte("]={")); bounded && text[0] == '[' {
			text = text[len(text)-len(items)-1:]
		}
		if len(text) < 2 || text[1] == '{' {
			return row, errUnfit
		}
		var items schema.Row
		count := 0
		for rest := text[1 : len(text)-1]; len(rest) > 0; count++ {
			var item []byte
			var err error
			if item, rest = cutItem(rest); item == nil {
				items = items.AppendNull(t.Elem.Kind)
			} else if items, err = read(items, t.Elem, item); err != nil {
				return row, err
			}
		}
		return row.AppendList(count, items), nil
	}
}

// cutItem takes the first item off an array's text. A null is nil.
func cutItem(text []byte) (item, rest []byte) {
	if text[0] != '"' {
		if item, rest, _ = bytes.Cut(text, []byte(",")); string(item) == "NULL" {
			return nil, rest
		}
		return item, rest
	}
	item, at := []byte{}, 1
	for ; at < len(text)-1 && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
		item = append(item, text[at])
	}
	return item, text[min(at+2, len(text)):]
}

// Literal spells a key's value from the lake so that the server reads it back.
func Literal(t *schema.Type, v schema.Value) string {
	text := t.AppendText(nil, v)
	switch {
	case t.Kind == schema.Bytes:
		return `\x` + hex.EncodeToString(v.Bytes())
	case t.Kind == schema.Bool:
		return strconv.Itoa(int(v[0]))
	case t.Kind != schema.Date && t.Kind != schema.Timestamp, bytes.HasSuffix(text, []byte("infinity")):
		return string(text)
	}
	end := 1 + slices.Index(text[1:], '-')
	if year, _ := strconv.Atoi(string(text[:end])); year <= 0 {
		return fmt.Sprintf("%04d%s BC", 1-year, text[end:])
	}
	return string(bytes.TrimPrefix(text, []byte("+")))
}
