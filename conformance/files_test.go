//go:build conformance

package conformance

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

func startFiles(t *testing.T, part string) *testbed.Python {
	python, err := testbed.StartPythonOf(part, t.TempDir(), nil, "conformance/testdata/files.py")
	check(t, err)
	t.Cleanup(func() { python.Stop() })
	return python
}

// Each file has 2,000 rows, of which the even ones have values and the odd ones nulls.
func TestParquetOfOtherWriters(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	type options = map[string]any
	for _, c := range []struct {
		writer, part string
		options      []options
		want         string
	}{
		{"pyarrow", "python", []options{{}, {"data_page_version": "2.0", "compression": "zstd", "use_dictionary": false, "store_decimal_as_integer": true}}, `
			tiny int -128
			u32 bigint 4294967295
			u64 decimal(20,0) "18446744073709551615"
			half float -1.5
			d9 decimal(9,2) "-1.25"
			d38 decimal(38,10) "-9999999999999999999999999999.0000000001"
			d50 string "111111111111111111111111111111111111111111111.5"
			day date "0001-01-01"
			t_ms time "01:02:03.004000"
			t_ns time "01:02:03.000004"
			ms timestamp "1969-12-31T23:59:58.123000"
			ns timestamptz "1969-12-31T23:59:58.123000Z"
			uuid string "00000000-0000-0000-0000-0000000000ff"
			bytes bytes ""
			category string "é"
			none unknown null
			list array<string> ["a",null]
			grid json [[1],null,[],[null,2]]
			map json {"k":{"a":null},"n":null}`},
		{"duckdb", "duckdb", []options{{"version": "V1"}, {"version": "V2"}}, `
			d4 decimal(4,1) "-1.5"
			d18 decimal(18,3) "-1.500"
			d38 decimal(38,1) "-1.5"
			day date "-infinity"
			clock time "23:59:59.500000"
			s timestamp "2026-01-02T03:04:05.000000"
			ms timestamp "2026-01-02T03:04:05.678000"
			ns timestamp "2026-01-02T03:04:05.678901"
			tz timestamptz "2026-01-02T02:04:05.000000Z"
			never timestamp "-infinity"
			uuid string "f0000000-0000-0000-0000-0000000000ff"
			json json {"a":1}
			enum string "b"
			span string "P1Y2M3DT1H1M1.5S"
			nan float "NaN"
			list array<decimal(3,1)> ["1.5",null]
			struct json {"a":["2026-01-02"],"b":{"c":0.10}}
			map json {"1":"x","2":null}`},
		// Spark's timestamps are INT96, and its legacy format has the older layouts of lists and maps.
		{"spark", "python", []options{{}, {"spark.sql.parquet.writeLegacyFormat": "true"}}, `
			d4 decimal(4,1) "-1.5"
			d30 decimal(30,2) "-1.50"
			day date "2026-01-02"
			late timestamptz "9999-12-31T23:59:59.999999Z"
			early timestamptz "1901-02-03T04:05:06.700000Z"
			ntz timestamp "2026-01-02T03:04:05.000000"
			list array<int> [1,null]
			full array<int> [1,2]
			structs json [{"a":1}]
			map json {"k":["v"]}`},
	} {
		t.Run(c.writer, func(t *testing.T) {
			python := startFiles(t, c.part)
			for _, options := range c.options {
				path := filepath.Join(t.TempDir(), "file")
				check(t, python.Call(new(any), "write_"+c.writer, map[string]any{"path": path, "options": options}))
				if parts, _ := filepath.Glob(filepath.Join(path, "part-*")); len(parts) > 0 {
					path = parts[0]
				}
				tb := table{site: inFolder(t), name: "t"}
				tb.run(t, "ingest", "t", path, "--key", "id")
				tb.expectAlternating(t, c.want)
			}
		})
	}
}

// expectAlternating takes a line for each column, with its name, its type and its value in the even rows.
func (tb table) expectAlternating(t *testing.T, want string) {
	t.Helper()
	var values, nulls string
	columns := tb.view(t).Schema().Columns
	for i, line := range strings.Split(strings.TrimSpace(want), "\n") {
		words := strings.Fields(line)
		if got := columns[i+1]; got.Name != words[0] || got.Type.String() != words[1] {
			t.Errorf("column %s is %s, want %s", got.Name, got.Type, words[:2])
		}
		values += fmt.Sprintf(",%q:%s", words[0], words[2])
		nulls += fmt.Sprintf(",%q:null", words[0])
	}
	rows := strings.Split(strings.TrimSpace(string(tb.run(t, "rows", "t"))), "\n")
	for id := range 2000 {
		if want := fmt.Sprintf(`{"id":%d%s}`, id, []string{values, nulls}[id%2]); len(rows) != 2000 || !slices.Contains(rows, want) {
			t.Fatalf("%d rows, such as\n%s\nlack\n%s", len(rows), rows[0], want)
		}
	}
}

func TestExportsInOtherReaders(t *testing.T) {
	t.Parallel()
	tb := inFolder(t).with(`tables: {t: {key: [id], columns: {i: int, f: float, m: "decimal(30,2)", b: bytes, day: date, clock: time,
  at: timestamp, tz: timestamptz, list: "array<decimal(3,1)>", flags: "array<boolean>"}}}`).serve(t, "t")
	// There are enough rows for several of Arrow's batches.
	const count = 12_000
	rows := make([]string, count)
	for id := range rows {
		rows[id] = fmt.Sprintf(`{"id":%d,"ok":%t,"i":-1,"f":0.5,"m":"-12345678901234567890.12","b":"/w==","day":"1969-12-31","clock":"25:00:00",`+
			`"at":"2026-01-02T03:04:05.678901","tz":"2026-01-02T03:04:05Z","j":{"a":1},"s":"=é\r\n","e":"","list":[-1.5,null],"flags":[true,null,false],"none":null}`, id, id%3 == 0)
		if id%7 == 1 {
			rows[id] = fmt.Sprintf(`{"id":%d}`, id)
		}
	}
	tb.post(t, "table=t&input=rows", rows...)
	tb.post(t, "table=t&input=rows", `{"id":0,"_hoodie_is_deleted":true}`)
	readers := map[string]*testbed.Python{"pyarrow": startFiles(t, "python"), "duckdb": startFiles(t, "duckdb")}
	for _, c := range []struct{ reader, form, columns, values string }{
		{
			"pyarrow", "arrow",
			"id int64, ok bool, i int32, f float, m decimal128(30, 2), b binary, day date32[day], clock duration[us], at timestamp[us], tz timestamp[us, tz=UTC], " +
				"j extension<arrow.json>, s string, e string, list list<item: decimal128(3, 1)>, flags list<item: bool>, none string",
			`-1, 0.5, "-12345678901234567890.12", "ff", "1969-12-31", 90000000000, "2026-01-02T03:04:05.678901", "2026-01-02T03:04:05.000000Z", ` +
				`"{\"a\":1}", "=é\r\n", "", ["-1.5", null], [true, null, false], null`,
		},
		{
			"pyarrow", "parquet", "id int64, ok bool, i int32, f float, m decimal128(30, 2), b binary, day date32[day], clock int64, at timestamp[us], tz timestamp[us, tz=UTC]",
			`-1, 0.5, "-12345678901234567890.12", "ff", "1969-12-31", 90000000000, "2026-01-02T03:04:05.678901", "2026-01-02T03:04:05.000000Z", ` +
				`"{\"a\":1}", "=é\r\n", "", ["-1.5", null], [true, null, false], null`,
		},
		{
			"duckdb", "parquet", "id BIGINT, ok BOOLEAN, i INTEGER, f FLOAT, m DECIMAL(30,2), b BLOB, day DATE, clock BIGINT, at TIMESTAMP, tz TIMESTAMP WITH TIME ZONE, j JSON",
			`{"a": 1}, "=é\r\n", "", [-1.5, null], [true, null, false], null`,
		},
		{"duckdb", "csv", "id BIGINT, ok BOOLEAN, i BIGINT, f DOUBLE", `"{\"a\":1}", "=é\r\n", "", "[\"-1.5\",null]", "[true,null,false]", null`},
	} {
		for route, want := range map[string]int{"/rows": count - 1, "": count + 1} {
			url := fmt.Sprintf("%s/function/cdc-query%s?table=t&format=%s&raw=%t", tb.server.URL, route, c.form, c.form == "csv")
			var got struct {
				Columns string
				Rows    []string
			}
			check(t, readers[c.reader].Call(&got, "read_"+c.reader, map[string]string{"url": url, "form": c.form}))
			if !strings.HasPrefix(got.Columns, c.columns) || len(got.Rows) != want {
				t.Fatalf("%s reads %d rows of %s from %s", c.reader, len(got.Rows), got.Columns, url)
			}
			for _, row := range got.Rows {
				var id int
				_, err := fmt.Sscanf(row, "[%d,", &id)
				start, values := fmt.Sprintf("[%d, %t, ", id, id%3 == 0), c.values
				if id%7 == 1 {
					start, values = fmt.Sprintf("[%d, ", id), strings.Repeat("null, ", 14)+"null"
				}
				if err != nil || !strings.HasPrefix(row, start) || !strings.Contains(row, values) {
					t.Fatalf("%s reads %s from %s", c.reader, row, url)
				}
			}
			if last := got.Rows[want-1]; route == "" && !strings.Contains(last, `"delete"`) {
				t.Errorf("%s reads %s as the last change", c.reader, last)
			}
		}
	}
}
