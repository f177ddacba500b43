// Package keys spells record keys and partition paths. Both are part of the stored format.
package keys

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// MaxKey is the longest record key, in bytes.
const MaxKey = 8 << 10

// Reserved starts the index keys that are no row's. UTF-8 never has this byte.
const Reserved = 0xff

// emptyKey is Hudi's spelling of an empty key value.
const emptyKey = "__empty__"

// Speller builds record keys. Distinct values always give distinct keys, which Hudi's own spelling does not.
type Speller struct{ prefixes []string }

// NewSpeller takes the names of the key columns.
func NewSpeller(columns []string) Speller {
	prefixes := make([]string, len(columns))
	if len(columns) > 1 {
		for i, column := range columns {
			prefixes[i] = "," + groupfile.FieldName(column, &schema.Schema{}) + ":"
		}
		prefixes[0] = prefixes[0][1:]
	}
	return Speller{prefixes}
}

// Append adds the text of key column i.
func (s Speller) Append(dst []byte, i int, text []byte) []byte {
	dst = append(dst, s.prefixes[i]...)
	switch {
	case len(text) == 0:
		return append(dst, emptyKey...)
	case bytes.HasSuffix(text, []byte(emptyKey)) && string(bytes.TrimLeft(text, "_")) == emptyKey[2:]:
		return append(append(dst, '_'), text...)
	case len(s.prefixes) == 1:
		return append(dst, text...)
	}
	for _, c := range text {
		if c == ',' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// Parse returns the record key for the text of each key column.
func Parse(config *lakefmt.Config, texts []string) ([]byte, error) {
	if config.Keyless {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "key: the table has no key, so leave it out and filter with SQL")
	}
	if len(texts) != len(config.Key) {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "key has %d values: give one for each of %v", len(texts), config.Key)
	}
	var key []byte
	speller := NewSpeller(config.Key)
	for i, text := range texts {
		key = speller.Append(key, i, []byte(strings.ToValidUTF8(text, "\uFFFD")))
	}
	return key, nil
}

// Fields returns Hudi's names for columns.
func Fields(s *schema.Schema, columns []string) []string {
	fields := make([]string, len(columns))
	for i, name := range columns {
		fields[i] = name
		if at := s.Index(name); at >= 0 {
			fields[i] = s.Columns[at].Field
		}
	}
	return fields
}

// Partitions returns a test for the partition paths that selectors name, as in Batch.Partitions.
func Partitions(config *lakefmt.Config, s *schema.Schema, selectors []string) (func(path string) bool, error) {
	columns := config.PartitionColumns()
	if len(columns) == 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "partition: the table has no partitions, so leave it out")
	}
	selected, fields := map[string]bool{}, Fields(s, columns)
	for _, selector := range selectors {
		path, ok := selectedPath(selector, columns, fields)
		if !ok {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "partition %q: write %s=VALUE",
				selector, strings.Join(columns, "=VALUE/"))
		}
		selected[path] = true
	}
	return func(path string) bool {
		for ; !selected[path]; path = path[:strings.LastIndexByte(path, '/')] {
			if !strings.Contains(path, "/") {
				return false
			}
		}
		return true
	}, nil
}

// selectedPath lets a value hold slashes: it ends only where the next column's name begins.
func selectedPath(selector string, columns, fields []string) (string, bool) {
	rest, ok := strings.CutPrefix(selector, columns[0]+"=")
	var path []byte
	for level, more := 0, ok; more; level++ {
		value := rest
		more = level+1 < len(columns)
		if more {
			value, rest, more = strings.Cut(rest, "/"+columns[level+1]+"=")
		}
		path = groupfile.AppendPartitionLevel(path, fields[level], []byte(value))
		if more {
			path = append(path, '/')
		}
	}
	return string(path), ok
}

// Selector returns the selector of one partition path. The null partition has an empty value.
func Selector(config *lakefmt.Config, path string) string {
	levels := strings.Split(path, "/")
	for i, column := range config.PartitionColumns() {
		_, escaped, _ := strings.Cut(levels[i], "=")
		value, err := url.PathUnescape(escaped)
		if err != nil || groupfile.IsNullLevel(levels[i]) {
			value = ""
		}
		levels[i] = column + "=" + value
	}
	return strings.Join(levels, "/")
}
