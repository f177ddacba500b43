package keys

import (
	"fmt"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Locator spells the record keys and partition paths of stored rows. What it returns is valid until the next call.
type Locator struct {
	schema      *schema.Schema
	speller     Speller
	key, levels []int

	recordKey, path, text []byte
}

// NewLocator takes a schema that has all columns which the key and the partitioning name.
func NewLocator(s *schema.Schema, key []string, partition []lakefmt.PartitionField) *Locator {
	l := &Locator{schema: s, speller: NewSpeller(key)}
	for _, name := range key {
		l.key = append(l.key, s.Index(name))
	}
	for _, field := range partition {
		l.levels = append(l.levels, s.Index(field.Name))
	}
	return l
}

// Key returns the record key of a row's values.
func (l *Locator) Key(values []schema.Value) ([]byte, error) {
	l.recordKey = l.recordKey[:0]
	for i, at := range l.key {
		column := &l.schema.Columns[at]
		if values[at] == nil {
			return nil, fmt.Errorf("key column %.80q is null", column.Name)
		}
		l.text = column.Type.AppendText(l.text[:0], values[at])
		l.recordKey = l.speller.Append(l.recordKey, i, l.text)
	}
	if len(l.recordKey) > MaxKey || l.recordKey[0] == Reserved {
		return nil, fmt.Errorf("the key has %d bytes, and must be UTF-8 of at most %d", len(l.recordKey), MaxKey)
	}
	return l.recordKey, nil
}

// Path returns the partition path of a row's values.
func (l *Locator) Path(values []schema.Value) (_ []byte, err error) {
	l.path = l.path[:0]
	for i := 0; err == nil && i < len(l.levels); i++ {
		l.path, err = AppendLevel(l.path, &l.schema.Columns[l.levels[i]], values[l.levels[i]])
	}
	return l.path, err
}

// AppendLevel adds the folder of a column's value to a partition path.
func AppendLevel(path []byte, column *schema.Column, v schema.Value) ([]byte, error) {
	if len(path) > 0 {
		path = append(path, '/')
	}
	var room [64]byte
	text, start := room[:0], len(path)
	if v != nil {
		text = column.Type.AppendText(text, v)
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("column %q names a partition folder, and its value is not UTF-8: correct the value", column.Name)
	}
	path = groupfile.AppendPartitionLevel(path, column.Field, text)
	if len(path)-start > MaxFolder {
		return nil, fmt.Errorf("column %q would name a partition folder of over %d bytes: partition by shorter values", column.Name, MaxFolder)
	}
	return path, nil
}
