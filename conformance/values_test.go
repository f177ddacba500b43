//go:build conformance

package conformance

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A row is decoded JSON in the form of cdc-query's answers, with numbers as json.Number.
type row map[string]any

// String gives equal rows equal text. A null is the same as a missing column.
func (r row) String() string {
	if r == nil {
		return "none"
	}
	r = maps.Clone(r)
	maps.DeleteFunc(r, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(r)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func decode[T any](text string) (value T, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// A dialect is the way a reader writes the values that JSON has no type for.
type dialect int

const (
	// stored is how testbed.Reader gives rows.
	stored dialect = iota
	// avroText is how Spark renders the images of a cdc file.
	avroText
)

// row turns a reader's row into ours.
func (d dialect) row(columns *schema.Schema, theirs map[string]any) (row, error) {
	if theirs == nil {
		return nil, nil
	}
	ours := row{}
	for field, value := range theirs {
		i := slices.IndexFunc(columns.Columns, func(c schema.Column) bool { return c.Field == field })
		if i < 0 {
			return nil, fmt.Errorf("the table has no field %s", field)
		}
		var err error
		if ours[columns.Columns[i].Name], err = d.value(&columns.Columns[i].Type, value); err != nil {
			return nil, fmt.Errorf("field %s holds %v: %w", field, value, err)
		}
	}
	return ours, nil
}

func (d dialect) value(t *schema.Type, value any) (any, error) {
	text := fmt.Sprint(value)
	items, isList := value.([]any)
	switch {
	case value == nil:
		return nil, nil
	case t.Kind == schema.List && isList:
		converted := make([]any, len(items))
		for i, item := range items {
			var err error
			if converted[i], err = d.value(t.Elem, item); err != nil {
				return nil, err
			}
		}
		return converted, nil
	case t.Kind == schema.Object:
		return decode[any](text)
	case t.Kind == schema.Date, t.Kind == schema.Time, t.Kind == schema.Timestamp:
		n, err := strconv.ParseInt(text, 10, 64)
		return rendered(t, schema.Row{}.AppendInt(n), err)
	case t.Kind == schema.Float32:
		f, err := strconv.ParseFloat(text, 32)
		return rendered(t, schema.Row{}.AppendFloat32(float32(f)), err)
	case t.Kind == schema.Float64:
		f, err := strconv.ParseFloat(text, 64)
		return rendered(t, schema.Row{}.AppendFloat64(f), err)
	case d == avroText && t.Kind == schema.Decimal && isList:
		return signedBytes(items, t.Scale)
	case t.Kind == schema.Decimal:
		// PySpark pads a tiny decimal with zeros.
		if whole, fraction, _ := strings.Cut(text, "."); len(fraction) > t.Scale && strings.Trim(fraction[t.Scale:], "0") == "" {
			return whole + "." + fraction[:t.Scale], nil
		}
	case d == avroText && t.Kind == schema.Bytes:
		var latin1 []byte
		for _, character := range text {
			latin1 = append(latin1, byte(character))
		}
		return base64.StdEncoding.EncodeToString(latin1), nil
	}
	return value, nil
}

// rendered returns the only value of an encoded row as cdc-query would give it.
func rendered(t *schema.Type, encoded schema.Row, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	values, err := (&schema.Schema{Columns: []schema.Column{{Type: *t}}}).Split(encoded, nil)
	if err != nil {
		return nil, err
	}
	return decode[any](string(render.AppendValue(nil, t, values[0])))
}

func signedBytes(items []any, scale int) (string, error) {
	unscaled := make([]byte, len(items))
	for i, item := range items {
		b, err := strconv.ParseInt(fmt.Sprint(item), 10, 8)
		if err != nil {
			return "", err
		}
		unscaled[i] = byte(b)
	}
	return string(schema.AppendDecimalText(nil, unscaled, scale)), nil
}
