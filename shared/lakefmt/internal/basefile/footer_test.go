package basefile_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func open(t *testing.T, data []byte) *parquet.File {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	return file
}

func TestBoundsAndNullCountsAreThoseThatParquetGoComputes(t *testing.T) {
	eachWriter(t, func(t *testing.T, write writeFunc) {
		s := rowtest.EveryType()
		file := open(t, write(t, s, sample(s, 5000)))
		for g, group := range file.RowGroups() {
			for i, chunk := range group.ColumnChunks() {
				meta := file.Metadata().RowGroups[g].Columns[i].MetaData
				least, greatest, nulls := summarize(t, chunk)
				lower, upper := chunk.Type().Kind().Value(meta.Statistics.MinValue), chunk.Type().Kind().Value(meta.Statistics.MaxValue)
				above := chunk.Type().Compare(upper, greatest)
				if chunk.Type().Compare(lower, least) != 0 || above < 0 || above > 0 && len(greatest.Bytes()) <= 64 || meta.Statistics.NullCount != nulls {
					t.Errorf("%s: %v to %v with %d nulls, want %v to %v with %d", meta.PathInSchema, lower, upper, meta.Statistics.NullCount, least, greatest, nulls)
				}
			}
		}
	})
}

func summarize(t *testing.T, chunk parquet.ColumnChunk) (least, greatest parquet.Value, nulls int64) {
	t.Helper()
	pages := chunk.Pages()
	defer pages.Close()
	for left := chunk.NumValues(); left > 0; {
		page, err := pages.ReadPage()
		must(t, err)
		values := make([]parquet.Value, page.NumValues())
		n, _ := page.Values().ReadValues(values)
		left -= page.NumValues()
		for _, v := range values[:n] {
			if v.IsNull() {
				nulls++
				continue
			}
			if least.IsNull() || chunk.Type().Compare(v, least) < 0 {
				least = v.Clone()
			}
			if greatest.IsNull() || chunk.Type().Compare(v, greatest) > 0 {
				greatest = v.Clone()
			}
		}
	}
	return least, greatest, nulls
}

func TestAwkwardBounds(t *testing.T) {
	double, text, repeat := schema.Row{}.AppendFloat64, schema.Row{}.AppendString, strings.Repeat
	plain := func(f float64) string { return string(double(f)[1:]) }
	const none = "none"
	for name, test := range map[string]struct {
		column       string
		rows         []schema.Row
		lower, upper string
	}{
		"NaN":               {"double", []schema.Row{double(1), double(math.NaN()), double(2)}, none, none},
		"infinities":        {"double", []schema.Row{double(math.Inf(1)), double(math.Inf(-1))}, plain(math.Inf(-1)), plain(math.Inf(1))},
		"zero":              {"double", []schema.Row{double(0)}, plain(math.Copysign(0, -1)), plain(0)},
		"negative zero":     {"double", []schema.Row{double(math.Copysign(0, -1))}, plain(math.Copysign(0, -1)), plain(0)},
		"only nulls":        {"bigint", []schema.Row{schema.Row{}.AppendNull(schema.Int64)}, none, none},
		"empty string":      {"string", []schema.Row{text("")}, "", ""},
		"long string":       {"string", []schema.Row{text(repeat("a", 99))}, repeat("a", 64), repeat("a", 63) + "b"},
		"cut in a letter":   {"string", []schema.Row{text(repeat("€", 30))}, repeat("€", 21), repeat("€", 20) + "₭"},
		"the last letter":   {"string", []schema.Row{text("a" + repeat("\U0010ffff", 30))}, "a" + repeat("\U0010ffff", 15), "b"},
		"before surrogates": {"string", []schema.Row{text("a" + repeat("\ud7ff", 30))}, "a" + repeat("\ud7ff", 21), "b"},
		"long bytes":        {"bytes", []schema.Row{text("a" + repeat("\xff", 99))}, "a" + repeat("\xff", 63), "b"},
		"the last bytes":    {"bytes", []schema.Row{text(repeat("\xff", 99))}, none, none},
	} {
		// One copy of the rows is written PLAIN, and many through a dictionary.
		for _, copies := range []int{1, 50} {
			var records []groupfile.Record
			for i := range copies * len(test.rows) {
				records = append(records, groupfile.Record{Key: keyOf(i), Row: test.rows[i%len(test.rows)]})
			}
			stats := open(t, write(t, rowtest.Schema("a "+test.column), records)).Metadata().RowGroups[0].Columns[5].MetaData.Statistics
			lower, upper := string(stats.MinValue), string(stats.MaxValue)
			if stats.MinValue == nil && stats.MaxValue == nil {
				lower, upper = none, none
			}
			if lower != test.lower || upper != test.upper {
				t.Errorf("%s, %d times: %q to %q, want %q to %q", name, copies, lower, upper, test.lower, test.upper)
			}
		}
	}
}

func TestFieldIDsFollowPositionsInTheSchema(t *testing.T) {
	s := rowtest.Schema("a int", "untyped unknown", "b array<int>")
	metadata := open(t, write(t, s, sample(s, 1))).Metadata()
	want := map[string]int32{groupfile.CommitTimeField: 2_000_001, groupfile.FileNameField: 2_000_005, "a": 1, "b": 3, "element": 1_000_003}
	for _, element := range metadata.Schema {
		if want[element.Name] == element.FieldID {
			delete(want, element.Name)
		}
	}
	if codec := metadata.RowGroups[0].Columns[0].MetaData.Codec; len(want) > 0 || codec != format.Zstd {
		t.Errorf("codec %v, and these ids are missing: %v", codec, want)
	}
}
