package aside_test

import (
	"cmp"
	"context"
	"reflect"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/aside"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

func TestLettersAreKeptOnceAndKeepTheirAge(t *testing.T) {
	indexed := map[string]*index.State{"mended": {Extra: []byte{1}}, "again": {Extra: []byte{1}}, "other": {Extra: []byte{1}}, "new": {}}
	letters := &aside.Letters{
		Files: []state.SideFile{{Ref: blob.Ref{Object: "file"}}},
		Read: func(context.Context, state.SideFile) ([]lakefmt.DeadLetter, error) {
			return []lakefmt.DeadLetter{{ID: "mended", Instant: 1}, {ID: "again", Instant: 2}, {ID: "other", Instant: 3}}, nil
		},
		Indexed: func(id string) *index.State { return indexed[id] },
	}
	if err := letters.Remove(t.Context(), []string{"mended", "again"}); err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"again", "other", "new", "new"} {
		letters.Add(lakefmt.DeadLetter{ID: id})
	}
	want := []lakefmt.DeadLetter{{ID: "other", Instant: 3}, {ID: "again", Instant: 2}, {ID: "new"}}
	if edit := letters.Edit(); !reflect.DeepEqual(letters.Kept, want) || len(edit.Remove) != 1 || edit.Add.Count != 3 || indexed["mended"].Extra != nil {
		t.Errorf("got %+v and %+v", letters.Kept, edit)
	}
}

func TestAWaitingEventSurvivesStorage(t *testing.T) {
	want := &lakefmt.Event{
		Fresh: true, Shape: &lakefmt.Shape{Schema: *rowtest.Schema("id bigint")}, Row: []byte{0}, Unavailable: []int{0},
		Position: lakefmt.Position{Log: 7}, Place: lakefmt.Place{Topic: "orders", Offset: 3}, Raw: []byte("raw"), Format: "text",
	}
	var written, read aside.Waiting
	written.Add(want, lakefmt.Put, 5)
	written.Add(want, lakefmt.Put, 6)
	stored, err := frame.AppendJSON(nil, frame.Small, &written)
	if err := cmp.Or(err, frame.OpenJSON(stored, &read)); err != nil {
		t.Fatal(err)
	}
	if got, since := read.Event(1); !reflect.DeepEqual(got, want) || since != 6 || len(read.Shapes) != 1 {
		t.Errorf("got %+v since %d, with %d shapes", got, since, len(read.Shapes))
	}
	if got, _ := written.Event(1); !reflect.DeepEqual(got, want) {
		t.Errorf("storing the event has changed it to %+v", got)
	}
}
