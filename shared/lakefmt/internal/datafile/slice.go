package datafile

import (
	"bytes"
	"context"
	"iter"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// records is a sequence by key, whose items are valid until the next.
type records = iter.Seq2[*groupfile.Record, error]

// Slice is a file slice that is ready to be read, in memory that does not grow with it.
type Slice struct {
	Reader
	state.Slice
	// appetite is how many bytes its consumer is taken to want at first.
	appetite int64
	// fetched means that the slice is small, and has been read already: the base file unless it is not written yet, and the rest.
	fetched bool
	base    []byte
	parts   []part
}

// Weight is the memory that Load takes for a slice.
func Weight(ctx context.Context, slice state.Slice, appetite int64) int64 {
	weight := slice.Base.Bytes
	for _, log := range slice.Logs {
		weight += logWeight(log.Size())
	}
	if weight <= min(appetite, account.From(ctx).Window()/2) {
		return weight
	}
	return 0
}

// Load reads a slice at once if it is within the consumer's appetite, in bytes, and the account's window.
// That lets small slices be read side by side. A larger one is read as its rows are.
func (r Reader) Load(ctx context.Context, slice state.Slice, appetite int64) (*Slice, error) {
	s := &Slice{Reader: r, Slice: slice, appetite: appetite, fetched: Weight(ctx, slice, appetite) > 0}
	if !s.fetched {
		return s, nil
	}
	return s, stream.Together(ctx, s.fetchBase, func(ctx context.Context) error {
		return stream.Each(s.partsIn(ctx, nil, keyRange{}), func(p part) error {
			s.parts = append(s.parts, p)
			return nil
		})
	})
}

func (s *Slice) fetchBase(ctx context.Context) (err error) {
	if s.Base.Instant == 0 {
		return nil
	}
	file := s.State.BaseFile(s.Group, s.Base.Instant)
	if s.base, err = s.Reader.Bytes(ctx, file); s.unwritten(file, err) != nil {
		return nil
	}
	return err
}

// Rows streams the slice's rows with keys above after, in byte order.
// Unless columns is nil, those not marked in it may come back null.
func (s *Slice) Rows(ctx context.Context, after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	return s.rows(ctx, keyRange{after: after}, columns)
}

func (s *Slice) rows(ctx context.Context, keys keyRange, columns []bool) records {
	base := s.baseRows(ctx, keys, columns)
	if len(s.Logs) == 0 && s.Open.First == 0 {
		return base
	}
	return Overlaid(base, s.newer(ctx, keys), nil)
}

// Overlaid gives the rows of base, as newer records replace and delete them.
// Unless unmatched is nil, it is called with each of their keys that base lacks.
func Overlaid(base, newer iter.Seq2[*groupfile.Record, error], unmatched func(key []byte) error) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		next, stop := iter.Pull2(newer)
		defer stop()
		head, err, more := next()
		// flush emits the newer records up to a key, or all, and reports whether one had that key.
		flush := func(through []byte) (replaced bool) {
			for err == nil && more {
				order := bytes.Compare(head.Key, through)
				if order > 0 && through != nil {
					break
				}
				replaced = order == 0
				if !replaced && unmatched != nil {
					err = unmatched(head.Key)
				}
				if head.Row != nil && err == nil {
					err = emit(head)
				}
				if err == nil {
					head, err, more = next()
				}
			}
			return replaced
		}
		if err != nil {
			return err
		}
		err = stream.Each(base, func(record *groupfile.Record) error {
			if flush(record.Key) || err != nil {
				return err
			}
			return emit(record)
		})
		flush(nil)
		return err
	})
}

// Scan streams all rows of slices, which share no key, in byte order.
func (r Reader) Scan(ctx context.Context, inputs ...state.Slice) iter.Seq2[*groupfile.Record, error] {
	return r.ScanAfter(ctx, nil, inputs...)
}

// ScanAfter is Scan for the keys above after.
func (r Reader) ScanAfter(ctx context.Context, after []byte, inputs ...state.Slice) iter.Seq2[*groupfile.Record, error] {
	return r.scan(ctx, inputs, keyRange{after: after}, nil)
}

// ScanEach streams one slice after another, so that its memory does not grow with their number. columns is as for [Slice.Rows].
func (r Reader) ScanEach(ctx context.Context, inputs []state.Slice, columns []bool) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) (err error) {
		for i := 0; err == nil && i < len(inputs); i++ {
			err = stream.Each(r.scan(ctx, inputs[i:i+1], keyRange{}, columns), emit)
		}
		return err
	})
}

func (r Reader) scan(ctx context.Context, inputs []state.Slice, keys keyRange, columns []bool) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		share, appetite, weight := account.From(ctx), int64(math.MaxInt32), int64(0)
		if len(inputs) > 1 {
			appetite = share.Window() / int64(len(inputs))
		}
		for _, input := range inputs {
			weight += Weight(ctx, input, appetite)
		}
		if err := share.Hold(ctx, weight); err != nil {
			return err
		}
		defer share.Drop(weight)
		rows := make([]records, len(inputs))
		err := stream.Parallel(ctx, len(inputs), blob.Requests/4, func(opening context.Context, i int) error {
			s, err := r.Load(opening, inputs[i], appetite)
			s.appetite = math.MaxInt32
			rows[i] = s.rows(ctx, keys, columns)
			return err
		})
		if err != nil {
			return err
		}
		return stream.Each(stream.Merge(rows, ByKey), emit)
	})
}

// ByKey is the order of a base file.
func ByKey(a, b *groupfile.Record) int { return bytes.Compare(a.Key, b.Key) }

func byKey(a, b groupfile.Record) int { return bytes.Compare(a.Key, b.Key) }
