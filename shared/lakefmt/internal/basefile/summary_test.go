package basefile_test

import (
	"math"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// summaryOf wants a file of several row groups, whose statistics the summary must join.
func summaryOf(t *testing.T, s *schema.Schema, data []byte) basefile.Summary {
	t.Helper()
	if n := len(open(t, data).RowGroups()); n < 3 {
		t.Fatalf("the file has %d row groups", n)
	}
	store := storeOf(t, data)
	index, err := basefile.ReadIndex(t.Context(), store, key, s)
	must(t, err)
	summary, err := index.ReadSummary(t.Context(), store, key)
	must(t, err)
	return summary
}

func TestASummaryEnclosesEveryRowGroup(t *testing.T) {
	const metaColumns = 5
	s := rowtest.EveryType()
	data := encode(t, s, sample(s, 12_000))
	summary, groups, leaf := summaryOf(t, s, data), open(t, data).RowGroups(), metaColumns
	for i, column := range s.Columns {
		if column.Type.Kind == schema.Unknown {
			continue
		}
		got, nulls := summary.Columns[i], int64(0)
		for _, group := range groups {
			chunk := group.ColumnChunks()[leaf]
			least, greatest, n := summarize(t, chunk)
			nulls += n
			order := func(bound []byte, v parquet.Value) int {
				return chunk.Type().Compare(chunk.Type().Kind().Value(bound), v)
			}
			if column.Type.Kind != schema.List && (!got.Bounded || order(got.Lower, least) > 0 || order(got.Upper, greatest) < 0) {
				t.Errorf("%s has values from %v to %v, and the summary %+v", column.Name, least, greatest, got)
			}
		}
		if column.Type.Kind == schema.List {
			nulls = -1
		}
		if got.Nulls != nulls {
			t.Errorf("%s has %d nulls, and the summary says %d", column.Name, nulls, got.Nulls)
		}
		leaf++
	}
}

func TestOneRowGroupWithoutBoundsLeavesTheFileWithout(t *testing.T) {
	const rows = 6000
	s := rowtest.Schema("nan double", "last bytes", "late bigint", "padding string")
	var records []groupfile.Record
	for i := range rows {
		row := schema.Row{}.AppendFloat64(1).AppendString("a")
		if i == rows/2 {
			row = schema.Row{}.AppendFloat64(math.NaN()).AppendString(strings.Repeat("\xff", 99))
		}
		if i == rows-1 {
			row = row.AppendInt(7)
		} else {
			row = row.AppendNull(schema.Int64)
		}
		records = append(records, groupfile.Record{Key: keyOf(i), Row: row.AppendString(strings.Repeat(string(keyOf(i)), 100))})
	}
	columns := summaryOf(t, s, encode(t, s, records)).Columns
	if columns[0].Bounded || columns[1].Bounded {
		t.Errorf("bounds leave out a NaN or the last bytes: %+v", columns[:2])
	}
	// Row groups of nulls need no bounds.
	if late := columns[2]; !late.Bounded || late.Lower[0] != 7 || late.Nulls != rows-1 {
		t.Errorf("a column with one value has %+v", late)
	}
}
