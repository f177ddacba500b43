package ingest_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func readRecords(t *testing.T, capture string) (records []ingest.Record) {
	for _, line := range readLines(t, capture) {
		r := decodeJSON[struct {
			ingest.Record
			Key, Value json.RawMessage
		}](t, string(line))
		r.Record.Key, r.Record.Value = r.Key, r.Value
		records = append(records, r.Record)
	}
	return records
}

func marshal(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// forms writes the same records in each of the ways that people bring them.
func forms(records []ingest.Record) map[string]string {
	each := func(separator string, write func(r ingest.Record) string) string {
		var texts []string
		for _, r := range records {
			texts = append(texts, write(r))
		}
		return strings.Join(texts, separator)
	}
	value := func(r ingest.Record) string { return string(r.Value) }
	record := func(r ingest.Record, valueName string, key, value, headers any) string {
		return marshal(map[string]any{"topic": r.Topic, "partition": r.Partition, "offset": r.Offset, "key": key, valueName: value, "headers": headers})
	}
	lines := each("\n", func(r ingest.Record) string {
		return record(r, "value", json.RawMessage(r.Key), json.RawMessage(r.Value), r.Headers)
	})
	pretty := each("\n", func(r ingest.Record) string {
		var out bytes.Buffer
		_ = json.Indent(&out, r.Value, "", "\t")
		return out.String()
	})
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(lines)
	encoder, _ := zstd.NewWriter(nil)
	return map[string]string{
		"records": lines, "utf-16": utf16, "gzip": gzipped(lines), "zstd": string(encoder.EncodeAll([]byte(lines), nil)),
		"windows":      "\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n\r\n") + "\r\n",
		"record array": "[" + strings.ReplaceAll(lines, "\n", ",\n") + "]",
		"base64": each("\n", func(r ingest.Record) string {
			return record(r, "value", r.Key, bytes.TrimPrefix(r.Value, []byte("null")), r.Headers)
		}),
		"kcat": each("\n", func(r ingest.Record) string {
			return record(r, "payload", string(r.Key), string(r.Value), []string{"a", "b"})
		}),
		"console": each("\n", func(r ingest.Record) string {
			return fmt.Sprintf("CreateTime:1\tPartition:%d\tOffset:%d\t%s\t%s", r.Partition, r.Offset, r.Key, r.Value)
		}) + "\nProcessed a total of 202 messages\n",
		"console with a dash": each("\n", func(r ingest.Record) string { return fmt.Sprintf("%s-%s", r.Key, r.Value) }),
		"values":              each("\n", value),
		"value array":         "[" + each(",", value) + "]",
		"pretty":              pretty,
	}
}

func TestEveryFormGivesTheSameTable(t *testing.T) {
	mysql := captures[slices.IndexFunc(captures, func(c capture) bool { return c.name == "mysql" })]
	records := readRecords(t, mysql.name)
	for name, text := range forms(records) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The small budget makes a file take many batches, and records straddle them.
			const tablesFile = "defaults: {key: [id]}"
			body, file := newFixture(t, tablesFile, ingest.Options{}), newFixture(t, tablesFile, ingest.Options{Memory: 4 << 20})
			posted := body.mustPost(ingest.Request{}, []byte(text))
			mysql.compare(t, "as a body", body.rows(mysql.table))

			batches := 0
			loaded, _, err := file.Load(t.Context(), ingest.Request{}, []io.Reader{iotest.HalfReader(strings.NewReader(text))}, func(ingest.Answer) { batches++ })
			file.check(err)
			mysql.compare(t, "as a file", file.rows(mysql.table))
			if posted.Received != len(records) || loaded.Received != len(records) || loaded.DeadLettered > 0 || batches < 2 {
				t.Errorf("posted %+v, and loaded %+v in %d batches", posted, loaded, batches)
			}
		})
	}
}

func TestAFileOfManyShapesIsLoadedInSmallerBatches(t *testing.T) {
	var rows []string
	for i := range 400 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"c%[1]d":1}`, i))
	}
	for _, text := range []string{strings.Join(rows, "\n"), "[" + strings.Join(rows, ",") + "]"} {
		f, batches := newFixture(t, "defaults: {key: [id]}", ingest.Options{Memory: 16 << 20}), 0
		_, _, err := f.Load(t.Context(), ingest.Request{Table: "t", Input: "rows"}, []io.Reader{strings.NewReader(text)}, func(ingest.Answer) { batches++ })
		f.check(err)
		if len(f.rows("t")) != len(rows) || batches < 3 {
			t.Errorf("%d rows in %d batches", len(f.rows("t")), batches)
		}
	}
}

func TestRefusedBodiesWriteNothing(t *testing.T) {
	const memory, row = 8 << 20, `{"id":1}` + "\n"
	numbered := func(count int, format string) string {
		var out strings.Builder
		for i := range count {
			fmt.Fprintf(&out, format, i)
		}
		return out.String()
	}
	for _, test := range []struct {
		body, encoding string
		kind           error
		message        string
	}{
		{strings.Repeat(" ", memory/4+1), "", lakefmt.ErrTooLarge, "LAKE_MEMORY"},
		{gzipped(strings.Repeat(" ", memory)), "gzip", lakefmt.ErrTooLarge, "once decompressed"},
		{strings.Repeat(row, memory/4096+1), "", lakefmt.ErrTooLarge, "more than 2048 records"},
		{row + `{"id":2,"v":` + strings.Repeat("[", 600), "", lakefmt.ErrTooLarge, "record 2 is over a limit: values nest"},
		{`{"__table":"t","id":1` + numbered(4096, `,"c%d":1`) + "}", "", lakefmt.ErrTooLarge, "4096 columns"},
		{numbered(2000, `{"__table":"t","id":1,"c%d":1}`), "", lakefmt.ErrTooLarge, "many shapes"},
		{numbered(257, `{"__table":"t%d","id":1}`), "", lakefmt.ErrTooLarge, "more than 256 tables"},
		{gzipped(row)[:20], "gzip", lakefmt.ErrInvalid, "cut short"},
		{"[" + row, "", lakefmt.ErrInvalid, "cut short"},
		{row, "gzip", lakefmt.ErrInvalid, "not gzip"},
		{row, "br", lakefmt.ErrInvalid, "not supported"},
		{"{\x00}\x00", "", lakefmt.ErrInvalid, "UTF-16"},
		{"{\"v\":\"caf\xe9\"}", "", lakefmt.ErrInvalid, "not UTF-8"},
	} {
		f := newFixture(t, "defaults: {key: [id]}", ingest.Options{Memory: memory})
		_, err := f.Body(t.Context(), ingest.Request{}, ingest.Body{Reader: strings.NewReader(test.body), Encoding: test.encoding})
		if !errors.Is(err, test.kind) || !strings.Contains(err.Error(), test.message) || len(f.tables()) > 0 {
			t.Errorf("%.40q gives %v and tables %v, want %q", test.body, err, f.tables(), test.message)
		}
	}
}

// Each body pauses once it holds some memory, and together they need ten times what there is.
func TestBodiesOfUnknownLengthQueueForMemory(t *testing.T) {
	const bodies, memory = 20, 4 << 20
	f := newFixture(t, "defaults: {key: [id]}", ingest.Options{Memory: memory})
	var begun, done sync.WaitGroup
	begun.Add(bodies)
	for i := range bodies {
		done.Go(func() {
			pause := readerFunc(func([]byte) (int, error) { begun.Done(); begun.Wait(); return 0, io.EOF })
			body := io.MultiReader(strings.NewReader(fmt.Sprintf(`{"id":%d}`, i)), pause, strings.NewReader(strings.Repeat("\n", memory/8)))
			if _, err := f.Body(t.Context(), ingest.Request{Table: "t"}, ingest.Body{Reader: body}); err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	if len(f.rows("t")) != bodies {
		t.Errorf("rows are %v", f.rows("t"))
	}
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// A large body is decoded in parallel, which must not show: not when a column gets its type in
// one half and meets a clash in the other, nor when a line is malformed.
func TestParallelDecodingKeepsOrder(t *testing.T) {
	const count = 4000
	for name, odd := range map[string]map[int]string{
		"plain":     {},
		"malformed": {3000: `{"id":}`, 3001: `{"id":`},
		"new type":  {10: `{"id":100,"late":1}`, 2500: `{"id":101,"late":"clash"}`, 2600: `{"id":102,"late":2}`},
		"late type": {900: `{"id":100,"late":1}`, 2500: `{"id":101,"late":"clash"}`, 2600: `{"id":102,"late":2}`},
	} {
		f := newFixture(t, "defaults: {key: [id]}", ingest.Options{})
		req := ingest.Request{Table: "t", Input: "rows"}
		f.mustPost(req, []byte(`{"id":0,"n":0}`))
		var body []byte
		for i := range count {
			if line, ok := odd[i]; ok {
				body = fmt.Appendln(body, line)
			} else {
				body = fmt.Appendf(body, `{"id":0,"n":%d}`+"\n", i)
			}
		}
		answer, err := f.post(req, body)
		f.check(err)
		var places []int
		for letter := range f.view("t").DeadLetters(t.Context()) {
			places = append(places, letter.Place.Record)
		}
		want := map[string][]int{"malformed": {3001, 3002}, "new type": {2501}, "late type": {2501}}[name]
		if rows := f.rows("t"); answer.Received != count || !slices.Equal(places, want) || !strings.HasPrefix(rows[0], `{"id":0,"n":3999`) {
			t.Errorf("%s: answer %+v, dead letters at %v, rows %v", name, answer, places, rows)
		}
	}
}

func TestABadRecordStaysWithTheOneBeforeItInAnyShare(t *testing.T) {
	for at := 1000; at <= 2000; at += 1000 {
		f := newFixture(t, "defaults: {key: [id]}", ingest.Options{})
		var body []byte
		for i := range 4000 {
			if i == at {
				body = fmt.Appendln(body, `{"x":1}`)
			} else {
				body = fmt.Appendf(body, `{"topic":"t%d","partition":0,"offset":%d,"key":{"id":1},"value":{"id":1}}`+"\n", min(i, 1), i)
			}
		}
		_, err := f.post(ingest.Request{}, body)
		f.check(err)
		letters := 0
		for range f.view("t1").DeadLetters(t.Context()) {
			letters++
		}
		if letters != 1 {
			t.Errorf("record %d leaves %d dead letters in the table of the one before it", at+1, letters)
		}
	}
}

func TestOneShareMayHoldMostOfABody(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	f := newFixture(t, "defaults: {key: [id]}", ingest.Options{Memory: 64 << 20})
	var body []byte
	for i := range 4000 {
		body = fmt.Appendf(body, `{"id":%d,"text":"%*s"}`+"\n", i, 22_000*(1-min(i/450, 1)), "")
	}
	f.mustPost(ingest.Request{Table: "t", Input: "rows"}, body)
	if rows := f.rows("t"); len(rows) != 4000 {
		t.Errorf("there are %d rows", len(rows))
	}
}

// FuzzBody checks that each record is accounted for, and that what was taken can be read and compacted.
func FuzzBody(f *testing.F) {
	for _, c := range captures {
		if lines := readLines(f, c.name); len(lines[len(lines)-1]) < 8<<10 {
			f.Add(lines[len(lines)-1], false)
		}
	}
	f.Add([]byte(`{"id":1,"a":1,"b":null}{"id":1,"a":1.5,"b":[1]}[{"id":1,"_hoodie_is_deleted":true}]`), true)
	f.Add([]byte("{\"id\":1}\t{\"op\":\"c\",\"after\":{\"id\":1}}\n{\"id\":1}\tnull\n{\"id\":\"2\",\"__deleted\":\"true\"}"), false)
	f.Add([]byte(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"a","type":"array","items":{"type":"bytes",`+
		`"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}}]},"payload":{"id":1,"a":["AQ=="]}}`), false)
	f.Fuzz(func(t *testing.T, body []byte, rows bool) {
		fx := newFixture(t, "defaults: {key: [id]}", ingest.Options{Memory: 64 << 20})
		req := ingest.Request{Table: "t"}
		if rows {
			req.Input = "rows"
		}
		answer, err := fx.post(req, body)
		if errors.Is(err, lakefmt.ErrInvalid) || errors.Is(err, lakefmt.ErrTooLarge) || errors.Is(err, lakefmt.ErrConflict) {
			return
		}
		fx.check(err)
		accounted := answer.DeadLettered + answer.Waiting
		for _, count := range answer.Skipped {
			accounted += count
		}
		for _, commit := range answer.Commits {
			accounted += int(commit.Total())
			before := fx.rows(commit.Table)
			fx.upkeep(commit.Table)
			if after := fx.rows(commit.Table); !slices.Equal(before, after) || slices.ContainsFunc(after, func(row string) bool { return !json.Valid([]byte(row)) }) {
				t.Errorf("rows are %q, and %q after compaction", before, after)
			}
		}
		// A truncate of no rows leaves no trace in the answer.
		if accounted < answer.Received && !bytes.Contains(body, []byte(`"t"`)) {
			t.Errorf("records are unaccounted for in %+v", answer)
		}
	})
}
