package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// An item is a line of a bill: who made which request, for what kind of object.
type item struct{ process, request, object string }

func (i item) isWrite() bool { return i.request == "PUT" || i.request == "LIST" }

// A bill counts the requests that S3 would charge for in a period.
type bill struct {
	period   time.Duration
	requests map[item]int
}

// only returns a part of the bill.
func (b bill) only(keep func(item) bool) bill {
	part := bill{b.period, maps.Clone(b.requests)}
	maps.DeleteFunc(part.requests, func(i item, _ int) bool { return !keep(i) })
	return part
}

func (b bill) count() (sum float64) {
	for _, n := range b.requests {
		sum += float64(n)
	}
	return sum
}

// monthly is what a month like the period would cost.
func (b bill) monthly() float64 {
	writes := b.only(item.isWrite).count()
	return (writes*writePrice + (b.count()-writes)*readPrice) * float64(month) / float64(b.period)
}

// itemized lists the items that make up at least a two-hundredth of the bill, dearest first.
func (b bill) itemized() (figures []figure) {
	for i, n := range b.requests {
		if cost := (bill{b.period, map[item]int{i: n}}).monthly(); cost >= b.monthly()/200 {
			name := fmt.Sprintf("· %s, %s %s, %s an hour", i.process, i.request, i.object, quantity(float64(n)/b.period.Hours(), ""))
			figures = append(figures, figure{Name: name, Value: cost, Unit: dollars})
		}
	}
	slices.SortFunc(figures, func(a, b figure) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name)) })
	return figures
}

const (
	hudiData     = "Hudi's data files"
	hudiCDC      = "Hudi's cdc files"
	hudiTimeline = "Hudi's timeline"
	patchFiles   = "patch files"
	icebergFiles = "Iceberg's files"
	deltaFiles   = "Delta's files"
)

// objectOf names the kind of an object or folder by its key.
func objectOf(key string) string {
	_, private, isPrivate := strings.Cut(key, ".hoodie/cdclake/")
	shared, isShared := strings.CutPrefix(key, ".cdclake/")
	folder, _, _ := strings.Cut(private, "/")
	switch {
	case key == "":
		return "the lake's folder"
	case isShared:
		folder, _, _ = strings.Cut(shared, "/")
		return folder
	case folder == "cdc":
		return hudiCDC
	case folder == "patches":
		return patchFiles
	case folder == "iceberg":
		return icebergFiles
	case folder == "delta", strings.Contains(key, "/_delta_log/"), strings.Contains(key, "/dv/"):
		return deltaFiles
	case isPrivate:
		return folder
	case strings.Contains(key, ".hoodie/"):
		return hudiTimeline
	}
	return hudiData
}

// A meter counts the requests of all processes.
type meter struct {
	mu       sync.Mutex
	requests map[item]int
}

// measure returns the bill for the time that work takes.
func (m *meter) measure(work func()) bill {
	m.swap()
	began := time.Now()
	work()
	return bill{time.Since(began), m.swap()}
}

func (m *meter) swap() map[item]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	counted := m.requests
	m.requests = map[item]int{}
	return counted
}

// metered is one process's way to the store.
type metered struct {
	storage.Store
	meter   *meter
	process string
}

func (m metered) add(request, key string, n int) {
	m.meter.mu.Lock()
	defer m.meter.mu.Unlock()
	m.meter.requests[item{m.process, request, objectOf(key)}] += n
}

func (m metered) Get(ctx context.Context, key string) ([]byte, error) {
	m.add("GET", key, 1)
	return m.Store.Get(ctx, key)
}

func (m metered) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	m.add("GET", key, 1)
	return m.Store.GetRange(ctx, key, offset, length)
}

func (m metered) Stat(ctx context.Context, key string) (storage.Object, error) {
	m.add("HEAD", key, 1)
	return m.Store.Stat(ctx, key)
}

func (m metered) Create(ctx context.Context, key string, body []byte) error {
	m.add("PUT", key, 1)
	return m.Store.Create(ctx, key, body)
}

func (m metered) Update(ctx context.Context, key string, change func([]byte) []byte) error {
	return storage.Update(ctx, m.Store, key, func(present []byte) []byte {
		m.add("GET", key, 1)
		next := change(present)
		if next != nil {
			m.add("PUT", key, 1)
		}
		return next
	})
}

func (m metered) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	const page = 1000
	objects, err := m.Store.List(ctx, q)
	m.add("LIST", q.Folder, max((len(objects)+page-1)/page, 1))
	return objects, err
}
