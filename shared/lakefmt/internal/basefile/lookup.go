package basefile

import (
	"bytes"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// visit is a row group, and the keys that it may hold.
type visit struct {
	group  *rowGroup
	probes []probe
}

// probe is the index of a wanted key, and of the only block that could hold it.
type probe struct{ key, block int }

// Lookup reads only the row groups that hold keys, which are sorted and distinct. It calls found, in order
// and from the caller's goroutine, for each that is in the file. A record is valid during the call.
func (x *Index) Lookup(ctx context.Context, blobs *blob.Store, key string, keys [][]byte, found func(i int, record *groupfile.Record)) error {
	return x.find(ctx, blobs, key, keys, func(i int, _ *block, r *blockReader) error {
		record, err := r.read()
		if err == nil {
			found(i, record)
		}
		return err
	})
}

// Positions returns the numbers, from zero, of the rows that have some keys, which are sorted and distinct.
// It reads only the row groups that may hold them, and decodes no column but the key.
func (x *Index) Positions(ctx context.Context, blobs *blob.Store, key string, keys [][]byte) (positions []int64, _ error) {
	firstRows, rows := map[*block]int64{}, int64(0)
	for g := range x.groups {
		for b := range x.groups[g].blocks {
			block := &x.groups[g].blocks[b]
			firstRows[block], rows = rows, rows+int64(block.rows)
		}
	}
	err := x.find(ctx, blobs, key, keys, func(_ int, in *block, r *blockReader) error {
		positions = append(positions, firstRows[in]+int64(r.passed-1))
		return nil
	})
	return positions, err
}

// A match is called for the i-th of the wanted keys, with its block and a reader that stands at its row.
type match func(i int, in *block, r *blockReader) error

func (x *Index) find(ctx context.Context, blobs *blob.Store, key string, keys [][]byte, found match) error {
	visits, ranges := x.plan(keys)
	if len(visits) == 0 {
		return nil
	}
	r := newBlockReader(x, nil)
	defer r.release()
	return blobs.Sections(ctx, key, ranges, func(i int, data []byte, checked bool) error {
		if !checked {
			if err := visits[i].group.check(data); err != nil {
				return nameDamage(key, err)
			}
		}
		return nameDamage(key, visits[i].search(r, data, keys, found))
	})
}

func (x *Index) plan(keys [][]byte) (visits []visit, ranges []storage.Range) {
	for i, key := range keys {
		g, b := x.locate(key)
		if g < 0 || bytes.Compare(key, x.lastKey) > 0 {
			continue
		}
		if group := &x.groups[g]; len(visits) == 0 || visits[len(visits)-1].group != group {
			visits, ranges = append(visits, visit{group: group}), append(ranges, storage.Range{Offset: group.offset, Length: group.size})
		}
		last := &visits[len(visits)-1]
		last.probes = append(last.probes, probe{i, b})
	}
	return visits, ranges
}

func (v *visit) search(r *blockReader, data []byte, keys [][]byte, found match) error {
	open, more := -1, false
	for _, p := range v.probes {
		if p.block != open {
			r.open(v.group, data, p.block)
			open, more = p.block, r.next()
		}
		for more && bytes.Compare(r.record.Key, keys[p.key]) < 0 {
			more = r.next()
		}
		if r.keys.Damaged() {
			return errDamaged
		}
		if more && bytes.Equal(r.record.Key, keys[p.key]) {
			if err := found(p.key, &v.group.blocks[open], r); err != nil {
				return err
			}
		}
	}
	return nil
}
