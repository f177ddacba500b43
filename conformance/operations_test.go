//go:build conformance

package conformance

import (
	"fmt"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func TestEveryOperationInEveryLoggingMode(t *testing.T) {
	t.Parallel()
	// Each word is a row: its key, its partition and its value.
	steps := []struct{ operation, input, want string }{
		{"bulk_insert", "1a0 2a0 3b0 4b0 5c0", "1a0 2a0 3b0 4b0 5c0"},
		{"insert", "6a1 7d1", "1a0 2a0 3b0 4b0 5c0 6a1 7d1"},
		{"upsert", "1a2 1a3 3c2 8b2 8b3", "1a3 2a0 3c2 4b0 5c0 6a1 7d1 8b3"},
		{"delete", "2a0 7d1 9a0", "1a3 3c2 4b0 5c0 6a1 8b3"},
		{"insert_overwrite", "4b4 9b4 6b4", "1a3 3c2 4b4 5c0 6b4 9b4"},
		{"delete_partition&partition=place=c", "", "1a3 4b4 6b4 9b4"},
		{"upsert", "3c5 4b5", "1a3 3c5 4b5 6b4 9b4"},
		{"insert_overwrite_table", "1b6 2e6", "1b6 2e6"},
		{"upsert", "2e7 3a7", "1b6 2e7 3a7"},
	}
	for _, mode := range sample(lakefmt.OpKeyOnly, lakefmt.DataBefore, lakefmt.DataBeforeAfter) {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			tb := inFolder(t).with(spelledTable(mode)).serve(t, "t")
			var instants []string
			for _, step := range steps {
				tb.post(t, "table=t&input=rows&op="+step.operation, spell(step.input)...)
				tb.expectRows(t, "after "+step.operation+" "+step.input, parseRows(t, spell(step.want)...))
				tb.expectViews(t, "after "+step.operation+" "+step.input, quickWays)
				instants = append(instants, tb.view(t).Instant().String())
			}
			tb.expectSameChanges(t, "at the end", lakefmt.Beginning)
			tb.expectSameRows(t, "as of the delete", testbed.Query{AsOf: instants[3]})
			tb.expectSameRows(t, "in the base files", testbed.Query{Kind: "read_optimized"})
			tb.run(t, "verify", tb.name)
		})
	}
}

// spelledTable is the tables file for the rows of spell.
func spelledTable(mode lakefmt.LoggingMode) string {
	return fmt.Sprintf(`tables: {t: {key: [id], partition: [place], cdc: %s, columns: {price: {type: "decimal(6,2)", encoding: string}}}}`, mode)
}

func spell(words string) (rows []string) {
	for i := 0; i < len(words); i += len("1a0 ") {
		rows = append(rows, fmt.Sprintf(`{"id":%c,"place":"%c","n":%c,"price":"-1%[3]c.50"}`, words[i], words[i+1], words[i+2]))
	}
	return rows
}
