package datafile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// keyRange is the keys above after, up to through. A nil through is the end.
type keyRange struct{ after, through []byte }

func (k keyRange) has(key []byte) bool {
	return bytes.Compare(key, k.after) > 0 && !k.endsBefore(key)
}

func (k keyRange) endsBefore(key []byte) bool {
	return k.through != nil && bytes.Compare(key, k.through) > 0
}

// Newer streams the last record of each key in some logs of a group, deletes included, in byte order.
func (r Reader) Newer(ctx context.Context, g *state.Group, logs []state.Log) iter.Seq2[*groupfile.Record, error] {
	return r.newerIn(ctx, g, logs, keyRange{})
}

// After is Newer for all that follows a slice's base file, the overlay included.
func (r Reader) After(ctx context.Context, slice state.Slice) iter.Seq2[*groupfile.Record, error] {
	s := &Slice{Reader: r, Slice: slice, appetite: math.MaxInt32}
	return s.newer(ctx, keyRange{})
}

func (r Reader) newerIn(ctx context.Context, g *state.Group, logs []state.Log, keys keyRange) records {
	s := &Slice{Reader: r, Slice: state.Slice{Group: g, Logs: logs}, appetite: math.MaxInt32}
	return s.newer(ctx, keys)
}

// newer streams, by key, each key's last record after the slice's base file, deletes included.
// It goes in rounds of growing size, each for a range of keys, so that a consumer that wants little pays for little.
func (s *Slice) newer(ctx context.Context, keys keyRange) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		if s.fetched {
			return s.sorted(ctx, s.Group.ID, stream.Values(s.parts), keys, emit)
		}
		directories := make([]*groupfile.Directory, len(s.Logs))
		err := stream.Parallel(ctx, len(s.Logs), blob.Requests, func(ctx context.Context, i int) (err error) {
			directories[i], err = s.directory(ctx, s.Group, s.Logs[i])
			return err
		})
		// The cache may drop them, but they stay in memory until the last round.
		var held int64
		for _, d := range directories {
			held += d.Footprint()
		}
		account.From(ctx).Count(held)
		defer account.From(ctx).Drop(held)
		for size := s.appetite; err == nil; size *= roundGrowth {
			round := keys
			round.through, size = s.endOfRound(directories, keys, size)
			err = s.sorted(ctx, s.Group.ID, s.partsIn(ctx, directories, round), round, emit)
			if bytes.Equal(round.through, keys.through) {
				break
			}
			keys.after = round.through
		}
		return err
	})
}

const roundGrowth = 4

// endOfRound returns the last key of a round that reads about size bytes of chunks, and the size that it chose.
// Every round reads the small logs whole, so it raises the size if those would be most of the work.
func (s *Slice) endOfRound(directories []*groupfile.Directory, keys keyRange, size int64) ([]byte, int64) {
	var (
		later  groupfile.Chunks
		anyway int64
	)
	for i, d := range directories {
		if d == nil {
			anyway += s.Logs[i].Size()
			continue
		}
		for _, all := range []groupfile.Chunks{d.Rows, d.Deletes} {
			if chunks := all.Between(keys.after, keys.through); len(chunks) > 0 {
				later = append(later, chunks[1:]...)
			}
		}
	}
	slices.SortFunc(later, func(a, b groupfile.Chunk) int { return bytes.Compare(a.First, b.First) })
	size = max(size, anyway/roundGrowth, 1)
	left := size
	for _, c := range later {
		left -= c.Length
		if left < 0 {
			return c.First, size
		}
	}
	return keys.through, size
}

// partsIn streams all that may have records in a range, newest first.
func (s *Slice) partsIn(ctx context.Context, directories []*groupfile.Directory, keys keyRange) iter.Seq2[part, error] {
	var all []reading
	size := account.From(ctx).Window() / 8
	for i, log := range slices.Backward(s.Logs) {
		if directories == nil || directories[i] == nil {
			all = append(all, reading{group: s.Group, log: log})
			continue
		}
		for _, chunks := range []groupfile.Chunks{directories[i].Rows, directories[i].Deletes} {
			all = append(all, readings(s.Group, log, chunks.Between(keys.after, keys.through), size)...)
		}
	}
	return stream.Of(func(emit func(part) error) error {
		if s.Open.First != 0 {
			if err := emit(part{commits: s.State.CommitsIn(s.Open.First, s.Open.Instant)}); err != nil {
				return err
			}
		}
		return stream.Each(stream.Ahead(ctx, stream.Values(all), reading.weight, s.read), emit)
	})
}

// sorted emits by key the first record that parts have for each key of a range, in the reader's schema.
func (r Reader) sorted(ctx context.Context, group uint64, parts iter.Seq2[part, error], keys keyRange, emit func(*groupfile.Record) error) error {
	sorter := stream.NewSorter(ctx)
	defer sorter.Close()
	var stamp []byte
	add := func(records []groupfile.Record, instant lakefmt.Instant) (err error) {
		for i := 0; err == nil && i < len(records); i++ {
			if record := &records[i]; keys.has(record.Key) {
				stamp = binary.AppendVarint(binary.AppendVarint(stamp[:0], int64(cmp.Or(instant, record.Instant))), record.Seq)
				err = sorter.Add(record.Key, stamp, record.Row)
			}
		}
		return err
	}
	err := stream.Each(parts, func(p part) error {
		if p.commits == nil {
			return add(p.records, 0)
		}
		err := stream.Each(r.overlay(ctx, p.commits), func(records commitRecords) error { return add(records[group], p.instant) })
		if _, missing := blob.Missing(err); missing && p.instant != 0 {
			// The publisher deletes staged rows once it has finished.
			return stream.Each(r.published(ctx, group, p.instant), func(record *groupfile.Record) error { return add([]groupfile.Record{*record}, 0) })
		}
		return err
	})
	if err != nil {
		return err
	}
	var record groupfile.Record
	converters := r.State.Converters(r.Schema)
	return stream.Each(sorter.Sorted(), func(pair stream.Pair) (err error) {
		if bytes.Equal(pair.Key, record.Key) {
			return nil
		}
		f := frame.NewFields(pair.Value)
		record = groupfile.Record{Key: append(record.Key[:0], pair.Key...), Instant: lakefmt.Instant(f.Int()), Seq: f.Int()}
		if record.Row, err = converters(r.State.SchemaIndex(record.Instant)).Convert(f.Rest()); err != nil {
			return lakefmt.Errorf(lakefmt.ErrCorrupt, "the row of key %.80q at %s does not fit its schema (%w): run cdclake verify", record.Key, record.Instant, err)
		}
		return emit(&record)
	})
}

// published streams the records of a group's file that must exist, in the schema that wrote it.
func (r Reader) published(ctx context.Context, group uint64, instant lakefmt.Instant) records {
	g := r.State.Group(group)
	if file := r.fileOf(g, instant); !file.Log {
		r.Schema = r.State.SchemaIndex(instant)
		return r.stored(ctx, file, math.MaxInt32, nil, nil)
	}
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		all, _, err := r.readLog(ctx, g, r.State.LogFile(g, instant))
		for i := 0; err == nil && i < len(all); i++ {
			err = emit(&all[i])
		}
		return err
	})
}
