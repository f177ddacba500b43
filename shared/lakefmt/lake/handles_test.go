package lake_test

import (
	"fmt"
	"runtime"
	"testing"
	"weak"

	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func TestHandlesKeepToTheirPartAndOneInUseStaysTheOnlyOne(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Memory = 1 << 20
		replica := lake.Open(f.store, f.options)
		open := func(i int) *lake.Table {
			table, err := replica.Table(fmt.Sprint("t", i))
			f.must(err)
			return table
		}
		first, handles := open(0), []weak.Pointer[lake.Table]{}
		for i := range 100 {
			f.write(open(i), put(i, "note", 1))
			handles = append(handles, weak.Make(open(i)))
		}
		runtime.GC()
		kept := 0
		for _, handle := range handles {
			if handle.Value() != nil {
				kept++
			}
		}
		if memory := replica.Account(); kept > 30 || memory.Cache(0) > memory.Total() || open(0) != first {
			f.Errorf("%d handles are kept, and the caches hold %d of %d bytes", kept, memory.Cache(0), memory.Total())
		}
		for i := range 100 {
			if result := f.write(open(i), put(i, "again", 2)); result.Updated != 1 {
				f.Errorf("table %d gives %+v", i, result)
			}
		}
	})
}
