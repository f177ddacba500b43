package cut

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Reader gives each source's newest cut as it was when first asked for. It is for one goroutine.
type Reader struct {
	Store   storage.Store
	sources map[string]*Source
}

// Moment is a table at a cut. A cut hides only its source's later commits.
type Moment struct {
	// AsOf is the last instant before those, or Latest if there are none.
	AsOf lakefmt.Instant
	// Others lists the commits of other writers after AsOf.
	Others []lakefmt.Instant
}

// Newest returns the newest cut of a table's source, or nil if no sync feeds the table.
func (r *Reader) Newest(ctx context.Context, view *lake.View) (_ *Cut, err error) {
	name, _ := ParseLabel(view.Config().Source)
	if name == "" {
		return nil, nil
	}
	if r.sources[name] == nil {
		source, err := Load(ctx, r.Store, name)
		if err != nil {
			return nil, err
		}
		if r.sources == nil {
			r.sources = map[string]*Source{}
		}
		r.sources[name] = source
	}
	return &r.sources[name].Cut, nil
}

// View returns a table as it is now, which is not older than the cut that [Reader.Newest] gives for it.
func (r *Reader) View(ctx context.Context, l *lake.Lake, table string) (*lake.View, *Cut, error) {
	view, err := l.View(ctx, table)
	if err != nil {
		return nil, nil, err
	}
	newest, err := r.Newest(ctx, view)
	if err == nil && newest != nil && newest.Tables[table] > view.Instant() {
		view, err = l.View(ctx, table) // The cut was stored after the first look.
	}
	return view, newest, err
}

// Of places a table at the cut, which may be nil. The view must not be older than the cut. A table that is not in it is read as it is.
func (c *Cut) Of(ctx context.Context, table string, view *lake.View) (m Moment, err error) {
	m.AsOf = lakefmt.Latest
	if c != nil {
		if at, member := c.Tables[table]; member && !view.Predates(at) {
			m.AsOf, m.Others, err = view.Unpinned(ctx, at)
		}
	}
	return m, err
}

// Instant returns a table's last commit in the cut of a number, or in the newest if that is zero.
func Instant(ctx context.Context, store storage.Store, table string, view *lake.View, number uint64) (lakefmt.Instant, error) {
	name, _ := ParseLabel(view.Config().Source)
	if name == "" {
		return 0, lakefmt.Errorf(lakefmt.ErrInvalid, "table %s has no cuts, since cdclake sync does not feed it: name a time or an instant", table)
	}
	source, err := loadVisible(ctx, store, name, table, view, number)
	if errors.Is(err, storage.ErrNotFound) {
		return 0, lakefmt.Errorf(lakefmt.ErrInvalid, "source %s has no cut %d, and keeps its last %d: the status names the newest", name, number, Kept)
	}
	if err != nil {
		return 0, err
	}
	at, member := source.Cut.Tables[table]
	if !member {
		return 0, lakefmt.Errorf(lakefmt.ErrConflict, "table %s is not in that cut, since it was not yet copied or had stopped: see the status", table)
	}
	return at, nil
}

func loadVisible(ctx context.Context, store storage.Store, name, table string, view *lake.View, number uint64) (*Source, error) {
	if number != 0 {
		return read(ctx, store, key(name, number))
	}
	source, err := Load(ctx, store, name)
	// A cut may have been stored since the table was viewed.
	for err == nil && source.Cut.Tables[table] > view.Instant() {
		source, err = read(ctx, store, key(name, source.Cut.Number-1))
	}
	return source, err
}
