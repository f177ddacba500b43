package basefile

import (
	"cmp"
	"context"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Encode writes a lightly compressed file of records to an empty buffer, and finishes that. It encodes row groups on all cores.
func Encode(ctx context.Context, out *stream.Buffer, layout *groupfile.Layout, partition, name string, records []groupfile.Record) error {
	weight := func(group []groupfile.Record) (size int64) {
		for i := range group {
			size += int64(len(group[i].Row))
		}
		return 2 * size
	}
	encoded := stream.Abreast(ctx, cutRowGroups(records), weight, func(_ context.Context, group []groupfile.Record) (*Writer, error) {
		w := newWriter(nil, light, layout, partition, name)
		buffer, _ := rowGroupBuffers.Get().(*[]byte)
		w.encoded = (*buffer)[:0]
		for i := range group {
			if err := w.Add(&group[i]); err != nil {
				return nil, err
			}
		}
		return w, w.close()
	})
	whole := newWriter(out, light, layout, partition, name)
	err := stream.Each(encoded, func(w *Writer) error {
		defer rowGroupBuffers.Put(new(spare.Reuse(w.encoded)))
		defer whole.join(w)
		return whole.checkOrder(w.index.groups[0].blocks[0].firstKey)
	})
	return cmp.Or(err, whole.Finish())
}

var rowGroupBuffers = sync.Pool{New: func() any { return new([]byte) }}

// cutRowGroups cuts where Add would.
func cutRowGroups(records []groupfile.Record) (groups [][]groupfile.Record) {
	start, blockStart, block, group := 0, 0, 0, 0
	for i := range records {
		block += len(records[i].Key) + len(records[i].Row)
		if light.blockIsFull(i+1-blockStart, block) {
			blockStart, block, group = i+1, 0, group+block
		}
		if group >= light.rowGroupBytes || i == len(records)-1 {
			groups, start, group = append(groups, records[start:i+1]), i+1, 0
		}
	}
	return groups
}
