package datafile

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// logWindow is how many bytes of logs are read ahead.
const logWindow = 8 << 20

// Slice is a file slice in memory: the base file still encoded, and the last record of each key in its logs.
// However many logs there are, it is no larger than the group.
type Slice struct {
	reader  Reader
	file    state.File
	base    []byte
	overlay []groupfile.Record
}

// Load reads a slice.
func (r Reader) Load(ctx context.Context, slice state.Slice) (*Slice, error) {
	s := &Slice{reader: r, file: r.State.BaseFile(slice.Group, slice.Base.Instant)}
	return s, stream.Together(ctx,
		func(ctx context.Context) (err error) {
			s.base, err = r.Bytes(ctx, s.file)
			return err
		},
		func(ctx context.Context) (err error) {
			s.overlay, err = r.mergeLogs(ctx, slice)
			return err
		})
}

func (r Reader) mergeLogs(ctx context.Context, slice state.Slice) (overlay []groupfile.Record, _ error) {
	newestFirst := slices.Clone(slice.Logs)
	slices.Reverse(newestFirst)
	logs := stream.Ahead(ctx, stream.Values(newestFirst), logWindow, func(log state.Log) int64 { return log.Bytes },
		func(ctx context.Context, log state.Log) ([]groupfile.Record, error) {
			records, _, err := r.readLog(ctx, slice.Group, log)
			for i := range records {
				records[i].Instant = log.Instant
			}
			return records, err
		})
	seen, converters := map[string]bool{}, r.State.Converters(r.Schema)
	err := stream.Each(logs, func(records []groupfile.Record) (err error) {
		for _, record := range records {
			if seen[string(record.Key)] {
				continue
			}
			seen[string(record.Key)] = true
			if record.Row, err = converters(r.State.SchemaIndex(record.Instant)).Convert(record.Row); err != nil {
				return blob.Damaged(r.State.LogFile(slice.Group, record.Instant).Place(), err)
			}
			overlay = append(overlay, detach(record))
		}
		return nil
	})
	slices.SortFunc(overlay, func(a, b groupfile.Record) int { return bytes.Compare(a.Key, b.Key) })
	return overlay, err
}

// detach copies a record, so that it does not keep its whole file in memory.
func detach(record groupfile.Record) groupfile.Record {
	both := slices.Concat(record.Key, record.Row)
	if record.Key = both[:len(record.Key)]; record.Row != nil {
		record.Row = both[len(record.Key):]
	}
	return record
}

// Rows streams the slice's rows with keys above after, in byte order.
// Unless columns is nil, those not marked in it may come back null.
func (s *Slice) Rows(after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		overlay := s.overlay
		for len(overlay) > 0 && bytes.Compare(overlay[0].Key, after) <= 0 {
			overlay = overlay[1:]
		}
		// flush emits the log records up to a key, or all, and reports whether one had that key.
		flush := func(through []byte) (replaced bool, err error) {
			for ; err == nil && len(overlay) > 0; overlay = overlay[1:] {
				order := bytes.Compare(overlay[0].Key, through)
				if order > 0 && through != nil {
					break
				}
				if replaced = order == 0; overlay[0].Row != nil {
					err = emit(&overlay[0])
				}
			}
			return replaced, err
		}
		err := stream.Each(s.baseRows(after, columns), func(record *groupfile.Record) error {
			if replaced, err := flush(record.Key); replaced || err != nil {
				return err
			}
			return emit(record)
		})
		if err == nil {
			_, err = flush(nil)
		}
		return err
	})
}

func (s *Slice) baseRows(after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	st := s.reader.State
	written := st.SchemaAt(s.file.Instant)
	converter := st.Converter(st.SchemaIndex(s.file.Instant), s.reader.Schema)
	if columns != nil {
		columns = columns[:len(written.Columns)]
	}
	return func(yield func(*groupfile.Record, error) bool) {
		var converted groupfile.Record
		place := s.file.Place()
		for record, err := range basefile.Scan(s.base, written, after, columns) {
			if err == nil && converter != nil {
				converted, record = *record, &converted
				record.Row, err = converter.Convert(record.Row)
			}
			if !yield(record, blob.Damaged(place, err)) || err != nil {
				return
			}
		}
	}
}

// Scan loads slices, which share no key, and streams all their rows in byte order.
func (r Reader) Scan(ctx context.Context, inputs ...state.Slice) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		rows := make([]iter.Seq2[*groupfile.Record, error], len(inputs))
		err := stream.Parallel(ctx, len(inputs), blob.Requests/4, func(ctx context.Context, i int) error {
			loaded, err := r.Load(ctx, inputs[i])
			rows[i] = loaded.Rows(nil, nil)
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
