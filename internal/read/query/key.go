package query

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ParseKey reads a key column's value, or a JSON object of all of them, and returns
// the text forms that the table knows the key by. So 1.5 finds the decimal 1.50.
func ParseKey(text string, columns []string, s *schema.Schema) ([]string, error) {
	values, ok := keyMembers(text, columns)
	switch {
	case len(columns) == 0:
		return nil, invalid("key: the table has no key, so leave it out and filter with SQL")
	case !utf8.ValidString(text):
		return nil, invalid("key is not UTF-8 text: write bytes as base64")
	case !ok && len(columns) > 1:
		return nil, invalid(`key is %.100q: the table's key has several columns, so write a JSON object with just these: {"%s":…}`,
			text, strings.Join(columns, `":…,"`))
	case !ok:
		values = []string{text}
	}
	for i, name := range columns {
		column := s.Index(name)
		if column < 0 {
			continue // no row has been written yet
		}
		t := s.Columns[column].Type
		value, ok := canonical(&t, values[i])
		if !ok {
			return nil, invalid("key has %.100q for column %s: write a value of type %s, as answers show it", values[i], name, t)
		}
		values[i] = value
	}
	return values, nil
}

func keyMembers(text string, columns []string) ([]string, bool) {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &members) != nil || len(members) != len(columns) {
		return nil, false
	}
	values := make([]string, len(columns))
	for i, name := range columns {
		raw, ok := members[name]
		if !ok || string(raw) == "null" {
			return nil, false
		}
		if json.Unmarshal(raw, &values[i]) != nil {
			values[i] = string(raw)
		}
	}
	return values, true
}

// canonical returns the text form of a value that may be spelled in several ways.
func canonical(t *schema.Type, text string) (string, bool) {
	var (
		row schema.Row
		err error
	)
	switch t.Kind {
	case schema.Bool:
		b, err := strconv.ParseBool(text)
		return strconv.FormatBool(b), err == nil
	case schema.Int32, schema.Int64:
		n, err := strconv.ParseInt(text, 10, 64)
		return strconv.FormatInt(n, 10), err == nil
	case schema.Bytes:
		text = strings.ReplaceAll(text, " ", "+")
		_, err := base64.StdEncoding.DecodeString(text)
		return text, err == nil
	case schema.Float32, schema.Float64:
		var f float64
		f, err = strconv.ParseFloat(text, 64)
		row = row.AppendFloat64(f)
		if t.Kind == schema.Float32 {
			row = row[:0].AppendFloat32(float32(f))
		}
	case schema.Decimal:
		row, err = decimalRow(t, text)
	case schema.Date, schema.Time, schema.Timestamp:
		if beyondLayouts.MatchString(text) {
			return text, true
		}
		row, err = temporalRow(t, text)
	default:
		return text, true
	}
	if err != nil {
		return "", false
	}
	values, err := (&schema.Schema{Columns: []schema.Column{{Type: *t}}}).Split(row, nil)
	if err != nil {
		return "", false
	}
	return string(t.AppendText(nil, values[0])), true
}

var (
	decimalSyntax = regexp.MustCompile(`^[+-]?[0-9]{0,80}(\.[0-9]{0,80})?$`)
	// beyondLayouts matches the dates and times that answers hold and package time cannot parse.
	beyondLayouts = regexp.MustCompile(`^(-?infinity$|[+-][0-9]+[-:]|(2[4-9]|[3-9][0-9]|[0-9]{3,}):)`)
)

func decimalRow(t *schema.Type, text string) (schema.Row, error) {
	n := new(big.Rat)
	if !decimalSyntax.MatchString(text) {
		return nil, strconv.ErrSyntax
	}
	if _, ok := n.SetString(text + "e" + strconv.Itoa(t.Scale)); !ok || !n.IsInt() {
		return nil, strconv.ErrSyntax
	}
	return schema.Row{}.AppendBigDecimal(*t, n.Num())
}

func temporalRow(t *schema.Type, text string) (schema.Row, error) {
	const secondsPerDay = 24 * 60 * 60
	switch t.Kind {
	case schema.Date:
		at, err := time.Parse(time.DateOnly, text)
		return schema.Row{}.AppendInt(at.Unix() / secondsPerDay), err
	case schema.Time:
		at, err := time.Parse(time.DateTime, "1970-01-01 "+text)
		return schema.Row{}.AppendInt(at.UnixMicro()), err
	default:
		text = strings.Replace(lostPlus.ReplaceAllString(text, "+$1"), " ", "T", 1)
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			at, err = time.Parse(time.RFC3339, text+"Z")
		}
		return schema.Row{}.AppendInt(at.UnixMicro()), err
	}
}
