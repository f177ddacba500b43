package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

// changedCommits of largeBatch changes make a twentieth of tableRows.
const changedCommits = tableRows / 20 / largeBatch

// iceberg times DuckDB on a table whose changes are all in masks and patch files, spread evenly over its rows.
func (b *bench) iceberg() ([]figure, error) {
	lake := filepath.Join(b.dir, ours)
	replica := b.replica("LAKE_URL=" + lake)
	replica.later = true
	t := newTrial(replica, "orders", workload.Options{Rows: b.scaled(tableRows), Even: true})
	if err := t.start(); err != nil {
		return nil, err
	}
	defer t.stop()
	publish := func() (time.Duration, error) { return t.publish(t.table) }
	t.loadAll(b.scaled(loadBatch))
	// One change in each file group lets the compactor rewrite it, as it would have in a table that has run for a while.
	t.commitEach(1, b.scaled(largeBatch))
	t.compactAll()
	t.step("publish", publish)
	for range changedCommits {
		t.commitEach(1, b.scaled(largeBatch))
		t.step("publish", publish)
	}
	if err := t.finish(); err != nil {
		return nil, err
	}
	t.stop()
	return b.scanFigures(filepath.Join(lake, t.table), t.source.Digest())
}

func (b *bench) scanFigures(table string, want workload.Digest) (figures []figure, _ error) {
	duckdb, err := testbed.StartPythonOf("readers", b.dir, nil, "bench/peers/scan.py")
	if err != nil {
		return nil, err
	}
	defer duckdb.Stop()
	var rows int64
	if err := duckdb.Call(&rows, "open", map[string]string{"path": table}); err != nil {
		return nil, err
	}
	if rows != want.Rows {
		return nil, fmt.Errorf("DuckDB finds %d rows, but the source has %d", rows, want.Rows)
	}
	for _, query := range [][2]string{{"all", "reading every column"}, {"totals", "totals by status and city"}, {"filter", "the ten best customers"}} {
		var took struct{ Iceberg, Parquet float64 }
		if err := duckdb.Call(&took, "time", map[string]string{"query": query[0]}); err != nil {
			return nil, err
		}
		figures = append(figures,
			figure{Name: query[1] + ", through Iceberg", Value: took.Iceberg, Unit: seconds},
			figure{Name: query[1] + ", on plain Parquet", Value: took.Parquet, Unit: seconds},
			figure{Name: query[1] + ", the ratio", Value: took.Iceberg / took.Parquet, Goal: &goal{AtMost: 2}})
	}
	return figures, nil
}

// storage weighs the standard table once it has been changed and compacted, and all its history has expired.
func (b *bench) storage() ([]figure, error) {
	for _, name := range []string{ours, duckLake} {
		if err := b.changeAndClean(name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	store, err := folder.Open(b.dir)
	if err != nil {
		return nil, err
	}
	objects, err := store.List(context.Background(), storage.Listing{})
	mebibytesOf := func(within string) (total float64) {
		for _, object := range objects {
			if strings.HasPrefix(object.Key, within) {
				total += float64(object.Size) / (1 << 20)
			}
		}
		return total
	}
	// DuckLake's catalog lies in the suite's folder.
	all, private, theirs := mebibytesOf(ours+"/"), mebibytesOf(ours+"/orders/.hoodie/"), mebibytesOf(duckLake+"/")+mebibytesOf("orders.ducklake")
	return []figure{
		{Name: "cdclake: all objects", Value: all, Unit: mebibytes},
		{Name: "of those, the index, the journal and metadata", Value: private, Unit: mebibytes},
		{Name: "DuckLake: files and catalog", Value: theirs, Unit: mebibytes},
		{Name: "the ratio", Value: all / theirs, Goal: &goal{AtMost: 2}},
	}, err
}

func (b *bench) changeAndClean(name string) error {
	t := newTrial(b.system(name, nil), "orders", workload.Options{Rows: b.scaled(tableRows)})
	if err := t.start(); err != nil {
		return err
	}
	defer t.stop()
	t.loadAll(b.scaled(loadBatch))
	t.commitEach(largeCommits, b.scaled(largeBatch))
	t.compactAll()
	t.step("clean", func() (time.Duration, error) {
		if p, isPeer := t.system.(*peer); isPeer {
			return 0, p.Call(new(any), "clean", map[string]string{"path": p.path(t.table)})
		}
		t.stop() // Its lease would have ended in that month.
		return 0, errors.Join(tendForAMonth(filepath.Join(b.dir, name), t.table), t.start())
	})
	return t.finish()
}

// tendForAMonth runs the table services, unforced, as of each day of the month to come.
func tendForAMonth(dir, name string) error {
	store, err := folder.Open(dir)
	if err != nil {
		return err
	}
	for day := range 30 {
		table, err := testbed.Aged(store, time.Duration(day+1)*24*time.Hour).Table(name)
		if err != nil {
			return err
		}
		_, errCompact := table.Compact(context.Background(), lakefmt.RunOptions{})
		_, errClean := table.Clean(context.Background(), lakefmt.RunOptions{})
		if err := errors.Join(errCompact, errClean); err != nil {
			return err
		}
	}
	return nil
}
