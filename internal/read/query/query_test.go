package query

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestAges(t *testing.T) {
	for text, age := range map[string]time.Duration{"0s": 0, "90s": 90 * time.Second, "1.5h": 90 * time.Minute, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour} {
		low := lakefmt.InstantAt(time.Now().Add(-age))
		got, err := parseTime("from", text, 0)
		if err != nil || got < low || got > lakefmt.InstantAt(time.Now().Add(-age)) {
			t.Errorf("%s: got %s and %v, want about %s", text, got, err, low)
		}
	}
	for _, text := range []string{"", "5", "d", "-2h", "1.2.3h", "2 h", "1798193700123", "+0261225101500123"} {
		if got, err := parseTime("from", text, 0); !errors.Is(err, lakefmt.ErrInvalid) {
			t.Errorf("%q: got %s and %v", text, got, err)
		}
	}
}

func TestKeysTakeTheirTextForm(t *testing.T) {
	for _, c := range []struct{ typ, text, want string }{
		{"string", `{"other":1}`, `{"other":1}`},
		{"string", `{"k":"{\"k\":1}"}`, `{"k":1}`},
		{"string", " 007", " 007"},
		{"bigint", `{"k":9007199254740993}`, "9007199254740993"},
		{"bigint", "1.5", ""},
		{"boolean", "TRUE", "true"},
		{"float", "0.10", "0.1"},
		{"decimal(4,2)", "-.5", "-0.50"},
		{"decimal(4,2)", "100", ""},
		{"decimal(4,2)", "1e999999999", ""},
		{"bytes", " A==", "+A=="},
		{"date", "1969-12-31", "1969-12-31"},
		{"date", "-infinity", "-infinity"},
		{"date", "2026-02-30", ""},
		{"time", "09:30:00.5", "09:30:00.500000"},
		{"time", "838:59:59.000000", "838:59:59.000000"},
		{"timestamp", "2026-12-01 09:30:00", "2026-12-01T09:30:00.000000"},
		{"timestamptz", "2026-12-01T09:30:00 01:00", "2026-12-01T08:30:00.000000Z"},
	} {
		typ, _ := schema.ParseType(c.typ)
		got, err := ParseKey(c.text, []string{"k"}, &schema.Schema{Columns: []schema.Column{{Name: "k", Type: typ}}})
		if c.want == "" && !errors.Is(err, lakefmt.ErrInvalid) || c.want != "" && !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s %q: got %q and %v, want %q", c.typ, c.text, got, err, c.want)
		}
	}
}

func TestACursorNoticesAnyChangedCharacter(t *testing.T) {
	state := feedState{From: "2h", Net: true, Key: new(""), After: 5, Through: 9, Instant: 7, Seq: 3, Row: &lakefmt.RowPlace{Group: 2, Key: []byte{0xff}}}
	cursor := encodeCursor(feedKind, "orders", 1, &state)
	var read feedState
	if e, err := decodeCursor(cursor, feedKind, "", &read); err != nil || e.Table != "orders" || e.ID != 1 || !reflect.DeepEqual(read, state) {
		t.Fatalf("got %+v, %+v and %v", e, read, err)
	}
	for i := range len(cursor) {
		changed := []byte(cursor)
		changed[i] ^= 1
		for _, damaged := range []string{string(changed), cursor[:max(i, 1)]} {
			if _, err := decodeCursor(damaged, feedKind, "", new(feedState)); !errors.Is(err, lakefmt.ErrInvalid) {
				t.Errorf("%s: got %v", damaged, err)
			}
		}
	}
}

func TestASpentPageStillMakesProgress(t *testing.T) {
	spent := make(chan struct{})
	close(spent)
	numbers := func(yield func(int, error) bool) { _ = yield(1, nil) && yield(2, nil) && yield(3, nil) }
	var taken []int
	next, more, err := fill(&Page{Spent: spent}, numbers, func(n int) error {
		taken = append(taken, n)
		return nil
	})
	if !slices.Equal(taken, []int{1}) || next != 2 || !more || err != nil {
		t.Errorf("took %v, and gave %d, %t and %v", taken, next, more, err)
	}
}

func FuzzUsersText(f *testing.F) {
	f.Add("1d2h")
	f.Add(`{"a":"1.5","b":"2026-12-01T09:30:00Z"}`)
	f.Add(encodeCursor(feedKind, "t", 1, feedState{}))
	s := &schema.Schema{Columns: []schema.Column{
		{Name: "a", Type: schema.Type{Kind: schema.Decimal, Precision: 38, Scale: 2}}, {Name: "b", Type: schema.Type{Kind: schema.Timestamp}},
	}}
	f.Fuzz(func(t *testing.T, text string) {
		_, asBound := parseTime("from", text, 0)
		_, asCursor := decodeCursor(text, feedKind, "t", new(feedState))
		_, asKey := ParseKey(text, []string{"a", "b"}, s)
		for _, err := range []error{asBound, asCursor, asKey} {
			if err != nil && !errors.Is(err, lakefmt.ErrInvalid) {
				t.Errorf("%q: %v is not a refusal", text, err)
			}
		}
	})
}
