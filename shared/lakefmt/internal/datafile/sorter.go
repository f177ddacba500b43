package datafile

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Placed is a record with the group that it is to go in.
type Placed struct {
	Group uint64
	groupfile.Record
}

// RecordSorter orders rows by group and then by key, on disk if need be. It must be closed.
type RecordSorter struct {
	sorter     *stream.Sorter
	key, stamp []byte
}

// NewRecordSorter returns a sorter that draws on the context's share.
func NewRecordSorter(ctx context.Context) *RecordSorter {
	return &RecordSorter{sorter: stream.NewSorter(ctx)}
}

// Add copies a record.
func (s *RecordSorter) Add(group uint64, record *groupfile.Record) error {
	s.key = append(binary.BigEndian.AppendUint64(s.key[:0], group), record.Key...)
	s.stamp = binary.AppendVarint(binary.AppendVarint(s.stamp[:0], int64(record.Instant)), record.Seq)
	return s.sorter.Add(s.key, s.stamp, record.Row)
}

// Sorted returns all that was added.
func (s *RecordSorter) Sorted() iter.Seq2[*Placed, error] {
	return stream.Of(func(emit func(*Placed) error) error {
		var p Placed
		return stream.Each(s.sorter.Sorted(), func(pair stream.Pair) error {
			f := frame.NewFields(pair.Value)
			p.Group, p.Key = binary.BigEndian.Uint64(pair.Key), pair.Key[8:]
			p.Instant, p.Seq, p.Row = lakefmt.Instant(f.Int()), f.Int(), f.Rest()
			return emit(&p)
		})
	})
}

// Close frees the memory and the file.
func (s *RecordSorter) Close() { s.sorter.Close() }
