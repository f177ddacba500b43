package workload

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"time"
)

// Days is the number of partitions.
const Days = 30

// Tables returns the tables file for a table of orders, with more settings if given.
func Tables(more string) string {
	return `defaults: {` + more + `}
tables:
  orders: &orders
    key: [order_id]
    partition: ["day(created_at) as order_date"]
    columns: {order_total: {type: "decimal(12,2)", encoding: string}, created_at: timestamp, updated_at: timestamp}
  warmup: *orders
`
}

// Row is one order. Times are in microseconds.
type Row struct {
	OrderID                         string
	CustomerID, ProductID, Quantity int64
	Total, Currency, Status         string
	City, Note                      string
	Gift                            bool
	CreatedAt, UpdatedAt            int64
}

var (
	firstDay = time.Date(2026, time.November, 1, 0, 0, 0, 0, time.UTC)
	// The snapshot is taken an hour before the last day ends, and the clock moves a millisecond with each event.
	snapshotAt = firstDay.AddDate(0, 0, Days).Add(-time.Hour)

	currencies = []string{"EUR", "USD", "GBP", "JPY"}
	statuses   = []string{"new", "paid", "packed", "shipped", "delivered", "returned"}
	cities     = []string{"Lisbon", "Osaka", "Nairobi", "Toronto", "Lima", "Oslo", "Jakarta", "Melbourne", "Krakow", "Austin"}
	notes      = []string{"leave at the door", "ring twice", "call first", "side entrance", "office hours only"}
)

func clock(event uint32) int64 { return snapshotAt.UnixMilli() + int64(event) }

func (s *Source) row(order int) Row {
	// One stream gives what never changes in an order, and another what each write does.
	fixed, moving := rand.NewPCG(uint64(order), 0), rand.NewPCG(uint64(order), uint64(s.written[order]))
	below := func(stream *rand.PCG, n int) int64 { return int64(stream.Uint64() % uint64(n)) }
	oneOf := func(stream *rand.PCG, words []string) string { return words[below(stream, len(words))] }
	between := snapshotAt.Sub(firstDay).Microseconds() / int64(s.Rows)
	r := Row{
		OrderID:    strconv.Itoa(order + 1),
		CustomerID: 1 + below(fixed, 200_000), ProductID: 1 + below(fixed, 50_000), Quantity: 1 + below(moving, 9),
		Total:    fmt.Sprintf("%d.%02d", below(moving, 1000), below(moving, 100)),
		Currency: oneOf(fixed, currencies), Status: oneOf(moving, statuses), City: oneOf(fixed, cities),
		Note: oneOf(moving, notes) + " #" + strconv.FormatInt(below(moving, 1<<30), 36), Gift: below(fixed, 10) == 0,
		CreatedAt: firstDay.UnixMicro() + between*int64(min(order, s.Rows)) + int64(max(order-s.Rows, 0)),
		UpdatedAt: clock(s.written[order]) * 1000,
	}
	if s.UUIDKeys {
		a, b := fixed.Uint64(), fixed.Uint64()
		r.OrderID = fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", a>>32, a>>16&0xffff, a&0xfff, b>>52, b&(1<<48-1))
	}
	return r
}

// Digest sums up a set of rows, in any order. The peers compute the same.
type Digest struct {
	Rows int64  `json:"rows"`
	Sum  uint64 `json:"sum"`
}

// Add adds the CRC-32 of a row's values joined by bars.
func (d *Digest) Add(r Row) {
	d.Rows++
	d.Sum += uint64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s|%d|%d|%d|%s|%s|%s|%s|%s|%t|%d|%d", r.OrderID, r.CustomerID,
		r.ProductID, r.Quantity, r.Total, r.Currency, r.Status, r.City, r.Note, r.Gift, r.CreatedAt, r.UpdatedAt)))
}
