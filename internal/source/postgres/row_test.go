package postgres

import (
	"bytes"
	"slices"
	"testing"

	"github.com/jackc/pglogrepl"
)

func TestAnUpdateIsParsedAsPglogreplDoesAndRefusedIfCutShort(t *testing.T) {
	update := []byte("U\x00\x00\x01\x02" + "K\x00\x02t\x00\x00\x00\x017n" + "N\x00\x03t\x00\x00\x00\x02abut\x00\x00\x00\x00")
	theirs, err := pglogrepl.Parse(update)
	if err != nil {
		t.Fatal(err)
	}
	ours, err := parseOutput(update)
	if err != nil {
		t.Fatal(err)
	}
	got, want := ours.(*RowMessage), theirs.(*pglogrepl.UpdateMessage)
	if got.RelationID != want.RelationID || len(got.Old.Columns) != 2 || len(got.New.Columns) != 3 {
		t.Fatalf("got %+v", got)
	}
	wanted := slices.Concat(want.OldTuple.Columns, want.NewTuple.Columns)
	for i, c := range slices.Concat(got.Old.Columns, got.New.Columns) {
		if w := wanted[i]; c.DataType != w.DataType || !bytes.Equal(c.Data, w.Data) || (c.Data == nil) != (w.Data == nil) {
			t.Errorf("value %d is %+v, not %+v", i, c, w)
		}
	}
	for size := 1; size < len(update); size++ {
		if m, err := parseOutput(update[:size]); err == nil {
			t.Errorf("its first %d bytes give %+v", size, m)
		}
	}
}
