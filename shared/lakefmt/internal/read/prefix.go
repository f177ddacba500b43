package read

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A round of a query by prefix takes up to keysAtOnce keys or about bytesAtOnce of rows, and keysPerRange from each prefix at least.
const keysAtOnce, bytesAtOnce, keysPerRange = 32 << 10, 8 << 20, 16

// prefixScan is one query by prefix. The index keeps the keys of one length in order, so a prefix is a range of it.
type prefixScan struct {
	Reader
	lakefmt.PrefixQuery
	emit func(*lakefmt.Record) error
	// open has the ranges that may have more rows, and wanted how many each may yet give.
	open   []index.Range
	wanted []int
}

// ByPrefix streams the rows that a query selects.
func (r Reader) ByPrefix(ctx context.Context, q lakefmt.PrefixQuery) iter.Seq2[*lakefmt.Record, error] {
	return stream.Of(func(emit func(*lakefmt.Record) error) error {
		ctx, leave, err := r.admit(ctx)
		if err != nil {
			return err
		}
		defer leave()
		s := &prefixScan{Reader: r, PrefixQuery: q, emit: emit}
		for _, prefix := range q.Prefixes {
			if len(prefix) > q.Length {
				return lakefmt.Errorf(lakefmt.ErrInvalid, "the prefix %.80q is longer than the keys: set Length to theirs", prefix)
			}
			keys := index.Range{Low: padded(prefix, 0, q.Length), High: padded(prefix, 0xfe, q.Length)}
			if q.After >= string(keys.Low) {
				keys.Low = following([]byte(q.After))
			}
			if len(prefix) == q.Length {
				keys.High = following(keys.High)
			}
			s.open, s.wanted = append(s.open, keys), append(s.wanted, cmp.Or(q.Limit, math.MaxInt))
		}
		room := int(min(max(bytesAtOnce*r.State.Rows()/max(r.State.Bytes(), 1), keysPerRange), keysAtOnce))
		for err == nil && len(s.open) > 0 && (r.State.Rows() > 0 || q.Deleted) {
			err = s.round(ctx, room)
		}
		return err
	})
}

func padded(prefix string, with byte, length int) []byte {
	return append([]byte(prefix), bytes.Repeat([]byte{with}, length-len(prefix))...)
}

// following returns the next key of the same length. A key is UTF-8, so its last byte has a successor.
func following(key []byte) []byte {
	next := bytes.Clone(key)
	next[len(next)-1]++
	return next
}

// round gives the next rows of the first open ranges.
func (s *prefixScan) round(ctx context.Context, room int) error {
	n := min(len(s.open), room/keysPerRange)
	limit := room / n
	if s.Limit > 0 {
		limit = min(limit, s.Limit+keysPerRange)
	}
	found, err := index.Keys(ctx, s.Table.Blobs, s.State.Runs, s.open[:n], limit)
	if err != nil {
		return err
	}
	items, err := index.Find(ctx, s.Table.Blobs, s.State.Runs, slices.Concat(found...))
	if err != nil {
		return err
	}
	var wants []datafile.Want
	for i, keys := range found {
		if len(keys) == 0 {
			continue
		}
		first, _ := slices.BinarySearchFunc(items, &index.Item{Key: keys[0]}, index.ByKey)
		for _, item := range items[first : first+len(keys)] {
			switch g := s.State.Holder(item.Group, item.Key); {
			case s.wanted[i] == 0 || g == nil && (!s.Deleted || !s.KeysOnly):
				continue
			case s.KeysOnly:
				wants = append(wants, datafile.Want{Key: item.Key, Into: new(schema.Row)})
			default:
				wants = append(wants, datafile.WantAt(g, lakefmt.Latest, item.Changed, item.Key, new(schema.Row)))
			}
			s.wanted[i]--
		}
		if len(keys) == limit && s.wanted[i] > 0 {
			s.open = append(s.open, index.Range{Low: following(keys[limit-1]), High: s.open[i].High})
			s.wanted = append(s.wanted, s.wanted[i])
		}
	}
	s.open, s.wanted = s.open[n:], s.wanted[n:]
	if !s.KeysOnly {
		err = s.files().Fetch(ctx, slices.Clone(wants)) // It reorders them.
	}
	for i := 0; err == nil && i < len(wants); i++ {
		err = s.emit(&lakefmt.Record{Row: *wants[i].Into, Next: lakefmt.RowPlace{Key: wants[i].Key}})
	}
	return err
}
