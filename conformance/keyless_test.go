//go:build conformance

package conformance

import (
	"fmt"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

func TestKeylessTables(t *testing.T) {
	t.Parallel()
	for _, partition := range []string{"[]", "[p]"} {
		t.Run(partition, func(t *testing.T) {
			t.Parallel()
			tb, lsn := inFolder(t).with("tables: {t: {keyless: true, partition: "+partition+"}}").serve(t, "t"), 0
			change := func(op, before, after string) string {
				lsn++
				return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","lsn":%d}}`, op, before, after, lsn)
			}
			const twin, other = `{"id":1,"p":"a"}`, `{"id":2,"p":"b"}`
			tb.send(t, change("c", "null", twin), change("c", "null", twin), change("c", "null", twin))
			tb.send(t, change("c", "null", twin), change("u", twin, other), change("d", twin, "null"))
			rows := tb.rows(t, "")
			if len(rows) != 3 {
				t.Errorf("want 3 rows, got %v", rows)
			}
			tb.expectSameRows(t, "before compaction", testbed.Query{})
			tb.compact(t)
			tb.expectRows(t, "after compaction", rows)
		})
	}
}
