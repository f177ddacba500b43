package pgsync

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// sweepKeys is how many keys are looked up at once.
const sweepKeys = 20_000

// sweep deletes the rows that the snapshot lacks. A copy cannot tell of those, so each of the lake's keys is looked up.
func (c *copier) sweep(ctx, reading context.Context, _ *account.Share) error {
	if c.Copy.Sweep == nil {
		return nil
	}
	view, err := c.handle.View(ctx)
	if err != nil {
		return err
	}
	at := *c.Copy.Sweep
	if _, oldest := view.Earliest(); at.AsOf == lakefmt.Beginning || at.AsOf < oldest {
		at = sweeping{AsOf: view.Instant()}
	}
	keys := newKeyBatch(view.Schema(), c.key, c.source, c.Choices)
	flush := func(next *sweeping) error {
		gone, err := keys.lacking(reading, c)
		if err != nil {
			return err
		}
		return c.write(ctx, lakefmt.Batch{Events: gone}, func(copied *copying) { copied.Sweep = next })
	}
	for record, err := range view.Rows(reading, lakefmt.RowQuery{AsOf: at.AsOf.Bound(), Resume: at.Place, Columns: c.key}) {
		if err == nil {
			err = keys.add(record.Row)
		}
		if err == nil && len(keys.rows) == sweepKeys {
			next := &sweeping{at.AsOf, record.Next}
			next.Place.Key = bytes.Clone(next.Place.Key)
			if err = flush(next); err == nil && c.wave.hurry.Load() {
				err = errHurried
			}
		}
		if err != nil {
			return err
		}
	}
	return flush(nil)
}

// keyBatch is some of the lake's keys.
type keyBatch struct {
	stored *schema.Schema
	// shape has the key's columns in the source's order, and columns their positions in stored.
	shape   *lakefmt.Shape
	columns []int
	rows    []schema.Row
	values  []schema.Value
}

func newKeyBatch(stored *schema.Schema, key []string, source *postgres.Table, choices postgres.Choices) *keyBatch {
	b := &keyBatch{stored: stored, shape: &lakefmt.Shape{}}
	for _, name := range source.KeyNames() {
		at := stored.Index(choices.NameIn(key, name))
		b.columns, b.shape.Columns = append(b.columns, at), append(b.shape.Columns, stored.Columns[at])
	}
	return b
}

func (b *keyBatch) add(row schema.Row) (err error) {
	if b.values, err = b.stored.Split(row, b.values); err != nil {
		return err
	}
	var key schema.Row
	for i, at := range b.columns {
		key = key.AppendValue(b.shape.Columns[i].Type.Kind, b.values[at])
	}
	b.rows = append(b.rows, key)
	return nil
}

func (b *keyBatch) spell(shape *lakefmt.Shape, row schema.Row) (key postgres.Key) {
	b.values, _ = shape.Split(row, b.values) // The row was built by this shape.
	for i, value := range b.values {
		key = append(key, postgres.Literal(&shape.Columns[i].Type, value))
	}
	return key
}

// spelledAlike reports whether a key reads the same in both types. The lake keeps its own if the source's has become narrower.
func spelledAlike(stored, source *schema.Type) bool {
	isNumber := func(t *schema.Type) bool {
		return t.Kind == schema.Int32 || t.Kind == schema.Int64 || t.Kind == schema.Decimal
	}
	if isNumber(source) {
		return stored.Kind == schema.String || isNumber(stored) && stored.Scale == source.Scale
	}
	return stored.Kind == source.Kind && stored.Zoned == source.Zoned
}

// lacking returns a delete for each key that the source has not, and empties the batch. The server may take
// two spellings for one key, as citext does, so what counts is the spelling that it returns.
func (b *keyBatch) lacking(ctx context.Context, c *copier) (gone []lakefmt.Event, _ error) {
	narrow, keys, found := c.source.KeyOnly(), make([]postgres.Key, len(b.rows)), map[string]bool{}
	for i, row := range b.rows {
		keys[i] = b.spell(b.shape, row)
	}
	decoder, err := c.sync.db.NewDecoder(ctx, narrow.Columns, postgres.Choices{AsText: c.Choices.AsText})
	if err != nil {
		return nil, err
	}
	for i, column := range b.shape.Columns {
		if !spelledAlike(&column.Type, &decoder.Shape.Columns[i].Type) {
			return nil, lakefmt.Errorf(lakefmt.ErrConflict, "its key's column %q is now %s, which the lake's table spells differently", column.Name, narrow.Columns[i].Spelled)
		}
	}
	possible := slices.DeleteFunc(slices.Clone(keys), func(key postgres.Key) bool {
		for i, text := range key {
			if !narrow.Columns[i].Admits(text) {
				return true
			}
		}
		return false
	})
	err = c.wave.Read(ctx, narrow, postgres.Selection{Keys: possible}, func(tuple [][]byte) error {
		row, unfit := decoder.Append(nil, tuple)
		if unfit == "" {
			found[strings.Join(b.spell(decoder.Shape, row), "\x00")] = true
		}
		return nil
	})
	for i, key := range keys {
		if !found[strings.Join(key, "\x00")] {
			gone = append(gone, lakefmt.Event{Kind: lakefmt.Delete, Shape: b.shape, Row: b.rows[i], Raw: letter, Place: lakefmt.Place{Record: i + 1}})
		}
	}
	b.rows = nil
	return gone, err
}
