package datafile

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// fetchStored reads rows in the schema that wrote them, and names the object that ought to have them.
func (r fetcher) fetchStored(ctx context.Context, wants []Want) (object string, _ error) {
	if wants[0].Open {
		return r.fetchOpen(ctx, wants)
	}
	file := r.fileOf(wants[0].Group, wants[0].File)
	if file.Log {
		return file.StoredKey(), r.fetchLog(ctx, file, wants)
	}
	return file.StoredKey(), r.fetchBase(ctx, file, wants)
}

func (r fetcher) fetchOpen(ctx context.Context, wants []Want) (object string, _ error) {
	commits := r.State.CommitsIn(wants[0].File, wants[0].File)
	if len(commits) == 0 {
		return "", lakefmt.Errorf(lakefmt.ErrCorrupt, "key %.80q was last changed at %s, and its file group has nothing so new: run cdclake verify", wants[0].Key, wants[0].File)
	}
	return commits[0].Changes.Object, stream.Each(r.overlay(ctx, commits), func(records commitRecords) (err error) {
		for i := 0; err == nil && i < len(wants); i++ {
			err = r.take(wants[i], records[wants[i].Group.ID])
		}
		return err
	})
}

// fetchPending is for a file that may not be written yet. That is rare, so it reads all of the file.
func (r fetcher) fetchPending(ctx context.Context, wants []Want) error {
	g, file := wants[0].Group, r.fileOf(wants[0].Group, wants[0].File)
	slice := state.Slice{Group: g, Base: state.Base{Instant: file.Instant}}
	if file.Log {
		slice = state.Slice{Group: g, Logs: []state.Log{g.Log(file.Instant)}}
	}
	r.Schema = r.State.SchemaIndex(file.Instant)
	return stream.Each(r.Scan(ctx, slice), func(record *groupfile.Record) error {
		if i, ok := slices.BinarySearchFunc(wants, record.Key, func(w Want, key []byte) int { return bytes.Compare(w.Key, key) }); ok {
			return r.keep(wants[i], record.Row)
		}
		return nil
	})
}

func (r fetcher) fetchLog(ctx context.Context, file state.File, wants []Want) error {
	records, cached := r.Blobs.Cached(file.Key(), 0).([]groupfile.Record)
	if !cached {
		g := wants[0].Group
		if d, err := r.directory(ctx, g, g.Log(file.Instant)); err != nil {
			return err
		} else if d != nil {
			return r.fetchChunks(ctx, file, d.Rows, wants)
		}
		read, size, err := r.readLog(ctx, g, file)
		if err != nil {
			return err
		}
		records = read
		slices.SortFunc(records, byKey)
		const perRecord = 64
		r.Blobs.Keep(file.Key(), 0, records, int64(size+perRecord*cap(records)))
	}
	for _, want := range wants {
		if err := r.take(want, records); err != nil {
			return err
		}
	}
	return nil
}

// fetchChunks reads only the chunks of a large log that may hold wanted rows.
func (r fetcher) fetchChunks(ctx context.Context, file state.File, rows groupfile.Chunks, wants []Want) error {
	var (
		chunks  groupfile.Chunks
		ranges  []storage.Range
		byChunk [][]Want
		records []groupfile.Record
	)
	for _, want := range wants {
		for _, c := range rows.Holding(want.Key) {
			if n := len(chunks); n == 0 || chunks[n-1].Offset != c.Offset {
				chunks, ranges, byChunk = append(chunks, c), append(ranges, storage.Range{Offset: c.Offset, Length: c.Length}), append(byChunk, nil)
			}
			byChunk[len(chunks)-1] = append(byChunk[len(chunks)-1], want)
		}
	}
	return r.refusable(ctx, file, func(ctx context.Context, key string, refuse func(error)) error {
		return r.Blobs.Sections(ctx, key, ranges, func(i int, data []byte, _ bool) (err error) {
			records, err = chunks[i:i+1].Decode(records[:0], file.DataFile, data)
			for _, want := range byChunk[i] {
				refuse(r.take(want, records))
			}
			return cmp.Or(err, context.Cause(ctx))
		})
	})
}

// refusable is locate for a read whose consumer may refuse a row, as for lack of memory. That error must not be blamed on the file.
func (r fetcher) refusable(ctx context.Context, file state.File, read func(ctx context.Context, key string, refuse func(error)) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	refuse := func(err error) {
		if err != nil {
			stop(err)
		}
	}
	err := locate(file, func(key string) error { return read(ctx, key, refuse) })
	return cmp.Or(context.Cause(ctx), err)
}

// take copies the wanted row out of sorted records, if they have it.
func (r fetcher) take(w Want, records []groupfile.Record) error {
	if i, ok := slices.BinarySearchFunc(records, groupfile.Record{Key: w.Key}, byKey); ok {
		return r.keep(w, records[i].Row)
	}
	return nil
}

func (r fetcher) fetchBase(ctx context.Context, file state.File, wants []Want) error {
	x, err := r.Index(ctx, file)
	if err != nil {
		return err
	}
	keys := make([][]byte, len(wants))
	for i := range wants {
		keys[i] = wants[i].Key
	}
	return r.refusable(ctx, file, func(ctx context.Context, key string, refuse func(error)) error {
		return x.Lookup(ctx, r.Blobs, key, keys, func(i int, record *groupfile.Record) { refuse(r.keep(wants[i], record.Row)) })
	})
}
