package basefile

import (
	"bytes"
	"context"
	"iter"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Scan streams a whole file's rows with keys above after, encoded by s, the schema that wrote it.
// Unless columns is nil, those not marked in it come back null. A record is valid until the next.
// A scan from the start to the end checks every byte of the file.
func Scan(data []byte, s *schema.Schema, after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		x, err := decodeIndex(data, s)
		if err != nil {
			return err
		}
		r := newBlockReader(x, columns)
		defer r.release()
		first := x.from(after)
		return r.scan(stretch{first, len(x.groups), data[min(x.offset(first), int64(len(data))):]}, after, emit)
	})
}

// ReadAt reads a range of a file, or as much of it as there is.
type ReadAt func(ctx context.Context, offset, length int64) ([]byte, error)

// stretch is the row groups from first up to end, with their bytes. The last stretch has the footer too.
type stretch struct {
	first, end int
	data       []byte
}

// Scan is the function [Scan] for a file that is not in memory. It reads about size bytes at first, and more
// at once as the consumer goes on. Errors of read pass through.
func (x *Index) Scan(ctx context.Context, read ReadAt, size int64, after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	largest := account.From(ctx).Window() / 4
	stretches := stream.Of(func(emit func(stretch) error) (err error) {
		for s, size := (stretch{end: x.from(after)}), size; err == nil && s.end < len(x.groups); size = 2 * min(size, largest) {
			for s.first, s.end = s.end, s.end+1; s.end < len(x.groups) && x.offset(s.end+1)-x.offset(s.first) <= min(size, largest); {
				s.end++
			}
			err = emit(s)
		}
		return err
	})
	weight := func(s stretch) int64 { return x.offset(s.end) - x.offset(s.first) }
	loaded := stream.Ahead(ctx, stretches, weight, func(ctx context.Context, s stretch) (_ stretch, err error) {
		length := weight(s)
		if s.end == len(x.groups) {
			length += math.MaxInt32
		}
		s.data, err = read(ctx, x.offset(s.first), length)
		return s, err
	})
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		r := newBlockReader(x, columns)
		defer r.release()
		return stream.Each(loaded, func(s stretch) error { return r.scan(s, after, emit) })
	})
}

// from returns the first row group that may hold keys above after.
func (x *Index) from(after []byte) int {
	group, _ := x.locate(after)
	return max(group, 0)
}

// offset is where a row group starts, or for the one past the last, the footer.
func (x *Index) offset(group int) int64 {
	if group == len(x.groups) {
		return x.footerAt
	}
	return x.groups[group].offset
}

func (r *blockReader) scan(s stretch, after []byte, emit func(*groupfile.Record) error) error {
	x := r.index
	size := x.offset(s.end) - x.offset(s.first)
	if size > int64(len(s.data)) || s.end == len(x.groups) && checksum(s.data[size:]) != x.footerSum {
		return errDamaged
	}
	for g := s.first; g < s.end; g++ {
		group := &x.groups[g]
		if err := r.scanGroup(group, s.data[group.offset-x.offset(s.first):][:group.size], after, emit); err != nil {
			return err
		}
	}
	return nil
}

func (r *blockReader) scanGroup(group *rowGroup, data, after []byte, emit func(*groupfile.Record) error) error {
	if err := group.check(data); err != nil {
		return err
	}
	for b := range group.blocks {
		if b+1 < len(group.blocks) && bytes.Compare(group.blocks[b+1].firstKey, after) <= 0 {
			continue
		}
		skips := bytes.Compare(group.blocks[b].firstKey, after) <= 0
		for r.open(group, data, b); r.next(); {
			if skips && bytes.Compare(r.record.Key, after) <= 0 {
				continue
			}
			record, err := r.read()
			if err == nil {
				err = emit(record)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
