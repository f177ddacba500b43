package export_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/export"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func write(out io.Writer, s *schema.Schema, columns []int, rows ...schema.Row) error {
	w, err := export.NewParquetWriter(out, s, columns)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := w.Write(row); err != nil {
			return err
		}
	}
	return w.Close()
}

func TestEveryTypeReadsBack(t *testing.T) {
	s, rng := rowtest.EveryType(), rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{0, 5000} {
		var rows []schema.Row
		for range count {
			rows = append(rows, rowtest.Random(rng, s))
		}
		var file bytes.Buffer
		if err := write(&file, s, nil, rows...); err != nil {
			t.Fatal(err)
		}
		if _, got := rowtest.ReadParquet(t, file.Bytes(), s); !reflect.DeepEqual(got, rows) {
			t.Errorf("the %d rows read differ from the %d written", len(got), count)
		}
	}
}

func TestChosenColumnsKeepTheirNamesAndTypes(t *testing.T) {
	s := rowtest.Schema("a bigint", "b timestamp", "c json")
	s.Columns[1].Name = "placed at (€)"
	var out bytes.Buffer
	if err := write(&out, s, []int{2, 1}, schema.Row{}.AppendInt(1).AppendInt(2).AppendString("3")); err != nil {
		t.Fatal(err)
	}
	file, rows := rowtest.ReadParquet(t, out.Bytes(), rowtest.Schema("c json", "b timestamp"))
	const want = `message schema { optional binary c (JSON); optional int64 placed at (€) (TIMESTAMP(isAdjustedToUTC=false,unit=MICROS)); }`
	if got := strings.Join(strings.Fields(file.Schema().String()), " "); got != want {
		t.Errorf("schema %s, want %s", got, want)
	}
	if want := (schema.Row{}).AppendString("3").AppendInt(2); !bytes.Equal(rows[0], want) {
		t.Errorf("row %v, want %v", rows[0], want)
	}
}

func TestRowGroupsLeaveAsTheyFill(t *testing.T) {
	s, row := rowtest.Schema("a string"), schema.Row{}.AppendString(strings.Repeat("x", 1<<20))
	var out bytes.Buffer
	w, err := export.NewParquetWriter(&out, s, nil)
	for i := 0; i < 20 && err == nil; i++ {
		err = w.Write(row)
	}
	early := out.Len()
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if file, rows := rowtest.ReadParquet(t, out.Bytes(), s); early == 0 || len(file.RowGroups()) != 2 || len(rows) != 20 {
		t.Errorf("%d bytes before Close, %d row groups, %d rows", early, len(file.RowGroups()), len(rows))
	}
	if w.Write(row) == nil {
		t.Error("a closed writer took a row")
	}
}

func TestErrors(t *testing.T) {
	s := rowtest.Schema("a bigint")
	_, closed := io.Pipe()
	closed.Close()
	for name, test := range map[string]struct{ got, want error }{
		"no column":      {write(io.Discard, s, []int{}), lakefmt.ErrInvalid},
		"a column twice": {write(io.Discard, s, []int{0, 0}), lakefmt.ErrInvalid},
		"no such column": {write(io.Discard, s, []int{1}), lakefmt.ErrInvalid},
		"a bad type":     {write(io.Discard, &schema.Schema{Columns: []schema.Column{{Type: schema.Type{Kind: schema.List}}}}, nil), lakefmt.ErrInvalid},
		"a foreign row":  {write(io.Discard, s, nil, schema.Row{9}), schema.ErrMalformed},
		"a closed pipe":  {write(closed, s, nil), io.ErrClosedPipe},
	} {
		if !errors.Is(test.got, test.want) {
			t.Errorf("%s: got %v, want %v", name, test.got, test.want)
		}
	}
}
