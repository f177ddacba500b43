package read

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// net sorts changes by key, folds each key's, and sorts the results back into feed order.
func net(ctx context.Context, changes iter.Seq2[*lakefmt.Change, error], resume lakefmt.FeedPlace, emit func(*lakefmt.Change) error) error {
	byKey, byPlace := stream.NewSorter(ctx), stream.NewSorter(ctx)
	defer byKey.Close()
	defer byPlace.Close()
	var scratch []byte
	err := stream.Each(changes, func(c *lakefmt.Change) error {
		scratch = appendChange(scratch[:0], c)
		return byKey.Add(c.Key, scratch)
	})
	if err != nil {
		return err
	}
	start := placeKey(resume.Instant, resume.Seq)
	err = stream.Each(fold(byKey.Sorted()), func(c *lakefmt.Change) error {
		place := placeKey(c.Instant, c.Seq)
		if bytes.Equal(c.Before, c.After) || bytes.Compare(place[:], start[:]) < 0 {
			return nil
		}
		scratch = appendChange(scratch[:0], c)
		return byPlace.Add(place[:], scratch)
	})
	if err != nil {
		return err
	}
	var out lakefmt.Change
	return stream.Each(byPlace.Sorted(), func(pair stream.Pair) error {
		out = readChange(pair.Value)
		return emit(&out)
	})
}

// fold gives each key's last change, with the before image of its first.
func fold(sorted iter.Seq2[stream.Pair, error]) iter.Seq2[*lakefmt.Change, error] {
	return stream.Of(func(emit func(*lakefmt.Change) error) error {
		var key, first, last []byte
		var out lakefmt.Change
		finish := func() error {
			if len(key) == 0 {
				return nil
			}
			out = readChange(last)
			out.Before = readChange(first).Before
			return emit(&out)
		}
		err := stream.Each(sorted, func(pair stream.Pair) (err error) {
			if !bytes.Equal(pair.Key, key) {
				err = finish()
				key, first = append(key[:0], pair.Key...), paging.Append(first[:0], pair.Value)
			}
			last = paging.Append(last[:0], pair.Value)
			return err
		})
		if err != nil {
			return err
		}
		return finish()
	})
}

func placeKey(instant lakefmt.Instant, seq int64) (key [16]byte) {
	binary.BigEndian.PutUint64(key[:], uint64(instant))
	binary.BigEndian.PutUint64(key[8:], uint64(seq))
	return key
}

func appendChange(dst []byte, c *lakefmt.Change) []byte {
	dst = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, int64(c.Instant)), c.Seq), uint64(c.Version))
	dst = frame.AppendBytes(dst, c.Key)
	return frame.AppendBytes(frame.AppendBytes(frame.AppendBytes(dst, c.Source), c.Before), c.After)
}

func readChange(b []byte) (c lakefmt.Change) {
	f := frame.NewFields(b)
	c.Instant, c.Seq, c.Version = lakefmt.Instant(f.Int()), f.Int(), lakefmt.Version(f.Uint())
	c.Key, c.Source, c.Before, c.After = f.Bytes(), f.Bytes(), f.Bytes(), f.Bytes()
	c.Op = changeset.OpOf(c.Before != nil, c.After != nil)
	return c
}
