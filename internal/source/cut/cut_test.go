package cut

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

func TestOnlyOneProcessMovesASourceAndOldRecordsGo(t *testing.T) {
	ctx, store, s := t.Context(), memory.New(time.Now), &Source{Name: "shop"}
	for range Kept + 5 {
		s.Cursor++
		if err := Save(ctx, store, s); err != nil {
			t.Fatal(err)
		}
	}
	again, rival := *s, *s
	again.Number, rival.Number, rival.Cursor = s.Number-1, s.Number-1, 1
	if err := Save(ctx, store, &again); err != nil {
		t.Errorf("a save whose answer was lost: %v", err)
	}
	if err := Save(ctx, store, &rival); !errors.Is(err, ErrRace) {
		t.Errorf("a rival's save: %v", err)
	}
	objects, _ := store.List(ctx, storage.Listing{Folder: folder})
	if newest, err := Load(ctx, store, "shop"); err != nil || newest.Cursor != s.Cursor || len(objects) != Kept {
		t.Errorf("%d records, of which the newest is %+v: %v", len(objects), newest, err)
	}
}

func TestADamagedCursorIsNeverUsed(t *testing.T) {
	ctx, store := t.Context(), memory.New(time.Now)
	err := Save(ctx, store, &Source{Name: "shop", Cursor: 1234})
	body, _ := store.Get(ctx, key("shop", 1))
	if err := errors.Join(err, store.Create(ctx, key("shop", 2), bytes.Replace(body, []byte("1234"), []byte("9234"), 1))); err != nil {
		t.Fatal(err)
	}
	if s, err := Load(ctx, store, "shop"); !errors.Is(err, lakefmt.ErrCorrupt) {
		t.Errorf("got %+v, %v", s, err)
	}
}
