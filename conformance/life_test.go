//go:build conformance

package conformance

import (
	"os"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestEnginesReadARestoredRenamedAndCopiedTable(t *testing.T) {
	t.Parallel()
	original, inS3 := inFolder(t), inBucket(t)
	tb := original.with(spelledTable(lakefmt.DataBeforeAfter)).serve(t, "t")
	write := func(operation, words string) {
		tb.post(t, "table="+tb.name+"&input=rows&op="+operation, spell(words)...)
	}
	// It publishes nothing, since that would make a copy a table of its own.
	expect := func(tb table, when, words string, ways []way) {
		t.Helper()
		want := parseRows(t, spell(words)...)
		tb.expectRows(t, when, want)
		tb.expectViewRows(t, when, ways, testbed.ViewQuery{}, want)
		tb.run(t, "verify", tb.name)
	}
	write("upsert", "1a0 2a0 3b0 4b0")
	tb.run(t, "savepoint", "t", "first")
	write("upsert", "1a1 3c1 5a1")
	write("delete", "2a0")
	tb.run(t, "restore", "t", "--to", "savepoint:first")
	expect(tb, "after a restore", "1a0 2a0 3b0 4b0", quickWays)

	tb.run(t, "rename", "t", "u", "--no-wait")
	tb.name = "u"
	expect(tb, "after a rename", "1a0 2a0 3b0 4b0", quickWays)

	// The second run has logs from both names to merge, and the copy must not lean on the original.
	copied := inS3.serve(t, "u")
	inS3.run(t, "copy", original.url, inS3.url)
	write("upsert", "1a2 6d2")
	tb.run(t, "publish", "u")
	inS3.run(t, "copy", original.url, inS3.url)
	check(t, os.RemoveAll(original.url+"/u"))
	expect(copied, "after a copy", "1a2 2a0 3b0 4b0 6d2", byPath)
}
