package datafile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Want asks for the row of a key in one file of a group.
type Want struct {
	Group *state.Group
	// File is the instant of a base file or a log.
	File lakefmt.Instant
	Key  []byte
	// Into receives the row.
	Into *schema.Row
}

// WantAt asks for a row as it stood at a moment, given the commit that last changed it.
// That commit's log has it, unless the slice's base file is newer.
func WantAt(g *state.Group, moment, changed lakefmt.Instant, key []byte, into *schema.Row) Want {
	slice, _ := g.SliceAt(moment)
	return Want{g, max(changed, slice.Base.Instant), key, into}
}

// Fetch reads rows that must exist. It reorders wants, in which no row may be twice.
func (r Reader) Fetch(ctx context.Context, wants []Want) error {
	slices.SortFunc(wants, func(a, b Want) int {
		switch {
		case a.Group != b.Group:
			return cmp.Compare(a.Group.ID, b.Group.ID)
		case a.File != b.File:
			return cmp.Compare(a.File, b.File)
		}
		return bytes.Compare(a.Key, b.Key)
	})
	var byFile [][]Want
	for start, end := 0, 1; start < len(wants); end++ {
		if end == len(wants) || wants[end].Group != wants[start].Group || wants[end].File != wants[start].File {
			byFile, start = append(byFile, wants[start:end]), end
		}
	}
	room := semaphore.NewWeighted(fetchWindow)
	return stream.Parallel(ctx, len(byFile), blob.Requests, func(ctx context.Context, i int) error {
		wants := byFile[i]
		weight := min(wants[0].Group.Bytes/2, int64(len(wants))*bytesPerWant, fetchWindow/4)
		if err := room.Acquire(ctx, weight); err != nil {
			return err
		}
		defer room.Release(weight)
		return r.fetchFile(ctx, wants)
	})
}

// A fetch holds about fetchWindow bytes of files at once. One row costs a compressed row group.
const (
	fetchWindow  = 48 << 20
	bytesPerWant = 256 << 10
)

func (r Reader) fetchFile(ctx context.Context, wants []Want) (err error) {
	g, instant := wants[0].Group, wants[0].File
	file := r.State.BaseFile(g, instant)
	if i := slices.IndexFunc(g.Logs, func(log state.Log) bool { return log.Instant == instant }); i >= 0 {
		file.Log = true
		err = r.fetchLog(ctx, file, g.Logs[i], wants)
	} else {
		err = locate(file, func(key string) error { return r.fetchBase(ctx, file, key, wants) })
	}
	if err != nil {
		return err
	}
	converter := r.State.Converter(r.State.SchemaIndex(instant), r.Schema)
	for _, want := range wants {
		if *want.Into == nil {
			return blob.Damaged(file.Place(), fmt.Errorf("it lacks the row of key %.80q", want.Key))
		}
		if *want.Into, err = converter.Convert(*want.Into); err != nil {
			return blob.Damaged(file.Place(), err)
		}
	}
	return nil
}

func (r Reader) fetchLog(ctx context.Context, file state.File, log state.Log, wants []Want) error {
	records, cached := r.Blobs.Cached(file.Key(), 0).([]groupfile.Record)
	if !cached {
		read, size, err := r.readLog(ctx, wants[0].Group, log)
		if err != nil {
			return err
		}
		records = read
		slices.SortFunc(records, func(a, b groupfile.Record) int { return bytes.Compare(a.Key, b.Key) })
		const perRecord = 64
		r.Blobs.Keep(file.Key(), 0, records, int64(size+perRecord*cap(records)))
	}
	for _, want := range wants {
		if i, ok := slices.BinarySearchFunc(records, want.Key, func(r groupfile.Record, key []byte) int { return bytes.Compare(r.Key, key) }); ok {
			*want.Into = bytes.Clone(records[i].Row)
		}
	}
	return nil
}

func (r Reader) fetchBase(ctx context.Context, file state.File, key string, wants []Want) (err error) {
	x, cached := r.Blobs.Cached(file.Key(), 0).(*basefile.Index)
	if !cached {
		if x, err = basefile.ReadIndex(ctx, r.Blobs, key, r.State.SchemaAt(file.Instant)); err != nil {
			return err
		}
		r.Blobs.Keep(file.Key(), 0, x, x.Footprint())
	}
	keys := make([][]byte, len(wants))
	for i := range wants {
		keys[i] = wants[i].Key
	}
	return x.Lookup(ctx, r.Blobs, key, keys, func(i int, record *groupfile.Record) { *wants[i].Into = bytes.Clone(record.Row) })
}
