package datafile

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Slice is a file slice in memory: the base file still encoded, and the last record of each key
// after it. However many logs there are, it is no larger than the group.
type Slice struct {
	reader Reader
	file   state.File
	// base is nil if the group has no base file yet.
	base  []byte
	newer []groupfile.Record
}

// Load reads a slice.
func (r Reader) Load(ctx context.Context, slice state.Slice) (*Slice, error) {
	var base content
	file, m := r.State.BaseFile(slice.Group, slice.Base.Instant), merger{Reader: r, seen: map[string]bool{}, converters: r.State.Converters(r.Schema)}
	err := stream.Together(ctx,
		func(ctx context.Context) (err error) {
			if slice.Base.Instant != 0 {
				base, err = r.read(ctx, slice.Group, file)
			}
			return err
		},
		func(ctx context.Context) error { return m.addNewer(ctx, slice) })
	if err == nil {
		err = m.add(base.records)
	}
	slices.SortFunc(m.records, byKey)
	return &Slice{reader: r, file: file, base: base.base, newer: m.records}, err
}

// merger takes records newest first, and keeps the first of each key.
type merger struct {
	Reader
	seen       map[string]bool
	converters func(from int) *schema.Converter
	records    []groupfile.Record
}

// addNewer adds all that follows a slice's base file.
func (m *merger) addNewer(ctx context.Context, slice state.Slice) error {
	if slice.Open.First != 0 {
		lists, err := m.overlay(ctx, slice.Group.ID, slice.Open.First, slice.Open.Instant)
		if err == nil {
			err = m.add(lists)
		}
		if err != nil {
			return err
		}
	}
	newestFirst := slices.Clone(slice.Logs)
	slices.Reverse(newestFirst)
	logs := stream.Ahead(ctx, stream.Values(newestFirst), func(log state.Log) int64 { return log.Bytes },
		func(ctx context.Context, log state.Log) (content, error) {
			return m.read(ctx, slice.Group, m.State.LogFile(slice.Group, log.Instant))
		})
	return stream.Each(logs, func(log content) error { return m.add(log.records) })
}

func (m *merger) add(lists [][]groupfile.Record) (err error) {
	for _, records := range lists {
		for _, record := range records {
			if m.seen[string(record.Key)] {
				continue
			}
			m.seen[string(record.Key)] = true
			if record.Row, err = m.converters(m.State.SchemaIndex(record.Instant)).Convert(record.Row); err != nil {
				return lakefmt.Errorf(lakefmt.ErrCorrupt, "the row of key %.80q at %s does not fit its schema (%w): run cdclake verify", record.Key, record.Instant, err)
			}
			m.records = append(m.records, detach(record))
		}
	}
	return nil
}

// detach copies a record, so that it does not keep its whole file in memory.
func detach(record groupfile.Record) groupfile.Record {
	both := slices.Concat(record.Key, record.Row)
	record.Key = both[:len(record.Key)]
	if record.Row != nil {
		record.Row = both[len(record.Key):]
	}
	return record
}

// Rows streams the slice's rows with keys above after, in byte order.
// Unless columns is nil, those not marked in it may come back null.
func (s *Slice) Rows(after []byte, columns []bool) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		newer := s.newer
		for len(newer) > 0 && bytes.Compare(newer[0].Key, after) <= 0 {
			newer = newer[1:]
		}
		// flush emits the newer records up to a key, or all, and reports whether one had that key.
		flush := func(through []byte) (replaced bool, err error) {
			for ; err == nil && len(newer) > 0; newer = newer[1:] {
				order := bytes.Compare(newer[0].Key, through)
				if order > 0 && through != nil {
					break
				}
				replaced = order == 0
				if newer[0].Row != nil {
					err = emit(&newer[0])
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
	if s.base == nil {
		return stream.Values([]*groupfile.Record{})
	}
	st := s.reader.State
	written := st.SchemaAt(s.file.Instant)
	converter := st.Converter(st.SchemaIndex(s.file.Instant), s.reader.Schema)
	if columns != nil {
		columns = columns[:len(written.Columns)]
	}
	return func(yield func(*groupfile.Record, error) bool) {
		var converted groupfile.Record
		object := s.file.StoredKey()
		for record, err := range basefile.Scan(s.base, written, after, columns) {
			if err == nil && converter != nil {
				converted, record = *record, &converted
				record.Row, err = converter.Convert(record.Row)
			}
			if !yield(record, blob.Damaged(object, err)) || err != nil {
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

func byKey(a, b groupfile.Record) int { return bytes.Compare(a.Key, b.Key) }
