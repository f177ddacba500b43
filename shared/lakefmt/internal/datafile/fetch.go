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
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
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
	return r.FetchInto(ctx, wants, func(row []byte) ([]byte, error) { return paging.Clone(row), nil })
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
		return blob.Damaged(r.fileOf(want.Group, want.File).StoredKey(), err)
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
	share, heaviest := account.From(ctx), int64(0)
	for _, wants := range byFile {
		heaviest = max(heaviest, min(wants[0].Group.Bytes/2, int64(len(wants))*bytesPerWant, share.Window()))
	}
	// One file is read in any case, and others beside it while the account can spare them.
	width := 1
	for width < min(len(byFile), blob.Requests) && share.TryHold(heaviest) {
		width++
	}
	defer share.Drop(int64(width-1) * heaviest)
	return stream.Parallel(ctx, len(byFile), width, func(ctx context.Context, i int) error {
		converter := r.State.Converter(r.State.SchemaIndex(byFile[i][0].File), r.Schema)
		return fetcher{r, keep, converter, new(sync.Mutex)}.fetchFile(ctx, byFile[i])
	})
}

// bytesPerWant is what one row costs: a compressed row group.
const bytesPerWant = 256 << 10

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

func (r Reader) fileOf(g *state.Group, instant lakefmt.Instant) state.File {
	file := r.State.BaseFile(g, instant)
	file.Log = g.Log(instant).Instant != 0
	return file
}
