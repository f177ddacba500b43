package basefile

import (
	"cmp"
	"context"
	"runtime"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Encode returns a lightly compressed file of records, and encodes its row groups on all cores.
func Encode(layout *groupfile.Layout, partition, name string, records []groupfile.Record) ([]byte, error) {
	groups := cutRowGroups(records)
	writers := make([]*Writer, len(groups))
	err := stream.Parallel(context.Background(), len(groups), runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
		w := newWriter(light, layout, partition, name)
		for r := range groups[i] {
			if err := w.Add(&groups[i][r]); err != nil {
				return err
			}
		}
		writers[i] = w
		return w.close()
	})
	whole := newWriter(light, layout, partition, name)
	for i := 0; i < len(writers) && err == nil; i++ {
		err = whole.checkOrder(groups[i][0].Key)
		whole.join(writers[i])
	}
	file, finishErr := whole.Finish()
	return file, cmp.Or(err, finishErr)
}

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
