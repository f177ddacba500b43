// Package viewread reads a table as Iceberg's and Delta's readers do, by those formats' specifications.
// It knows nothing of the journal, and shares no code with the publishers.
package viewread

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
)

// Rows is a table by record key. The formats have no keys, so a row that is there twice is an error.
type Rows = map[string]hudiread.Row

// ErrNoTable means that a reader finds nothing of its format, and ErrMissing that it misses a file.
var (
	ErrNoTable = errors.New("there is no table")
	ErrMissing = errors.New("a file is missing")
)

// Folder follows the objects in a table's folder.
type Folder struct {
	// Rekeyed means that a version may replace every row, as a new key does.
	Rekeyed bool

	// Location is the folder's absolute name.
	Location string
	bodies   map[string][]byte
	decoded  map[string]any
}

// New returns an empty folder.
func New(location string) *Folder {
	return &Folder{Location: location, bodies: map[string][]byte{}, decoded: map[string]any{}}
}

// Put adds an object, or replaces it.
func (f *Folder) Put(key string, body []byte) {
	f.Remove(key)
	f.bodies[key] = body
}

// Remove forgets an object, and reports whether a reader has ever opened it.
func (f *Folder) Remove(key string) (opened bool) {
	_, opened = f.decoded[key]
	delete(f.bodies, key)
	delete(f.decoded, key)
	return opened
}

// IsHint reports whether a key is that of the object which names a format's newest version or checkpoint.
func IsHint(key string) bool {
	return strings.HasSuffix(key, "/version-hint.text") || strings.HasSuffix(key, "/_last_checkpoint")
}

// open decodes an object once. A size that is not negative is the one that its listing states.
func open[T any](f *Folder, key string, size int64, decode func([]byte) (T, error)) (value T, err error) {
	body, ok := f.bodies[key]
	switch {
	case !ok:
		return value, fmt.Errorf("%s: %w", key, ErrMissing)
	case size >= 0 && size != int64(len(body)):
		return value, fmt.Errorf("%s is listed with %d bytes, and has %d", key, size, len(body))
	}
	if value, ok = f.decoded[key].(T); ok {
		return value, nil
	}
	if value, err = decode(body); err != nil {
		return value, fmt.Errorf("%s: %w", key, err)
	}
	f.decoded[key] = value
	return value, nil
}

func raw(body []byte) ([]byte, error) { return body, nil }

// column is one of a table's, with its type as Iceberg spells that. Delta's have no id.
type column struct {
	id         int
	name, kind string
}

// dataFile is a file as a format lists it.
type dataFile struct {
	key        string
	size, rows int64
	deleted    []int64
}

// scan adds the rows of a file that are not deleted. It wants each of its columns to be as the table declares it.
func (f *Folder) scan(into Rows, columns []column, file dataFile) error {
	content, err := open(f, file.key, file.size, hudiread.DecodeParquet)
	if err != nil {
		return err
	}
	if file.rows != int64(len(content.Keys)) || len(file.deleted) > 0 && slices.Max(file.deleted) >= file.rows {
		return fmt.Errorf("%s is listed with %d rows less %v, and has %d", file.key, file.rows, file.deleted, len(content.Keys))
	}
	for _, name := range slices.Sorted(maps.Keys(content.Columns)) {
		stored := content.Columns[name]
		declares := func(c column) bool {
			return c.name == name && c.kind == stored.Type && (c.id == 0 || c.id == stored.ID)
		}
		if !slices.ContainsFunc(columns, declares) {
			return fmt.Errorf("%s has the column %s as %+v, and the table has %v", file.key, name, stored, columns)
		}
	}
	for position, key := range content.Keys {
		if slices.Contains(file.deleted, int64(position)) {
			continue
		}
		if other, twice := into[key]; twice {
			return fmt.Errorf("key %s is there twice: %q and %q", key, other, content.Rows[position])
		}
		into[key] = content.Rows[position]
	}
	return nil
}
