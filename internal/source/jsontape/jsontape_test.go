package jsontape_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// FuzzParse holds the tape to encoding/json: the same texts are valid, and mean the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e+3,true,false,null],"b\u00e9":{"c":"line\n\"q\" \\"},"":{}}`, ` [ { "a" : "b c" } , [ ] ] `,
		`"naïve 雪 🙂 and more than eight bytes"`, `"\ud83d\ude42"`, `9223372036854775807`, `-9223372036854775808`, `9223372036854775808`,
		`[987654321098765432,9876543210987654,987654321,98765432,9,0,10]`,
		`{"a":1,}`, `[1,]`, `[,1]`, `{"a" 1}`, `01`, `1.`, `-`, `1e`, `"\x"`, `"\u12"`, "\"a\nb\"", "\"\xff\"", `nul`, `{} {}`, ``, `{"a":1]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var tape jsontape.Tape
		v, err := tape.Parse(text)
		if errors.Is(err, jsontape.ErrLimit) {
			return
		}
		if valid := json.Valid(text) && utf8.Valid(text); valid != (err == nil) {
			t.Fatalf("valid is %v, but Parse gives %v", valid, err)
		}
		if err != nil {
			return
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, text); err != nil || compact.String() != string(v.AppendCompact(nil)) {
			t.Errorf("compact form is %s, want %s", v.AppendCompact(nil), &compact)
		}
		var want any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		// The two differ on what follows half of a surrogate pair.
		if got := rebuild(t, v); !reflect.DeepEqual(got, want) && !bytes.Contains(bytes.ToLower(text), []byte(`\ud`)) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	})
}

func rebuild(t *testing.T, v jsontape.Value) any {
	switch v.Kind() {
	case jsontape.Bool:
		return string(v.Raw()) == "true"
	case jsontape.Number:
		want, err := strconv.ParseInt(string(v.Raw()), 10, 64)
		if got, ok := v.Int(); !bytes.Contains(v.Raw(), []byte(".")) && (ok != (err == nil) || ok && got != want) {
			t.Errorf("Int of %s is %d, %v", v, got, ok)
		}
		return json.Number(v.Raw())
	case jsontape.String:
		return string(v.Text())
	case jsontape.Array:
		items := []any{}
		for item := range v.All() {
			items = append(items, rebuild(t, item))
		}
		return items
	case jsontape.Object:
		members := map[string]any{}
		for member := range v.All() {
			members[string(member.Name())] = rebuild(t, member)
		}
		return members
	default:
		return nil
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	var tape jsontape.Tape
	if _, err := tape.Parse(nested(jsontape.MaxDepth)); err != nil {
		t.Error(err)
	}
	for _, text := range [][]byte{nested(jsontape.MaxDepth + 1), []byte("[" + strings.Repeat("0,", jsontape.MaxValues) + "0]")} {
		if _, err := tape.Parse(text); !errors.Is(err, jsontape.ErrLimit) {
			t.Errorf("%.20s gives %v", text, err)
		}
	}
}

func TestAKnownSchemaIsSkipped(t *testing.T) {
	const known = `{not read at all}`
	tape := jsontape.Tape{Skip: func([]byte) int { return len(known) }}
	v, err := tape.Parse([]byte(`{"schema":` + known + `,"payload":7}`))
	if err != nil || string(v.Get("schema").Raw()) != known || string(v.Get("payload").Raw()) != "7" {
		t.Errorf("got %s, %v", v, err)
	}
}
