package lake_test

import (
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestTheDeletesOfALargeTruncateHaveItsSource(t *testing.T) {
	bubble(t, func(f *fixture) {
		const source = `{"ts_ms":1500,"txId":812}`
		f.options.Tuning.TruncateRows, f.config.Compact.GroupSize = 2, 1
		table := f.replica()
		for id := range 5 {
			f.write(table, put(id, "old", uint64(1+id)))
		}
		f.write(table, lakefmt.Event{Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: 100}, Source: []byte(source)})
		deletes := 0
		for change, err := range f.view().Changes(f.Context(), lakefmt.ChangeQuery{}) {
			f.must(err)
			if change.Op == lakefmt.Deleted && string(change.Source) == source {
				deletes++
			}
		}
		if deletes != 5 {
			f.Errorf("%d deletes of 5 have the truncate's source", deletes)
		}
	})
}
