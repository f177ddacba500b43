package read

import (
	"bytes"
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Difference holds the rows that have changed between two moments, and not since. It spills to the disk, and must be closed.
type Difference struct {
	byKey   *stream.Sorter
	through lakefmt.Instant
	scratch []byte
}

// Difference compares two moments. It reads the feed between them, or both sets of rows if that has been cleaned.
func (r Reader) Difference(ctx context.Context, from, through lakefmt.Instant) (_ *Difference, err error) {
	d, after := &Difference{byKey: stream.NewSorter(ctx), through: through}, from
	if from < r.State.Bounds.Changes {
		after, err = through, d.addRows(ctx, r, from)
	}
	if err == nil {
		err = stream.Each(r.Changes(ctx, lakefmt.ChangeQuery{After: after, Through: lakefmt.Latest}), d.add)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// addRows acts as if every earlier row had been deleted, and every later one inserted.
func (d *Difference) addRows(ctx context.Context, r Reader, from lakefmt.Instant) error {
	err := stream.Each(r.Rows(ctx, lakefmt.RowQuery{AsOf: from}), func(record *lakefmt.Record) error {
		return d.add(&lakefmt.Change{Key: record.Next.Key, Before: record.Row})
	})
	if err != nil {
		return err
	}
	return stream.Each(r.Rows(ctx, lakefmt.RowQuery{AsOf: d.through}), func(record *lakefmt.Record) error {
		return d.add(&lakefmt.Change{Key: record.Next.Key, After: record.Row})
	})
}

func (d *Difference) add(c *lakefmt.Change) error {
	kept := lakefmt.Change{Instant: c.Instant, Key: c.Key}
	if c.Instant <= d.through {
		kept.Before, kept.After = c.Before, c.After
	}
	d.scratch = appendChange(d.scratch[:0], &kept)
	return d.byKey.Add(c.Key, d.scratch)
}

// All gives each row's key with its images at both moments, in the order of the keys. It may be called again.
func (d *Difference) All() iter.Seq2[*lakefmt.Change, error] {
	return stream.Of(func(emit func(*lakefmt.Change) error) error {
		return stream.Each(fold(d.byKey.Sorted()), func(c *lakefmt.Change) error {
			if c.Instant > d.through || bytes.Equal(c.Before, c.After) {
				return nil
			}
			return emit(c)
		})
	})
}

// Close frees the memory and the file.
func (d *Difference) Close() { d.byKey.Close() }
