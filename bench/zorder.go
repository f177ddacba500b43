package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

const zorderFiles = 100

var zorderColumns = []string{"customer_id", "product_id"}

// zorder counts the files that DuckDB opens for a point filter, before and after the orders are Z-ordered in one partition.
func (b *bench) zorder() ([]figure, error) {
	const tables = `tables: {orders: {key: [order_id], columns: {order_total: {type: "decimal(12,2)", encoding: string}, created_at: timestamp, updated_at: timestamp}}}`
	dir := filepath.Join(b.dir, ours)
	t := newTrial(b.replica("LAKE_URL="+dir, "LAKE_TABLES="+tables), "orders", workload.Options{Rows: b.scaled(tableRows)})
	if err := t.start(); err != nil {
		return nil, err
	}
	defer t.stop()
	t.loadAll(b.scaled(loadBatch))
	store, err := folder.Open(dir)
	if err := errors.Join(err, t.err); err != nil {
		return nil, err
	}
	table, err := lake.Open(store, lake.Options{}).Table(t.table)
	if err != nil {
		return nil, err
	}
	before, err := b.openedFiles(table, filepath.Join(dir, t.table), "as loaded", 2, nil)
	if err != nil {
		return nil, err
	}
	took, err := timed(func() error { return orderInto(table, zorderFiles) })
	if err != nil {
		return nil, err
	}
	after, err := b.openedFiles(table, filepath.Join(dir, t.table), "Z-ordered", 40, &goal{AtMost: 0.25})
	return append(append(before, after...), figure{Name: "the compactor's run", Value: took.Seconds(), Unit: seconds}), errors.Join(err, t.finish())
}

// orderInto sets group_size so that the table has some number of files, and has it clustered.
func orderInto(table *lake.Table, files int) error {
	ctx := context.Background()
	view, err := table.View(ctx)
	if err != nil {
		return err
	}
	config, total := view.Config().Clone(), int64(0)
	for _, g := range view.Status().Groups {
		total += g.Bytes
	}
	config.ClusterBy, config.Compact.GroupSize, config.Compact.QuietFor = zorderColumns, total/int64(files)+1, 0
	if _, err = table.Configure(ctx, config, false); err == nil {
		_, err = table.Compact(ctx, lakefmt.RunOptions{})
	}
	if err == nil {
		view, err = table.View(ctx)
	}
	if err == nil && len(view.Status().Groups) != files {
		err = fmt.Errorf("the table has %d file groups, and not %d", len(view.Status().Groups), files)
	}
	return err
}

func (b *bench) openedFiles(table *lake.Table, path, when string, filters int, share *goal) (figures []figure, _ error) {
	if _, err := table.Publish(context.Background()); err != nil {
		return nil, err
	}
	duckdb, err := testbed.StartPythonOf("readers", b.dir, nil, "bench/peers/skipping.py")
	if err != nil {
		return nil, err
	}
	defer duckdb.Stop()
	for _, format := range []lakefmt.Format{lakefmt.Iceberg, lakefmt.Delta} {
		for _, column := range zorderColumns {
			var files struct{ Opened, All float64 }
			arguments := map[string]any{"path": path, "through": format, "column": column, "filters": filters}
			if err := duckdb.Call(&files, "opened", arguments); err != nil {
				return nil, err
			}
			name := fmt.Sprintf("%s, the share of %.0f files that a filter on %s opens through %s", when, files.All, column, format)
			figures = append(figures, figure{Name: name, Value: files.Opened / files.All, Goal: share})
		}
	}
	return figures, nil
}
