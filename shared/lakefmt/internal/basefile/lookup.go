package basefile

import (
	"bytes"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A lookup makes up to maxFetches requests at once, each of up to fetchBytes or one row group.
const (
	maxFetches = 8
	fetchBytes = 2 << 20
)

// fetch is a range of the file: neighbouring row groups that each may hold some keys.
type fetch struct {
	offset, end int64
	probes      []probe
	data        []byte
}

// probe is a key's place among the keys and, if it is there at all, in the file.
type probe struct{ key, group, block int }

// Lookup reads only the ranges that hold keys, which are sorted and distinct. It calls found, in order
// and from the caller's goroutine, for each that is in the file. A record is valid during the call.
func (x *Index) Lookup(ctx context.Context, store storage.Store, key string, keys [][]byte, found func(i int, record *hudi.Record)) error {
	r := newBlockReader(x.schema, nil)
	defer r.release()
	for fetches := range slices.Chunk(x.plan(keys), maxFetches) {
		if err := fetchAll(ctx, store, key, fetches); err != nil {
			return err
		}
		for i := range fetches {
			if err := x.search(r, &fetches[i], keys, found); err != nil {
				return nameDamage(key, err)
			}
			fetches[i].data = nil
		}
	}
	return nil
}

func (x *Index) plan(keys [][]byte) (fetches []fetch) {
	for i, key := range keys {
		g, b := x.locate(key)
		if g < 0 || bytes.Compare(key, x.lastKey) > 0 {
			continue
		}
		offset, end := x.groups[g].offset, x.groups[g].offset+x.groups[g].size
		last := len(fetches) - 1
		if last < 0 || end > fetches[last].end && (offset > fetches[last].end || end-fetches[last].offset > fetchBytes) {
			fetches, last = append(fetches, fetch{offset: offset}), last+1
		}
		fetches[last].end = end
		fetches[last].probes = append(fetches[last].probes, probe{i, g, b})
	}
	return fetches
}

func fetchAll(ctx context.Context, store storage.Store, key string, fetches []fetch) error {
	var requests errgroup.Group
	for i := range fetches {
		f := &fetches[i]
		requests.Go(func() (err error) {
			f.data, err = store.GetRange(ctx, key, f.offset, f.end-f.offset)
			return err
		})
	}
	return requests.Wait()
}

func (x *Index) search(r *blockReader, f *fetch, keys [][]byte, found func(int, *hudi.Record)) (err error) {
	var group []byte
	open, more := probe{group: -1}, false
	for _, p := range f.probes {
		if p.group != open.group {
			if group, err = x.groups[p.group].cut(f.data, f.offset); err != nil {
				return err
			}
		}
		if p.group != open.group || p.block != open.block {
			r.open(group, &x.groups[p.group].blocks[p.block])
			open, more = p, r.next()
		}
		for more && bytes.Compare(r.record.Key, keys[p.key]) < 0 {
			more = r.next()
		}
		if r.keys.Damaged() {
			return errDamaged
		}
		if more && bytes.Equal(r.record.Key, keys[p.key]) {
			record, err := r.read()
			if err != nil {
				return err
			}
			found(p.key, record)
		}
	}
	return nil
}
