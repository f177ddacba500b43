// Package encode writes rows as one file: CSV, Parquet or an Arrow stream. Rows, changes and SQL's answers all leave through it.
package encode

import (
	"context"
	"io"
	"slices"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/export"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The names of the formats.
const (
	CSV     = "csv"
	Parquet = "parquet"
	Arrow   = "arrow"
)

// Format is a kind of file.
type Format struct {
	Name, MediaType, Extension string
	// Raw writes CSV values exactly, with no guard against formulas.
	Raw bool
}

var formats = []Format{
	{Name: CSV, MediaType: "text/csv; charset=utf-8", Extension: "csv"},
	{Name: Parquet, MediaType: "application/vnd.apache.parquet", Extension: "parquet"},
	{Name: Arrow, MediaType: "application/vnd.apache.arrow.stream", Extension: "arrows"},
}

// Choices lists a route's or a verb's own formats, and then those of files.
func Choices(own ...string) []string { return slices.Concat(own, []string{CSV, Parquet, Arrow}) }

// Choose returns the format with a name, or nil if that is not a file's.
func Choose(name string, raw bool) (*Format, error) {
	if raw && name != CSV {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "raw goes with format csv, since the others are always exact: ask for that, or leave out raw")
	}
	for _, f := range formats {
		if f.Name == name {
			f.Raw = raw
			return &f, nil
		}
	}
	return nil, nil
}

// Write writes a whole file, and draws on the context's share. It writes nothing if the first row cannot be read.
func (f *Format) Write(ctx context.Context, out io.Writer, content render.Export) error {
	plan, err := render.NewRows(content.Schema, content.Columns...)
	if err != nil {
		return err
	}
	switch f.Name {
	case CSV:
		plan.RawCSV = f.Raw
		return writeCSV(ctx, out, content, plan)
	case Parquet:
		return writeParquet(ctx, out, content, plan.Positions())
	default:
		return writeArrow(ctx, out, content, plan.Positions())
	}
}

func writeCSV(ctx context.Context, out io.Writer, content render.Export, plan *render.Rows) error {
	size := render.ChunkSize(account.From(ctx))
	pending := plan.AppendCSVHeader(nil)
	err := content.Read(ctx, func(row schema.Row) (err error) {
		if pending, err = plan.AppendCSV(pending, row); err == nil && len(pending) >= size {
			_, err = out.Write(pending)
			pending = pending[:0]
		}
		return err
	})
	if err == nil {
		_, err = out.Write(pending)
	}
	return err
}

func writeParquet(ctx context.Context, out io.Writer, content render.Export, columns []int) error {
	file, err := export.NewParquetWriter(out, content.Schema, columns)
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
	if err := content.Read(ctx, file.Write); err != nil {
		return err
	}
	return file.Close()
}
