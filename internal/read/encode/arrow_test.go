package encode_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const rowCount = 20_000

// textOf is empty for a null. A few texts are larger than a batch.
func textOf(id int) string {
	if id%7001 == 1 {
		return strings.Repeat("large", 300_000)
	}
	return strings.Repeat("x", id%300)
}

// writeRows writes rows of an id and a text, and ends with an error, which may be nil.
func writeRows(t *testing.T, out io.Writer, end error) error {
	format, err := encode.Choose(encode.Arrow, false)
	if err != nil {
		t.Fatal(err)
	}
	columns := []schema.Column{{Name: "id", Type: schema.Type{Kind: schema.Int64}}, {Name: "text", Type: schema.Type{Kind: schema.String}}}
	return format.Write(t.Context(), out, render.Export{Schema: &schema.Schema{Columns: columns}, Read: func(_ context.Context, emit func(schema.Row) error) error {
		var row schema.Row
		for id := range rowCount {
			row = row[:0].AppendInt(int64(id))
			if text := textOf(id); text == "" {
				row = row.AppendNull(schema.String)
			} else {
				row = row.AppendString(text)
			}
			if err := emit(row); err != nil {
				return err
			}
		}
		return end
	}})
}

func TestArrowKeepsTheOrderOverManyBatches(t *testing.T) {
	var file bytes.Buffer
	if err := writeRows(t, &file, nil); err != nil {
		t.Fatal(err)
	}
	stream, err := ipc.NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	next, batches := 0, 0
	for ; stream.Next(); batches++ {
		ids, texts := stream.RecordBatch().Column(0).(*array.Int64), stream.RecordBatch().Column(1).(*array.String)
		for i := range ids.Len() {
			if want := textOf(next); ids.Value(i) != int64(next) || texts.Value(i) != want || texts.IsNull(i) != (want == "") {
				t.Fatalf("row %d is %d, %.20q", next, ids.Value(i), texts.Value(i))
			}
			next++
		}
	}
	if stream.Err() != nil || next != rowCount || batches < 6 {
		t.Errorf("%d rows came in %d batches, and %v", next, batches, stream.Err())
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestAFailedArrowStreamHasNoEndMark(t *testing.T) {
	if err := writeRows(t, fullDisk{}, nil); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failure to write gives %v", err)
	}
	var file bytes.Buffer
	err := writeRows(t, &file, io.ErrUnexpectedEOF)
	if !errors.Is(err, io.ErrUnexpectedEOF) || bytes.HasSuffix(file.Bytes(), []byte("\xff\xff\xff\xff\x00\x00\x00\x00")) {
		t.Errorf("a failure to read gives %v", err)
	}
}
