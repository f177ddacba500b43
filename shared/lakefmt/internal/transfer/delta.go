package transfer

import (
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// addDelta takes Delta's log as it is, since its names are relative. Only the hint is made anew: the source's may name a later version.
func (p *Plan) addDelta(ctx context.Context, source Folder) error {
	series, format := p.State.Views.Series[lakefmt.Delta], source.Publisher.Views.Formats[lakefmt.Delta]
	if len(series.Sequences) == 0 {
		return nil
	}
	var objects []storage.Object
	for key := range p.listed {
		objects = append(objects, storage.Object{Key: key})
	}
	// This leaves out the hint too.
	beforeRestart := keysOf(format.Remains(series.Since-1, objects))
	files := format.Remains(series.Last, slices.DeleteFunc(objects, func(o storage.Object) bool { return beforeRestart[o.Key] }))
	for _, object := range files.InOrder {
		p.add(object.Key, item{key: object.Key, visible: true})
	}
	for _, object := range files.Others {
		p.add(object.Key, item{key: object.Key})
	}
	shown := publish.Shown(p.State, lakefmt.Delta)
	if shown == nil {
		return nil
	}
	err := format.RestoreHint(ctx, planned{source.Blobs, p}, shown)
	if damage, ok := errors.AsType[*blob.DamageError](err); ok {
		p.Missing = append(p.Missing, damage.Object)
		return nil
	}
	return err
}

// planned is a [view.Store] that has a plan's objects, and adds to the plan what is written to it.
type planned struct {
	*blob.Store
	plan *Plan
}

var _ view.Store = planned{}

func (s planned) Get(ctx context.Context, key string) ([]byte, error) {
	if it := s.plan.items[key]; it != nil {
		return s.Store.Get(ctx, it.from.Key)
	}
	return nil, storage.ErrNotFound
}

func (s planned) Create(_ context.Context, key string, body []byte) (bool, error) {
	s.plan.items[key] = &item{key: key, body: body, visible: true}
	return false, nil
}

func (s planned) Raise(ctx context.Context, key string, body []byte, _ func([]byte) bool) error {
	_, err := s.Create(ctx, key, body)
	return err
}
