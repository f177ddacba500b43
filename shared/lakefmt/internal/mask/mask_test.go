package mask_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func set(t testing.TB, key mask.Secret, m lakefmt.Mask) *mask.Set {
	s, err := mask.New(&state.State{}, &lakefmt.Config{Mask: lakefmt.Masks{"c": m}}, mask.Options{Key: key})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func column(t *testing.T, spec string) *schema.Schema {
	typ, err := schema.ParseType(spec)
	if err != nil {
		t.Fatal(err)
	}
	return &schema.Schema{Columns: []schema.Column{{Name: "c", Type: typ}}}
}

// The value is from Python's hmac, by the rule in docs/format.md.
const sevenHashed = "eaf4c1b3517e9cdd1ed95dfcafd60b956308c3a44b97a5b9"

func TestAValueHasOneHashInEveryType(t *testing.T) {
	var row schema.Row
	for spec, row := range map[string]schema.Row{
		"int": row.AppendInt(7), "bigint": row.AppendInt(7), "double": row.AppendFloat64(7), "decimal(2,1)": row.AppendValue(schema.Decimal, schema.Value{70}),
		"string": row.AppendString("7"), "json": row.AppendString(`"7"`),
	} {
		got, err := set(t, "key", lakefmt.MaskHash).Compile(column(t, spec)).Row(row)
		if want := schema.Row(nil).AppendString(sevenHashed); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: got %q and %v, want %q", spec, got, err, want)
		}
	}
}

func TestOnlyTheKeysOwnHashesPassUnchanged(t *testing.T) {
	for key, text := range map[mask.Secret]string{"another": sevenHashed, "key": strings.Repeat("0", lakefmt.HashedLength)} {
		if got := set(t, key, lakefmt.MaskHash).AppendText(nil, lakefmt.MaskHash, []byte(text)); string(got) == text {
			t.Errorf("%s was stored clear", text)
		}
	}
}

func TestAnOlderTypeThatCannotHoldTheMaskIsNull(t *testing.T) {
	got, err := set(t, "key", lakefmt.MaskHash).CompileInPlace(column(t, "int")).Row(schema.Row(nil).AppendInt(7))
	if err != nil || !bytes.Equal(got, schema.Row(nil).AppendNull(schema.Int32)) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestTheKeyDoesNotPrint(t *testing.T) {
	if text := fmt.Sprintf("%v %+[1]v", mask.Options{Key: "hunter2"}); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func FuzzMasksAreIdempotent(f *testing.F) {
	for _, text := range []string{"", "a", "abcd", "äbcdé", "****", "*1234", sevenHashed} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range []lakefmt.Mask{lakefmt.MaskHash, "keep_last(1)", "keep_last(4)"} {
			s := set(t, "key", m)
			once := s.AppendText(nil, m, []byte(strings.ToValidUTF8(text, "?")))
			if twice := s.AppendText(nil, m, once); !bytes.Equal(once, twice) {
				t.Errorf("%s of %q is %q, and then %q", m, text, once, twice)
			}
		}
	})
}

func BenchmarkHash(b *testing.B) {
	s, text, out := set(b, "key", lakefmt.MaskHash), []byte("ann@example.com"), []byte(nil)
	for b.Loop() {
		out = s.AppendText(out[:0], lakefmt.MaskHash, text)
	}
}
