package keys

import (
	"bytes"
	"crypto/sha256"
	"net/url"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Former returns the index key that keeps a record key's positions, once the table's key is no longer those columns.
func Former(columns []string, key []byte) []byte {
	digest := sha256.Sum256(append([]byte(strings.Join(columns, "\xff")+"\xff"), key...))
	return append([]byte{Reserved, 'k'}, digest[:16]...)
}

// Texts undoes Append: it returns the text of each column of a record key.
func (s Speller) Texts(key []byte) (texts [][]byte) {
	for _, prefix := range s.prefixes {
		var text []byte
		key = bytes.TrimPrefix(key, []byte(prefix))
		for ; len(key) > 0 && (prefix == "" || key[0] != ','); key = key[1:] {
			if prefix != "" && key[0] == '\\' && len(key) > 1 {
				key = key[1:]
			}
			text = append(text, key[0])
		}
		if string(text) == emptyKey {
			text = nil
		} else if bytes.HasSuffix(text, []byte(emptyKey)) && string(bytes.TrimLeft(text, "_")) == emptyKey[2:] {
			text = text[1:]
		}
		texts = append(texts, text)
	}
	return texts
}

// FromText returns the value that has a text, and false if none of the type does.
func FromText(t schema.Type, text []byte) (schema.Value, bool) {
	v := schema.Value(schema.Row(nil).AppendBytes(text)[1:])
	parse := schema.NewConversion(schema.Type{Kind: schema.String}, t, "")
	if parse == nil {
		return nil, false
	}
	v, err := parse.Value(v)
	return v, err == nil
}

// IsPartition reports whether some row could have a path under a partitioning.
func IsPartition(fields []lakefmt.PartitionField, s *schema.Schema, path string) bool {
	levels := strings.Split(path, "/")
	if path == "" || len(levels) != len(fields) {
		return path == "" && len(fields) == 0
	}
	for i, level := range levels {
		column := &s.Columns[s.Index(fields[i].Name)]
		escaped, named := strings.CutPrefix(level, column.Field+"=")
		text, err := url.PathUnescape(escaped)
		if _, fits := FromText(column.Type, []byte(text)); !named || err != nil || !fits && !groupfile.IsNullLevel(level) {
			return false
		}
	}
	return true
}
