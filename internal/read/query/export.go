package query

import (
	"bytes"
	"context"
	"io"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/export"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The formats of an export.
const (
	CSV     = "csv"
	Parquet = "parquet"
)

// Export writes the rows that the page takes as one file. CSV goes out a line at a time, so out should buffer.
func (s *Scan) Export(ctx context.Context, out io.Writer, format string, page *Page) error {
	switch format {
	case CSV:
		return s.exportCSV(ctx, out, page)
	case Parquet:
		return s.exportParquet(ctx, out, page)
	default:
		return invalid("format is %.100q: use json, %s or %s", format, CSV, Parquet)
	}
}

// CSVSize reads the rows once to count the bytes that Export will write for a page with this limit. It leaves the scan where it is.
func (s *Scan) CSVSize(ctx context.Context, limit int) (int64, error) {
	trial := *s
	trial.at.Row.Key = bytes.Clone(s.at.Row.Key)
	var size byteCount
	err := trial.exportCSV(ctx, &size, &Page{Limit: limit})
	return int64(size), err
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

func (s *Scan) exportCSV(ctx context.Context, out io.Writer, page *Page) error {
	pending := s.plan.AppendCSVHeader(nil) // it waits for the first row, so that a failed scan writes nothing
	err := s.Read(ctx, page, func(row schema.Row) (err error) {
		if pending, err = s.plan.AppendCSV(pending, row); err == nil {
			_, err = out.Write(pending)
		}
		pending = pending[:0]
		return err
	})
	if err == nil {
		_, err = out.Write(pending)
	}
	return err
}

func (s *Scan) exportParquet(ctx context.Context, out io.Writer, page *Page) error {
	var columns []int
	for _, name := range s.at.Columns {
		columns = append(columns, s.view.Schema().Index(name))
	}
	file, err := export.NewParquetWriter(out, s.view.Schema(), columns)
	if err != nil {
		return err
	}
	// A row group is held as pages, and then once more as it is sent. The pages being filled take about as much again.
	share := account.From(ctx)
	file.RowGroupBytes = min(file.RowGroupBytes, int(share.Window()))
	if err := share.Hold(ctx, 3*int64(file.RowGroupBytes)); err != nil {
		return err
	}
	defer share.Drop(3 * int64(file.RowGroupBytes))
	if err := s.Read(ctx, page, file.Write); err != nil {
		return err
	}
	return file.Close()
}
