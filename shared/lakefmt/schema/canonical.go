package schema

import (
	"bytes"
	"encoding/json"
)

// AppendCanonical writes a text of a value that is not null, which is the same in all types that can hold the value:
// 7 is "7" as an int, a bigint, a decimal, a double and a string. Masks work on it, so it is part of the format.
func (t *Type) AppendCanonical(dst []byte, v Value) []byte {
	start := len(dst)
	switch t.Kind {
	case Decimal:
		dst = t.AppendText(dst, v)
		if bytes.IndexByte(dst[start:], '.') >= 0 {
			dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
		}
		return dst
	case Timestamp:
		return appendTimestamp(dst, v.Int(), false)
	case Object:
		var text string
		if bytes.HasPrefix(v.Bytes(), []byte(`"`)) && json.Unmarshal(v.Bytes(), &text) == nil {
			return append(dst, text...)
		}
	case List:
		items := []*string{}
		for item := range v.Items(t.Elem) {
			var text *string
			if item != nil {
				text = new(string(t.Elem.AppendCanonical(nil, item)))
			}
			items = append(items, text)
		}
		text, _ := json.Marshal(items) // Strings always encode.
		return append(dst, text...)
	default:
	}
	return t.AppendText(dst, v)
}
