package ingest_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/source/tabular"
)

const byID, keyless = "defaults: {key: [id]}", "defaults: {keyless: true}"

func (f *fixture) loadFiles(req ingest.Request, options tabular.Options, contents ...string) (ingest.Answer, error) {
	var files []ingest.File
	for i, content := range contents {
		name := fmt.Sprintf("%c.csv", 'a'+i)
		form, err := tabular.FormOf("", []byte(content), name)
		if err != nil {
			return ingest.Answer{}, err
		}
		files = append(files, ingest.File{Name: name, Form: form, Content: io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))})
	}
	return f.LoadFiles(f.Context(), req, files, options, func(ingest.Answer) {})
}

// describe gives a table's columns and rows.
func (f *fixture) describe(table string) string {
	var columns []string
	for _, c := range f.view(table).Schema().Columns {
		columns = append(columns, c.Name+" "+c.Type.String())
	}
	return strings.Join(columns, ", ") + "\n" + strings.Join(f.rows(table), "\n")
}

// loaded loads files into table t, and gives the table and the notes, or the error.
func (f *fixture) loaded(options tabular.Options, contents ...string) string {
	existed := len(f.tables()) > 0
	answer, err := f.loadFiles(ingest.Request{Table: "t"}, options, contents...)
	if err == nil {
		return strings.Join(append([]string{f.describe("t")}, answer.Notes...), "\n")
	}
	if !existed && len(f.tables()) > 0 {
		f.Errorf("a table is left after: %v", err)
	}
	return "refused: " + err.Error()
}

func TestACSVAsPeopleSaveItGivesTheSameTable(t *testing.T) {
	const clean = "id,name,zip,total,day,at\n" +
		"1,Zoë,02134,1234.5,2026-01-02,2026-01-02 00:05:00\n" +
		"2,,10001,-0.25,2026-03-14,2026-03-14 13:00:00\n"
	const want = "id bigint, name string, zip string, total double, day date, at timestamp\n" +
		`{"id":1,"name":"Zoë","zip":"02134","total":1234.5,"day":"2026-01-02","at":"2026-01-02T00:05:00.000000"}` + "\n" +
		`{"id":2,"name":null,"zip":"10001","total":-0.25,"day":"2026-03-14","at":"2026-03-14T13:00:00.000000"}`
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(",", "\t", "\n", "\r\n"))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, clean)
	_ = zipper.Close()
	for name, text := range map[string]string{
		"clean": clean, "UTF-16": utf16, "gzip": zipped.String(),
		"byte-order mark":    "\ufeff" + clean,
		"CRLF":               with("\n", "\r\n"),
		"CR":                 with("\n", "\r"),
		"no last line end":   strings.TrimSpace(clean),
		"pipes":              with(",", "|"),
		"sep=":               "sep=~\r\n" + with(",", "~"),
		"decimal commas":     with(",", ";", "1234.5", "1.234,5", ".", ","),
		"thousands":          with("1234.5", `"1,234.50"`),
		"no-break thousands": with(",", ";", "1234.5", "1\u00a0234,5", "-0.25", "−0,25"),
		"accountant's minus": with("-0.25", "(0.25)"),
		"empty rows":         "\n,,,,,\n" + with("\n", "\n\n,,,,,\n") + "\x1a",
		"title":              "Sales, by shop; 2026\nas of today\n\n" + clean,
		"padded title":       "Sales,,,,,\n,,,,,\n" + clean,
		"trailing delimiter": with("\n", ",\n"),
		"empty first column": "," + with("\n", "\n,"),
		"spaces":             with(",", ", ", "Zoë", `"Zoë"`),
		"all in quotes":      `"` + strings.TrimSuffix(with(",", `","`, "\n", "\"\n\""), `"`),
		"two files joined":   with("\n2,", "\n\ufeffid,name,zip,total,day,at\n2,"),
		"Excel's text":       with("02134", `="02134"`),
		"American dates":     with("2026-01-02", "1/2/2026", "2026-03-14", "3/14/2026", "00:05:00", "12:05 AM", "13:00:00", "1:00:00 PM"),
		"European dates":     with("2026-01-02", "02.01.2026", "2026-03-14", "14.03.2026"),
		"named months":       with("2026-01-02", "2 Jan 2026", "2026-03-14", "14-Mar-2026"),
	} {
		for _, settings := range []string{byID, keyless} {
			if name == "title" && settings == keyless {
				continue // Its comma makes it a header, which TestCSVValues has refused.
			}
			f := newFixture(t, settings, ingest.Options{})
			if got := f.loaded(tabular.Options{}, text); strings.HasPrefix(got, "refused") || f.describe("t") != want {
				t.Errorf("%s under %s gives\n%s", name, settings, got)
			}
		}
	}
}

func TestCSVValues(t *testing.T) {
	var late strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&late, "%d,%[1]d,\n", i)
	}
	type options = tabular.Options
	for _, c := range []struct {
		settings string
		options  options
		// text may hold several files, with a form feed between them. want lists parts of the outcome.
		text, want string
	}{
		{text: "id,v\n1,9223372036854775807", want: `v bigint & "v":9223372036854775807`},
		{text: "id,v\n1,9223372036854775808", want: `decimal(38,0) & "9223372036854775808"`},
		{text: "id,v\n1,9007199254740993\n2,0.5", want: `decimal(38,1) & "9007199254740993.0"`},
		{text: "id,v\n1," + strings.Repeat("9", 39), want: "v string & is text"},
		{text: "id,v\n1,1e-7\n2,NaN\n3,.5", want: `v double & 1e-07 & "NaN" & 0.5`},
		{text: "id,v\n1,+4917012\n2,123 456 789", want: `v string & "+4917012"`},
		{text: "id,v\n1,10.100.200.100", want: "v string"},
		{text: "id,v\n1.1,a\n1.10,b", want: `id string & "1.1" & "1.10"`},
		{text: "id,v\n1.0,a\n2.0,b", want: `id bigint & "id":2,`},
		{text: "id,v,w\n1,9007199254740993.0,-2.00", want: `v bigint, w double & "v":9007199254740993,"w":-2}`},
		{text: "ID,v\n1,TRUE\n2,false", want: "id bigint, v boolean"},
		{text: "id,a,b\n" + late.String() + "5000,A7,0.5", want: `a string, b double & "a":"17" & because of "A7" on line 5002`},
		{text: "id,v\n1,1\fid,v\n2,1.5\fv,id\nx,3", want: `v string & "v":"1.5"`},
		{text: "id,v,none\n1,\"\",\n2,,\n3, a ,", want: `v string, none unknown & 1,"v":"" & 2,"v":null & " a "`},
		{text: "id,v\r\n1,\"a\r\n\"\"b\"\"\"\r\n2,5\" disk\r\n", want: `"a\r\n\"b\"" & "5\" disk"`},
		{text: "id,v\n1,2026-01-02T03:04:05+01:00\n2,2026-01-02 03:04:05 UTC", want: "timestamptz & 02:04:05.000000Z"},
		{text: "id,v\n1,2026-01-02T03:04:05Z\n2,2026-01-02 03:04:05", want: "v string & some have none"},
		{text: "id,v\n1,2026-01-02 03:04:05.1234567", want: "v timestamp & 05.123456\" & cut off"},
		{text: "id,v\n1,'=1\n2,'tis", want: `"=1" & "'tis" & --raw keeps`},
		{text: "id,v\n1,'=1", options: options{Raw: true}, want: `"'=1"`},
		{text: "id,v,paid_on\n1,$5,46024", want: `"$5" & as written & count of days`},
		{text: "id,_hoodie_is_deleted\n1,false\n2,false\n1,true", want: "id bigint\n{\"id\":2}"},

		{text: "id;v\n1;1.234", want: `refused & "1.234" on line 2 of a.csv & --decimal`},
		{text: "id;v\n1;1.234", options: options{Decimal: ","}, want: `"v":1234}`},
		{text: "id;v;w\n1;1.234;0,5", want: `"v":1234,"w":0.5`},
		{text: "id,v\n1,\"1,234\"", want: "refused & two ways"},
		{text: "id,v\n1,\"1,10\"", want: "refused & --column v=string"},
		{text: "id,v\n1,01/02/2026", want: "refused & --dates dmy"},
		{text: "id,v\n1,01/02/2026", options: options{Dates: "dmy"}, want: "2026-02-01"},
		{text: "id,v,w\n1,01/02/2026,12/31/2026", want: "2026-01-02"},
		{text: "id,v\n1,5\n2,\\N", want: `refused & --null '\N'`},
		{text: "id,v\n1,5\n2,\\N", options: options{Nulls: []string{`\N`}}, want: `v bigint & "v":null`},
		{text: "id,v\n1,NA\n2,EU", want: `"NA"`},
		{text: "id,v\n1,123\n2,1.23457E+15", want: "refused & has rounded"},

		{text: "id,v,v\n1,2,3", want: "refused & columns 2 and 3"},
		{settings: "defaults: {key: [id], columns: {prise: string}}", text: "id,price\n1,2", want: `declared for "prise" & did you mean "price"`},
		{text: "id,,v\n1,2,3", want: "refused & column 2 has no name"},
		{text: "id,v\n1,a\n2,b,c", want: "refused & line 3 has 3 cells"},
		{text: "id,v\n1,a\n2", want: "refused & line 3 has only 1"},
		{text: "id,v\n1,\"a\n2,b\n", want: "refused & line 2 has a quote"},
		{text: "id,v\n1,\"a\" b\n2,\"c\"\n", want: "refused & line 2 has a quote"},
		{text: "id,v\n1,a\n2,Zo\xeb", want: "refused & line 3 is not UTF-8"},
		{text: "i\x00d\x00", want: "refused & UTF-16"},
		{text: "PK\x03\x04", want: "refused & workbook"},
		{text: "\n", want: "refused & empty"},
		{text: "1,a\n2,b", want: `refused & the key is "id"`},
		{text: "id,v\n1,2\nTotal,2", want: "refused & line 3 & total"},
		{text: "id,v\n1,2\nSource: the shop,", want: "refused & remark"},
		{text: "id,v\n1,a\fid,v\n2,b\n,c", want: `refused & b.csv: line 3: key column "id" is null`},
		{settings: keyless, text: "1,a\n2,b", want: "refused & looks like a value"},
		{settings: keyless, text: "Sales, by shop\nid,v,w\n1,2,3", want: "refused & --header-line"},
		{settings: keyless, text: "Sales, by shop\nid,2026\n1,2", options: options{HeaderLine: 2}, want: `"2026":2`},
		{settings: keyless, text: "name\na;b\nc\nc", want: "name string\n" + `{"name":"a;b"}` + "\n" + `{"name":"c"}` + "\n" + `{"name":"c"}`},
		{settings: "defaults: {}", text: "id\n1", want: "refused & --key"},
		{
			settings: `defaults: {key: [id], columns: {id: int, a: "decimal(6,2)", b: boolean, c: {type: timestamp, encoding: seconds}, d: json}}`,
			text:     "id;a;b;c;d\n007;1.234,5;t;86400;[1]", want: `{"id":7,"a":"1234.50","b":true,"c":"1970-01-02T00:00:00.000000","d":[1]}`,
		},
		{settings: "defaults: {key: [id], columns: {v: date}}", text: "id,v\n1,soon", want: `refused & line 2: column "v"`},
	} {
		if c.settings == "" {
			c.settings = byID
		}
		got := newFixture(t, c.settings, ingest.Options{}).loaded(c.options, strings.Split(c.text, "\f")...)
		for want := range strings.SplitSeq(c.want, " & ") {
			if !strings.Contains(got, want) || strings.HasPrefix(got, "refused") != strings.HasPrefix(c.want, "refused") {
				t.Errorf("%.80q gives %.400s\nwhich lacks %s", c.text, got, want)
			}
		}
	}
}

func TestALaterCSVFollowsTheTable(t *testing.T) {
	f := newFixture(t, byID, ingest.Options{})
	for _, step := range [][2]string{
		{"id,code,n\n1,A,1", `"code":"A"`},
		{"id,Code,n\n2,10,2.5", "id bigint, code string, n double\n"},
		{"id,code,n\n3,x,3\n007,x,3", `refused: a.csv: line 3: column "id"`},
		{"id,more\n1,true", `a.csv lacks the table's columns ["code" "n"]`},
	} {
		if got := f.loaded(tabular.Options{}, step[0]); !strings.Contains(got, step[1]) || strings.Contains(got, `"id":3`) {
			t.Errorf("%q gives %s", step[0], got)
		}
	}
	for _, step := range [][3]string{{"delete", "id\n1", `{"id":2,`}, {"insert_overwrite_table", "id\n9", `{"id":9,`}} {
		_, err := f.loadFiles(ingest.Request{Table: "t", Op: step[0]}, tabular.Options{}, step[1])
		if rows := f.rows("t"); err != nil || len(rows) != 1 || !strings.HasPrefix(rows[0], step[2]) {
			t.Errorf("%s gives %v, %v", step[0], rows, err)
		}
	}
}

func TestALoadSaysWhatItLeftOut(t *testing.T) {
	for _, c := range [][3]string{
		{"a.csv", "id,v\n", "no rows"},
		{"sales/year=2026/a.csv", "id,v\n1,2\n", `column "year" is only in the names of folders`},
		{"sales/year=2026/a.csv", "id,year\n1,2026\n", ""},
	} {
		f := newFixture(t, byID, ingest.Options{})
		file := ingest.File{Name: c[0], Form: tabular.CSV, Content: io.NewSectionReader(strings.NewReader(c[1]), 0, int64(len(c[1])))}
		answer, err := f.LoadFiles(f.Context(), ingest.Request{Table: "t"}, []ingest.File{file}, tabular.Options{}, func(ingest.Answer) {})
		if notes := strings.Join(answer.Notes, "\n"); err != nil || !strings.Contains(notes, c[2]) || c[2] == "" && notes != "" {
			t.Errorf("%s with %q gives %q, %v", c[0], c[1], notes, err)
		}
	}
}

func TestAFileOfManyCommitsIsCheckedBeforeTheFirst(t *testing.T) {
	f := newFixture(t, keyless, ingest.Options{Memory: 4 << 20})
	const rows = 3000
	text := "id,day\n" + strings.Repeat("1,2026-01-02\n", rows)
	f.restart("defaults: {keyless: true, columns: {day: date}}")
	if got := f.loaded(tabular.Options{}, text+"1,never"); !strings.Contains(got, "refused: a.csv: line 3002") {
		t.Errorf("got %.200s", got)
	}
	for _, replays := range []int{0, rows} {
		answer, err := f.loadFiles(ingest.Request{Table: "t", IdempotencyKey: "once"}, tabular.Options{}, text)
		if err != nil || answer.Received != rows || answer.Skipped["replay"] != replays || len(f.rows("t")) != rows {
			t.Errorf("got %+v, %v", answer, err)
		}
	}
	if _, err := f.loadFiles(ingest.Request{Table: "t", Op: "insert_overwrite_table"}, tabular.Options{}, text); err == nil || len(f.rows("t")) != rows {
		t.Errorf("an overwrite of several commits gives %v", err)
	}
}

func (f *fixture) export(table, name string, raw bool) string {
	format, err := encode.Choose(name, raw)
	f.check(err)
	scan, err := query.OpenScan(f.Context(), f.lake, query.ScanQuery{Table: table})
	f.check(err)
	var file strings.Builder
	f.check(format.Write(f.Context(), &file, scan.Export(&query.Page{})))
	return file.String()
}

func TestOurExportsLoadBack(t *testing.T) {
	const columns = `columns: {i: int, f: float, d: double, m: "decimal(30,4)", b: bytes, day: date, clock: time, at: timestamp, tz: timestamptz,
		j: json, s: string, list: "array<decimal(4,1)>", clocks: "array<time>", docs: "array<json>"}`
	f := newFixture(t, "{defaults: {key: [id]}, tables: {t: {"+columns+"}, csv: {"+columns+"}, raw: {"+columns+"}}}", ingest.Options{})
	rows := []byte(`{"id":1,"ok":true,"i":-1,"f":0.1,"d":1e300,"m":"-12345678901234567890.1234","b":"+/8=","day":"-0044-03-15","clock":"-838:59:59",
		"at":"9999-12-31T23:59:59.999999","tz":"1969-12-31T23:59:59.5Z","j":{"a":[1,"="]},"s":"","list":[1.5,null],"clocks":["25:00:00"],"docs":[{},"x"],"none":null}
		{"id":2,"f":"NaN","d":"-Infinity","day":"infinity","at":"-infinity","b":"","j":"text","list":[]} {"id":3,"j":-1}`)
	for i, text := range []string{"=1", "'=1", "''-", " a ", "a\r\nb", `"`, "NULL", `="x"`, "007", "\x00", "1,5"} {
		rows = fmt.Appendf(rows, "\n"+`{"id":%d,"s":%s}`, 10+i, strings.Replace(fmt.Sprintf("%q", text), `\x00`, `\u0000`, 1))
	}
	f.mustPost(ingest.Request{Table: "t", Input: "rows"}, rows)
	for table, file := range map[string]string{"csv": f.export("t", "csv", false), "raw": f.export("t", "csv", true), "parquet": f.export("t", "parquet", false)} {
		_, err := f.loadFiles(ingest.Request{Table: table}, tabular.Options{Raw: table == "raw"}, file)
		f.check(err)
		if got, want := f.describe(table), f.describe("t"); got != want {
			t.Errorf("through %s:\n%s\nwant\n%s", table, got, want)
		}
	}
}

func TestNestedParquet(t *testing.T) {
	type point struct {
		X    *int32   `parquet:"x"`
		Tags []string `parquet:"tags,list"`
	}
	type row struct {
		ID     uint64           `parquet:"id"`
		Bare   []int32          `parquet:"bare"`
		Grid   [][]int64        `parquet:"grid,list"`
		Points []point          `parquet:"points,list"`
		Sizes  map[int32]*point `parquet:"sizes"`
	}
	var file strings.Builder
	f := newFixture(t, byID, ingest.Options{})
	f.check(parquet.Write(&file, []row{
		{ID: 1<<64 - 1, Bare: []int32{1, 2}, Grid: [][]int64{{1}, {}, {2, 3}}, Points: []point{{new(int32(1)), []string{"a", "b"}}, {}}, Sizes: map[int32]*point{7: nil}},
		{},
	}))
	const want = `id decimal(20,0), bare array<int>, grid json, points json, sizes json
{"id":"0","bare":[],"grid":[],"points":[],"sizes":{}}
{"id":"18446744073709551615","bare":[1,2],"grid":[[1],[],[2,3]],"points":[{"x":1,"tags":["a","b"]},{"x":null,"tags":[]}],"sizes":{"7":null}}`
	if got := f.loaded(tabular.Options{}, file.String()); got != want {
		t.Errorf("got %s", got)
	}

	// A damaged file may load, since few writers add checksums. It must not crash, nor leave a table if it is refused.
	rng, refused := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		damaged := slices.Clone([]byte(file.String()))
		damaged[5+rng.IntN(len(damaged)-5)] ^= 1 << rng.IntN(8)
		f := newFixture(t, byID, ingest.Options{})
		if _, err := f.loadFiles(ingest.Request{Table: "t"}, tabular.Options{}, string(damaged)); err != nil {
			refused++
			if len(f.tables()) > 0 {
				t.Errorf("a table is left after: %v", err)
			}
		}
	}
	if got := newFixture(t, byID, ingest.Options{}).loaded(tabular.Options{}, file.String()[:file.Len()/2]); refused == 0 || !strings.Contains(got, "whole") {
		t.Errorf("%d damaged files were refused, and half a file gives %s", refused, got)
	}
}
