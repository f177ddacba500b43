package datafile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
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
	// File is the instant of a base file or a log, or with Open of a commit of the open range.
	File lakefmt.Instant
	Open bool
	Key  []byte
	// Into receives the row.
	Into *schema.Row
}

// WantAt asks for a row as it stood at a moment, given the commit that last changed it.
func WantAt(g *state.Group, moment, changed lakefmt.Instant, key []byte, into *schema.Row) Want {
	slice, _ := g.SliceAt(moment)
	file, open := slice.Locate(changed)
	return Want{g, file, open, key, into}
}

// Fetch reads rows that must exist. It reorders wants, in which no row may be twice.
func (r Reader) Fetch(ctx context.Context, wants []Want) error {
	return r.FetchInto(ctx, wants, func(row []byte) ([]byte, error) { return bytes.Clone(row), nil })
}

// fetcher is the reader of one fetch.
type fetcher struct {
	Reader
	copy func(row []byte) ([]byte, error)
	// converter takes the rows of one file to the reader's schema.
	converter *schema.Converter
	// converting guards it, since a base file's row groups are read side by side.
	converting *sync.Mutex
}

// keep gives a want its row, which is in the schema of the file.
func (r fetcher) keep(want Want, row []byte) (err error) {
	if row == nil {
		return nil // The file has the key's delete.
	}
	r.converting.Lock()
	defer r.converting.Unlock()
	if row, err = r.converter.Convert(row); err != nil {
		return blob.Damaged(r.fileOf(want).StoredKey(), err)
	}
	*want.Into, err = r.copy(row)
	return err
}

// FetchInto is Fetch with rows that keep has copied. That is called from many goroutines, and its error ends the fetch.
func (r Reader) FetchInto(ctx context.Context, wants []Want, keep func(row []byte) ([]byte, error)) error {
	slices.SortFunc(wants, func(a, b Want) int {
		switch {
		case a.File != b.File:
			return cmp.Compare(a.File, b.File)
		case a.Group != b.Group:
			return cmp.Compare(a.Group.ID, b.Group.ID)
		}
		return bytes.Compare(a.Key, b.Key)
	})
	var byFile [][]Want
	for start, end := 0, 1; start < len(wants); end++ {
		// One change set serves all groups.
		if end == len(wants) || wants[end].File != wants[start].File || wants[end].Group != wants[start].Group && !wants[end].Open {
			byFile, start = append(byFile, wants[start:end]), end
		}
	}
	var heaviest int64
	for _, wants := range byFile {
		heaviest = max(heaviest, min(wants[0].Group.Bytes/2, int64(len(wants))*bytesPerWant, mostPerFile))
	}
	// One file is read in any case, and others beside it while the account can spare them.
	share, width := account.From(ctx), 1
	for width < min(len(byFile), blob.Requests) && share.TryHold(heaviest) {
		width++
	}
	defer share.Drop(int64(width-1) * heaviest)
	return stream.Parallel(ctx, len(byFile), width, func(ctx context.Context, i int) error {
		converter := r.State.Converter(r.State.SchemaIndex(byFile[i][0].File), r.Schema)
		return fetcher{r, keep, converter, new(sync.Mutex)}.fetchFile(ctx, byFile[i])
	})
}

// One row costs a compressed row group, and a file up to mostPerFile at a time.
const bytesPerWant, mostPerFile = 256 << 10, 12 << 20

func (r fetcher) fetchFile(ctx context.Context, wants []Want) error {
	object, err := r.fetchStored(ctx, wants)
	if _, missing := blob.Missing(err); missing && r.State.PendingAt(wants[0].File) != nil {
		err = r.fetchPending(ctx, wants)
	}
	if err != nil {
		return err
	}
	for _, want := range wants {
		if *want.Into == nil {
			return blob.Damaged(object, fmt.Errorf("it lacks the row of key %.80q", want.Key))
		}
	}
	return nil
}

func (r Reader) fileOf(want Want) state.File {
	file := r.State.BaseFile(want.Group, want.File)
	file.Log = want.Group.Log(want.File).Instant != 0
	return file
}

// fetchStored reads rows in the schema that wrote them, and names the object that ought to have them.
func (r fetcher) fetchStored(ctx context.Context, wants []Want) (object string, _ error) {
	if wants[0].Open {
		return r.fetchOpen(ctx, wants)
	}
	file := r.fileOf(wants[0])
	if file.Log {
		return file.StoredKey(), r.fetchLog(ctx, file, wants)
	}
	return file.StoredKey(), locate(file, func(key string) error { return r.fetchBase(ctx, file, key, wants) })
}

func (r fetcher) fetchOpen(ctx context.Context, wants []Want) (object string, _ error) {
	commits := r.State.CommitsIn(wants[0].File, wants[0].File)
	if len(commits) == 0 {
		return "", lakefmt.Errorf(lakefmt.ErrCorrupt, "key %.80q was last changed at %s, and its file group has nothing so new: run cdclake verify", wants[0].Key, wants[0].File)
	}
	records, err := r.overlayOf(ctx, commits[0])
	for i := 0; err == nil && i < len(wants); i++ {
		err = r.take(wants[i], records[wants[i].Group.ID])
	}
	return commits[0].Changes.Object, err
}

// fetchPending is for a file that may not be written yet. That is rare, so it reads all of the file.
func (r fetcher) fetchPending(ctx context.Context, wants []Want) error {
	g, file := wants[0].Group, r.fileOf(wants[0])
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
		read, size, err := r.readLog(ctx, wants[0].Group, file)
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

// take copies the wanted row out of sorted records, if they have it.
func (r fetcher) take(w Want, records []groupfile.Record) error {
	if i, ok := slices.BinarySearchFunc(records, groupfile.Record{Key: w.Key}, byKey); ok {
		return r.keep(w, records[i].Row)
	}
	return nil
}

func (r fetcher) fetchBase(ctx context.Context, file state.File, key string, wants []Want) (err error) {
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
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = x.Lookup(ctx, r.Blobs, key, keys, func(i int, record *groupfile.Record) {
		if err := r.keep(wants[i], record.Row); err != nil {
			stop(err)
		}
	})
	return cmp.Or(context.Cause(ctx), err)
}
