package framing_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/source/framing"
)

// Each text maps to its records, with ¦ between them.
var splits = map[string]string{
	"":                              "",
	"[]":                            "",
	"{}\r\n\r\n{}\r{}":              "{}¦{}¦{}",
	"\ufeff{}\n\ufeff{}\x1a":        "{}¦{}",
	`{"a":"}"}{"b":"\""} {}`:        `{"a":"}"}¦{"b":"\""}¦{}`,
	"{},\n{},\n":                    "{}¦{}",
	`[{"a":[1]}, null,{}] [{}]`:     `{"a":[1]}¦null¦{}¦{}`,
	"[\n{},\n{}\n]\n":               "{}¦{}",
	`[{},7,{"a":}]`:                 `{}¦7¦{"a":}`,
	"{\n  \"a\": [\n{}\n]\n}\n{\n}": "{\n  \"a\": [\n{}\n]\n}¦{\n}",

	// A malformed record ends before the next one.
	"{}\n{\"a\":\n{}":         `{}¦{"a":¦{}`,
	"{}\n{\"a\":[1,\n{}\n{}":  `{}¦{"a":[1,¦{}¦{}`,
	"{\"a\":\"cut\n{}":        `{"a":"cut¦{}`,
	"{}}\nnot json\n[1,2\n{}": `{}}¦not json¦[1,2¦{}`,

	// What consoles print.
	"{\"id\":1}\t{\"op\":\"c\"}\n{\"id\":1}\tnull\nProcessed a total of 2 messages": "{\"id\":1}\t{\"op\":\"c\"}¦{\"id\":1}\tnull",
	"{\"id\":1},{\"op\":\"c\"}\n{\"id\":1} null\n":                                  `{"id":1},{"op":"c"}¦{"id":1} null`,
	`{"op":"c"},{"op":"u"}`: `{"op":"c"}¦{"op":"u"}`,
}

// split feeds a splitter the text in pieces of a size.
func split(text string, size int) (records []string, err error) {
	var (
		splitter framing.Splitter
		held     []byte
	)
	for final := false; !final && err == nil; {
		n := min(size, len(text))
		final = n == len(text)
		var found [][]byte
		found, held, err = splitter.Split(append(held, text[:n]...), final, 1<<20)
		for _, record := range found {
			records = append(records, string(record))
		}
		text = text[n:]
	}
	return records, err
}

func TestSplit(t *testing.T) {
	for text, want := range splits {
		if got, err := split(text, len(text)); err != nil || strings.Join(got, "¦") != want {
			t.Errorf("%q splits into %q, %v; want %q", text, got, err, want)
		}
	}
	if _, err := split(`[{},{}`, 100); err == nil {
		t.Error("an array that was cut short is accepted")
	}
}

// FuzzSplit checks that the records depend neither on how the text arrives nor on the quick guess.
func FuzzSplit(f *testing.F) {
	for text := range splits {
		f.Add(text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		want, wantErr := split(text, len(text))
		if got, err := split(text, int(size)+1); (err == nil) != (wantErr == nil) || err == nil && !slices.Equal(got, want) {
			t.Errorf("in pieces: %q, %v; whole: %q, %v", got, err, want, wantErr)
		}
		lines, _, ok := new(framing.Splitter).Lines([]byte(text), true, 1<<20)
		if ok && !slices.ContainsFunc(lines, func(line []byte) bool { return !json.Valid(line) }) &&
			!slices.EqualFunc(lines, want, func(line []byte, record string) bool { return string(line) == record }) {
			t.Errorf("the guess is %q, but the records are %q", lines, want)
		}
		for _, record := range want {
			framing.Keyed([]byte(record))
		}
	})
}

func TestKeyed(t *testing.T) {
	for line, want := range map[string]string{
		"{\"id\":1}\tnull":  `{"id":1}¦null`,
		`{"id":1}-{"op":1}`: `{"id":1}¦{"op":1}`,
		`null | {"op":1}`:   `null¦{"op":1}`,
		"CreateTime:17\tPartition:0\tOffset:5\tNO_HEADERS\t{}\t{\"op\":1}": `{}¦{"op":1}`,
		"Offset:5\t{\"op\":1}": `¦{"op":1}`,
	} {
		if _, key, value, ok := framing.Keyed([]byte(line)); !ok || string(key)+"¦"+string(value) != want {
			t.Errorf("%q gives %q and %q, want %q", line, key, value, want)
		}
	}
}

func TestTheLinesOfALongTextAreItsRecords(t *testing.T) {
	const count = 40_000
	var text []byte
	for i := range count {
		text = fmt.Appendf(text, "{\"n\":%d,\"pad\":\"%*s\"}\r\n", i, i%100, "")
	}
	text = append(text, `{"last":1}`...)
	for _, most := range []int{10, count * 3 / 4, 2 * count} {
		for _, final := range []bool{false, true} {
			got, gotRest, ok := new(framing.Splitter).Lines(text, final, most)
			want, wantRest, err := new(framing.Splitter).Split(text, final, most)
			if err != nil || !ok || !slices.EqualFunc(got, want, bytes.Equal) || !bytes.Equal(gotRest, wantRest) {
				t.Errorf("at most %d, final %t: %d lines and %d bytes left, want %d and %d", most, final, len(got), len(gotRest), len(want), len(wantRest))
			}
		}
	}
}
