package datafile

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Sections returns those of a base file, or none if it is not written yet.
func (r Reader) Sections(ctx context.Context, file state.File) ([]*basefile.Section, error) {
	name := "sections of " + file.Key()
	sections, cached := r.Blobs.Cached(name, 0).([]*basefile.Section)
	if cached {
		return sections, nil
	}
	x, err := r.Index(ctx, file)
	if r.unwritten(file, err) != nil {
		return nil, nil
	}
	if err == nil {
		sections, err = x.Sections(ctx, r.ranges(file))
	}
	if err != nil {
		return nil, Blame(file, err)
	}
	var size int64
	for _, section := range sections {
		size += section.Footprint()
	}
	r.Blobs.Keep(name, 0, sections, size)
	return sections, nil
}

// Pages fetches some columns of a section of a base file.
func (r Reader) Pages(ctx context.Context, file state.File, section *basefile.Section, columns []int) ([][]columnar.Pages, error) {
	pages, err := section.Fetch(ctx, r.ranges(file), columns)
	return pages, Blame(file, err)
}

func (r Reader) ranges(file state.File) basefile.ReadAt {
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		return r.readAt(ctx, file, offset, length)
	}
}

// Blame names the file in an error of damage that names none.
func Blame(file state.File, err error) error {
	if _, named := errors.AsType[*blob.DamageError](err); errors.Is(err, lakefmt.ErrCorrupt) && !named {
		return blob.Damaged(file.StoredKey(), err)
	}
	return err
}
