package query

import (
	"context"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Export returns the rows that the page takes, for a file.
func (s *Scan) Export(page *Page) render.Export {
	return render.Export{
		Schema: s.view.Schema(), Columns: s.at.Columns,
		Read: func(ctx context.Context, emit func(schema.Row) error) error { return s.Read(ctx, page, emit) },
	}
}

// Export returns the changes of the present range that the page takes, as flat rows for a file.
func (f *Feed) Export(page *Page) (render.Export, error) {
	flat, err := render.NewFlatChanges(f.view.Schema())
	if err != nil {
		return render.Export{}, err
	}
	return render.Export{Schema: flat.Schema, Read: func(ctx context.Context, emit func(schema.Row) error) error {
		return f.Read(ctx, page, func(c *lakefmt.Change) error { return flat.Emit(c, emit) })
	}}, nil
}

// AwaitChange returns once the range has a change to read, the feed has ended, or stop closes. A file's columns are
// fixed before its first row, so its feed must not move on to a newer schema afterwards.
func (f *Feed) AwaitChange(ctx context.Context, watcher *Watcher, stop <-chan struct{}) error {
	for {
		start := f.at
		if start.Row != nil {
			start.Row = &lakefmt.RowPlace{}
			copyPosition(start.Row, *f.at.Row)
		}
		probe := Page{Limit: 1}
		err := f.Read(ctx, &probe, func(*lakefmt.Change) error { return nil })
		if err != nil || probe.Count() > 0 {
			f.at = start
			return err
		}
		if came, err := f.Await(ctx, watcher, stop); err != nil || !came {
			return err
		}
	}
}
