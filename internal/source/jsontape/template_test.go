package jsontape_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// dump spells all that a caller can learn of a value.
func dump(v jsontape.Value) string {
	n, ok := v.Int()
	text := fmt.Appendf(nil, "%d %s %s %q %d %t (", v.Kind(), v.Raw(), v.AppendCompact(nil), v.Text(), n, ok)
	for member := range v.All() {
		if v.Kind() == jsontape.Object {
			text = append(text, member.Name()...)
		}
		text = append(append(text, ':'), dump(member)...)
	}
	return string(text) + ")"
}

// memory is what a caller might keep in a Memo: an object's members, and the text of those that are fixed.
type memory struct {
	members []jsontape.Value
	names   []string
	fixed   map[int]string
}

func remember(v jsontape.Value) memory {
	m := memory{members: slices.Collect(v.All()), fixed: map[int]string{}}
	for i, member := range m.members {
		m.names = append(m.names, string(member.Name()))
		if member.Constant() {
			m.fixed[i] = string(member.Raw())
		}
	}
	return m
}

// checkSeries holds one tape that reads all texts to a new tape for each, and counts the objects that a memo knew.
func checkSeries(t *testing.T, texts [][]byte) (known int) {
	var tape jsontape.Tape
	var memos [2]jsontape.Memo[memory]
	for _, text := range texts {
		want, wantErr := new(jsontape.Tape).Parse(text)
		// The tape must not depend on a text once it has gone on to the next.
		reused := bytes.Clone(text)
		got, err := tape.Parse(reused)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || dump(got) != dump(want) {
			t.Fatalf("%s\ngives %s, %v\n want %s, %v", text, dump(got), err, dump(want), wantErr)
		}
		for i, object := range []jsontape.Value{got, got.Get("row")} {
			if object.Kind() != jsontape.Object {
				continue
			}
			kept, ok := memos[i].Of(object)
			now := remember(object)
			if !ok {
				*kept = now
				continue
			}
			known++
			if !slices.Equal(kept.members, now.members) || !slices.Equal(kept.names, now.names) || !maps.Equal(kept.fixed, now.fixed) {
				t.Fatalf("%s is known as %v", text, *kept)
			}
		}
		clear(reused)
	}
	return known
}

func TestWhatATapeHasReadBeforeDoesNotShow(t *testing.T) {
	outlines := []string{
		`{"a":?,"row":{"id":?,"a_name_that_is_longer_than_a_word":?,"n\u00e9":?,"empty":{}},"op":"u","z":?}`,
		`{"a":?,"row":?,"op":"d"}`, `{"b":?,"row":?,"op":"d"}`, ` { "a" : ? , "row" : { "id" : ? } } `, `{"row":{"row":{"id":?}}}`, `{}`, `[?]`,
	}
	values := []string{
		`1`, `7`, `0`, `12345678`, `123456789`, `1234567890123456`, `12345678901234567`, `-3`, `2.50`, `1e3`, `null`, `true`, `false`, `""`, `"a"`,
		`"longer than eight bytes"`, `"q\"\\"`, `"雪"`, `[]`, `[1, {"id":2}]`, `[[3],"x"]`, `{"id":4}`, `01`, `1.`, `"open`, "\"\xff\"", ``, `nul`, `1,"a":2`,
	}
	known := 0
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var texts [][]byte
		for shapes, variety := 1+rng.IntN(len(outlines)), 1+rng.IntN(10); len(texts) < 100; {
			text := outlines[rng.IntN(shapes)]
			for strings.Contains(text, "?") {
				value := values[seed%8]
				if rng.IntN(variety) == 0 {
					value = values[rng.IntN(len(values))]
				}
				text = strings.Replace(text, "?", value, 1)
			}
			if rng.IntN(20) == 0 {
				text = text[:rng.IntN(len(text))]
			}
			texts = append(texts, []byte(text))
		}
		known += checkSeries(t, texts)
	}
	if known < 5000 {
		t.Errorf("memos knew only %d objects", known)
	}
}

func FuzzSeries(f *testing.F) {
	f.Add([]byte(`{"a":1,"row":{"b":"text of some length"}}|{"a":22,"row":{"b":[1]}}|{"a":null,"row":{"b":"x"}}|{"a":1,"row":{"b":"x"}`))
	f.Fuzz(func(t *testing.T, texts []byte) {
		if len(texts) < 2000 {
			checkSeries(t, bytes.Split(texts, []byte("|")))
		}
	})
}
