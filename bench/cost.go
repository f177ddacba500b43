package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// S3 Standard's list prices in us-east-1, in dollars. A listing costs as much as a write, and a delete nothing.
const (
	writePrice    = 0.005 / 1000
	readPrice     = 0.0004 / 1000
	gibMonthPrice = 0.023

	month = 30 * 24 * time.Hour
)

// A meter counts the requests that S3 would charge for. It keeps the time too.
type meter struct {
	storage.Store
	writes, reads atomic.Int64
	clock         atomic.Int64 // Unix seconds
}

func (m *meter) now() time.Time { return time.Unix(m.clock.Load(), 0) }

func (m *meter) Get(ctx context.Context, key string) ([]byte, error) {
	m.reads.Add(1)
	return m.Store.Get(ctx, key)
}

func (m *meter) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	m.reads.Add(1)
	return m.Store.GetRange(ctx, key, offset, length)
}

func (m *meter) Stat(ctx context.Context, key string) (storage.Object, error) {
	m.reads.Add(1)
	return m.Store.Stat(ctx, key)
}

func (m *meter) Create(ctx context.Context, key string, body []byte) error {
	m.writes.Add(1)
	return m.Store.Create(ctx, key, body)
}

func (m *meter) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	objects, err := m.Store.List(ctx, q)
	m.writes.Add(1 + int64(len(objects))/1000)
	return objects, err
}

// cost commits once a second on a simulated clock, with the services on their schedules.
// It measures the second half of the run, by when every service is at work.
func (b *bench) cost() ([]figure, error) {
	half := time.Duration(b.scaled(2*3600)) * time.Second
	m := &meter{}
	m.clock.Store(time.Now().Unix())
	store := memory.New(m.now)
	m.Store = store
	in, err := loadLocal(lake.Open(m, lake.Options{Now: m.now}), b.scaled(tableRows))
	if err != nil {
		return nil, err
	}
	services, err := lake.Open(m, lake.Options{Now: m.now}).Table("orders")
	if err == nil {
		err = m.simulate(half, in, services)
	}
	if err != nil {
		return nil, err
	}
	m.writes.Store(0)
	m.reads.Store(0)
	before, errBefore := storedBytes(store)
	errRun := m.simulate(half, in, services)
	after, errAfter := storedBytes(store)

	const gib = 1 << 30
	writes, reads, growth := float64(m.writes.Load()), float64(m.reads.Load()), after-before
	millions := half.Seconds() * smallBatch / 1e6
	requests := (writes*writePrice + reads*readPrice) * float64(month/half)
	// This is a ceiling: it keeps all growth for as long as the feed, though old base files go sooner.
	kept := (before + growth*float64(lakefmt.DefaultConfig().Retain.Changes/half)) / gib * gibMonthPrice
	return []figure{
		{Name: fmt.Sprintf("PUT and LIST requests for a million changes, %d to a commit", smallBatch), Value: writes / millions},
		{Name: "GET and HEAD requests for a million changes", Value: reads / millions},
		{Name: "stored for a million changes", Value: growth / millions / (1 << 20), Unit: mebibytes},
		{Name: "a month's requests at one commit a second", Value: requests, Unit: "USD"},
		{Name: "a month's storage, with a week of history", Value: kept, Unit: "USD"},
	}, errors.Join(errBefore, errRun, errAfter)
}

func (m *meter) simulate(d time.Duration, in *local, services *lake.Table) error {
	ctx := context.Background()
	for range int(d.Seconds()) {
		elapsed := time.Duration(m.clock.Add(1)) * time.Second
		err := in.commit(in.source.Changes(smallBatch))
		if err == nil && elapsed%compactor.Function.Every == 0 {
			_, err = services.Compact(ctx, lakefmt.RunOptions{})
		}
		if err == nil && elapsed%cleaner.Function.Every == 0 {
			_, err = services.Clean(ctx, lakefmt.RunOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
