package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

func (b *bench) modes() (figures []figure, err error) {
	for _, mode := range []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.DataBefore, lakefmt.OpKeyOnly} {
		more, err := b.mode(string(mode))
		if err != nil {
			return nil, err
		}
		figures = append(figures, more...)
	}
	return figures, nil
}

func (b *bench) mode(mode string) ([]figure, error) {
	lake := filepath.Join(b.dir, mode)
	store, err := folder.Open(lake)
	if err != nil {
		return nil, err
	}
	t := newTrial(b.replica("LAKE_URL="+lake, "LAKE_TABLES="+workload.Tables("cdc: "+mode)), "orders", workload.Options{Rows: b.scaled(tableRows)})
	if err := t.start(); err != nil {
		return nil, err
	}
	defer t.stop()
	t.loadAll(b.scaled(loadBatch))
	before, errBefore := storedBytes(store)
	size := b.scaled(largeBatch)
	commit, read := t.commitAndRead(largeCommits, size, func() {})
	after, errAfter := storedBytes(store)
	return []figure{
		{Name: mode + ": stored for each change", Value: (after - before) / float64(largeCommits*size), Unit: "bytes"},
		rate(mode+": ingest", size, commit),
		rate(mode+": feed", largeCommits*size, read),
	}, errors.Join(errBefore, errAfter, t.finish())
}

func storedBytes(store storage.Store) (total float64, err error) {
	objects, err := store.List(context.Background(), storage.Listing{})
	for _, object := range objects {
		total += float64(object.Size)
	}
	return total, err
}
