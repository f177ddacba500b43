package basefile

import (
	"bytes"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
)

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
	r := newBlockReader(x, nil)
	defer r.release()
	visits, ranges := x.plan(keys)
	if len(visits) == 0 {
		return nil, nil
	}
	err := blobs.Sections(ctx, key, ranges, func(i int, data []byte, checked bool) error {
		group := visits[i].group
		if !checked {
			if err := group.check(data); err != nil {
				return nameDamage(key, err)
			}
		}
		open, more := -1, false
		for _, p := range visits[i].probes {
			if p.block != open {
				r.open(group, data, p.block)
				open, more = p.block, r.next()
			}
			for more && bytes.Compare(r.record.Key, keys[p.key]) < 0 {
				more = r.next()
			}
			if r.keys.Damaged() {
				return nameDamage(key, errDamaged)
			}
			if more && bytes.Equal(r.record.Key, keys[p.key]) {
				positions = append(positions, firstRows[&group.blocks[open]]+int64(r.passed-1))
			}
		}
		return nil
	})
	return positions, err
}
