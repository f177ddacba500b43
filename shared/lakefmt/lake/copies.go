package lake

import (
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// The reader's rows may lie in caches that all requests share, so a caller gets copies, in a buffer that each item reuses.

type buffer []byte

// add copies data, and keeps nil apart from empty.
func (b *buffer) add(data []byte) []byte {
	if len(data) == 0 {
		return data[:0:0]
	}
	start := len(*b)
	*b = append(*b, data...)
	return (*b)[start:len(*b):len(*b)]
}

func copiedRecords(records iter.Seq2[*lakefmt.Record, error]) iter.Seq2[*lakefmt.Record, error] {
	return copied(records, func(r *lakefmt.Record, b *buffer) { r.Row, r.Next.Key = b.add(r.Row), b.add(r.Next.Key) })
}

func copiedChanges(changes iter.Seq2[*lakefmt.Change, error]) iter.Seq2[*lakefmt.Change, error] {
	return copied(changes, func(c *lakefmt.Change, b *buffer) {
		*b = slices.Grow(*b, len(c.Before)+len(c.After)+len(c.Source)+len(c.Key))
		c.Before, c.After, c.Source, c.Key = b.add(c.Before), b.add(c.After), b.add(c.Source), b.add(c.Key)
	})
}

func copied[T any](items iter.Seq2[*T, error], copyBytes func(*T, *buffer)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		var (
			own   T
			bytes buffer
		)
		for item, err := range items {
			if err == nil {
				own, bytes = *item, bytes[:0]
				copyBytes(&own, &bytes)
				item = &own
			}
			if !yield(item, err) {
				return
			}
		}
	}
}
