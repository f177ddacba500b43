package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

// erasureLease keeps the wait before deleting short. That wait is not timed.
const erasureLease = 5 * time.Second

// erase builds the standard table and its history twice. It erases a key from one, and compacts the other.
func (b *bench) erase() ([]figure, error) {
	dir := filepath.Join(b.dir, ours)
	for _, name := range []string{"orders", "warmup"} {
		if err := b.buildHistory(dir, name); err != nil {
			return nil, err
		}
	}
	store, err := folder.Open(dir)
	if err != nil {
		return nil, err
	}
	ctx, l := context.Background(), lake.Open(store, lake.Options{Lease: erasureLease})
	erased, err1 := l.Table("orders")
	compacted, err2 := l.Table("warmup")
	before, err3 := dataFiles(ctx, store)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	erasing, receipt, err := eraseChangedRow(ctx, erased)
	if err != nil {
		return nil, err
	}
	after, err := dataFiles(ctx, store)
	if err != nil {
		return nil, err
	}
	compacting, err := timed(func() error {
		_, err := compacted.Compact(ctx, lakefmt.RunOptions{Force: true})
		return err
	})
	written := slices.DeleteFunc(after, func(key string) bool { return slices.Contains(before, key) })
	return []figure{
		{Name: "erasing one key, with its proof", Value: erasing.Seconds(), Unit: seconds},
		{Name: "compacting the table", Value: compacting.Seconds(), Unit: seconds},
		{Name: "the first as a share of the second", Value: erasing.Seconds() / compacting.Seconds(), Goal: &goal{AtMost: 1}},
		{Name: fmt.Sprintf("data files written, beside %d", len(before)), Value: float64(len(written)), Goal: &goal{AtMost: 1}},
		{Name: "all objects written anew", Value: float64(receipt.Rewritten)},
		{Name: "objects decoded by the proof", Value: float64(receipt.Scanned)},
	}, err
}

func (b *bench) buildHistory(dir, table string) error {
	t := newTrial(b.replica("LAKE_URL="+dir), table, workload.Options{Rows: b.scaled(tableRows)})
	if err := t.start(); err != nil {
		return err
	}
	defer t.stop()
	t.loadAll(b.scaled(loadBatch))
	t.commitEach(largeCommits, b.scaled(largeBatch))
	t.commitEach(smallCommits, smallBatch)
	return t.finish()
}

// dataFiles lists the base files and logs in the partition folders of the table that is erased from.
func dataFiles(ctx context.Context, store storage.Store) (keys []string, _ error) {
	objects, err := store.List(ctx, storage.Listing{Folder: "orders/"})
	for _, object := range objects {
		if strings.HasPrefix(object.Key, "orders/order_date=") && !strings.Contains(object.Key, ".hoodie") {
			keys = append(keys, object.Key)
		}
	}
	return keys, err
}

// eraseChangedRow takes the first row that was updated, and returns the time spent working.
func eraseChangedRow(ctx context.Context, table *lake.Table) (took time.Duration, receipt lakefmt.Receipt, _ error) {
	view, err := table.View(ctx)
	if err != nil {
		return 0, receipt, err
	}
	var erasure lakefmt.Erasure
	for change, err := range view.Changes(ctx, lakefmt.ChangeQuery{}) {
		if err != nil {
			return 0, receipt, err
		}
		if change.Op == lakefmt.Updated {
			erasure.Keys = [][]string{{string(change.Key)}}
			break
		}
	}
	start := time.Now()
	receipt, err = table.Erase(ctx, erasure)
	for ; err == nil; start = time.Now() {
		if _, err = table.Redact(ctx, lakefmt.RunOptions{}); err == nil {
			view, err = table.View(ctx)
		}
		if err != nil {
			break
		}
		took, receipt = took+time.Since(start), view.Receipts()[0]
		if receipt.Stage == lakefmt.Finished {
			break
		}
		time.Sleep(5 * erasureLease)
	}
	return took, receipt, err
}
