package tabular

import (
	"bytes"
	"io"
	"path"
	"strings"

	"github.com/cdclake/cdclake/internal/source/framing"
)

// Form is a kind of file. The zero value is JSON, which this package does not read.
type Form string

// The forms. A CSV may have any delimiter, and a TSV has tabs.
const (
	CSV     Form = "csv"
	TSV     Form = "tsv"
	Parquet Form = "parquet"
)

// SampleSize is how much of an input's start FormOf can use.
const SampleSize = 64 << 10

// FormOf tells an input's form from what the user named, its first bytes and its file's name. Any may be empty.
func FormOf(named string, start []byte, fileName string) (Form, error) {
	text := sampleText(start)
	switch isParquet := hasPrefix(start, "PAR1\x15", "PARE"+"\x15"); {
	case named == string(CSV) && isParquet, named == string(TSV) && isParquet:
		return "", invalid("this is a Parquet file, not %s: leave out --input", named)
	case isParquet, named == string(Parquet):
		return Parquet, nil
	case hasPrefix(text, "PAR1\x15"):
		return "", invalid("this is a compressed Parquet file: decompress it first")
	case hasPrefix(start, "PK\x03\x04", "\xd0\xcf\x11\xe0"):
		return "", invalid("this is a workbook or a ZIP archive: save the sheet as CSV in UTF-8, or unpack the archive")
	case hasPrefix(start, "ARROW1", "\xff\xff\xff\xff"):
		return "", invalid("this is an Arrow file, which cannot be ingested: write it as Parquet")
	case named == string(CSV), named == string(TSV):
		return Form(named), nil
	case hasJSON(text):
		return "", nil
	}
	switch path.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(fileName), ".gz"), ".zst")) {
	case ".parquet":
		return Parquet, nil
	case ".csv", ".tsv", ".tab":
		return CSV, nil
	}
	if named == "" && isDelimited(text) {
		return CSV, nil
	}
	return "", nil
}

func hasPrefix(text []byte, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if bytes.HasPrefix(text, []byte(prefix)) {
			return true
		}
	}
	return false
}

// sampleText returns as much of a text as its first bytes hold.
func sampleText(start []byte) []byte {
	r, err := framing.Open(bytes.NewReader(start), "")
	if err != nil {
		return nil
	}
	text, _ := framing.Fill(io.LimitReader(r, SampleSize), make([]byte, 0, SampleSize), SampleSize) // The sample may end anywhere.
	return text
}

// hasJSON reports a text whose first line starts a record, alone or in an array.
func hasJSON(text []byte) bool { return hasPrefix(bytes.TrimLeft(text, " \t\r\n["), "{") }

// isDelimited reports a text that has cells, and nothing of what Kafka's consoles print: an object outside quotes, or a tombstone.
func isDelimited(text []byte) bool {
	const enough = 20
	delimited, lines := false, 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		beforeQuote, _, _ := bytes.Cut(line, []byte(`"`))
		if bytes.ContainsRune(beforeQuote, '{') || lines == 0 && (bytes.ContainsRune(line, '{') || bytes.HasSuffix(line, []byte("null"))) {
			return false
		}
		delimited = delimited || bytes.ContainsAny(line, delimiters)
		lines++
		if lines == enough {
			break
		}
	}
	return delimited
}
