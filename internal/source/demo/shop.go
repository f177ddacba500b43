// Package demo invents a small shop, and gives the events that Debezium would send for its orders.
package demo

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/tables"
)

// Table is where the orders go. It is not "orders", which a user's own data may want next.
const Table = "shop_orders"

// Settings gives the partitioning, and the types that events without schemas cannot tell.
func Settings() (*tables.Set, error) {
	return new(tables.Set).Only(Table, tables.Override{
		Partition: "day(placed_at) as day", Columns: []string{"total=decimal(12,2)", "placed_at=timestamp"},
	})
}

type order struct {
	id     int
	item   string
	cents  uint32
	status string
	// hour counts from the shop's opening.
	hour int
}

type change struct {
	op string
	order
}

var opening = time.Date(2026, time.December, 1, 9, 0, 0, 0, time.UTC)

// history is a snapshot, and then two batches of changes.
var history = [][]change{
	{
		{"r", order{1001, "teapot", 3450, "shipped", 0}},
		{"r", order{1002, "oolong, 250 g", 1890, "paid", 2}},
		{"r", order{1003, "kettle", 5900, "placed", 5}},
		{"r", order{1004, "six cups", 4200, "placed", 24}},
	},
	{
		{"c", order{1005, "matcha whisk", 1250, "placed", 26}},
		{"u", order{1002, "oolong, 250 g", 1890, "shipped", 2}},
		{"u", order{1003, "kettle", 5310, "placed", 5}},
		{"u", order{1003, "kettle", 5310, "paid", 5}},
	},
	{
		{"d", order{id: 1004}},
		{"u", order{1003, "kettle", 5310, "shipped", 5}},
		{"c", order{1006, "sencha, 100 g", 1175, "placed", 29}},
	},
}

// Batches returns the Kafka records of the history, as if it had happened at the given time.
func Batches(at time.Time) [][]ingest.Record {
	batches := make([][]ingest.Record, len(history))
	var offset int64
	for i, changes := range history {
		for _, c := range changes {
			batches[i] = append(batches[i], ingest.Record{
				Topic: "shop.public.orders", Offset: offset,
				Key: fmt.Appendf(nil, `{"id":%d}`, c.id), Value: c.envelope(24_000_000+256*offset, at),
			})
			offset++
		}
	}
	return batches
}

// envelope follows PostgreSQL's defaults: an update has no before image, and a delete has only the key.
func (c change) envelope(lsn int64, at time.Time) []byte {
	before, after := "null", fmt.Sprintf(`{"id":%d,"item":%q,"total":%q,"status":%q,"placed_at":%d}`, c.id, c.item,
		base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, c.cents)), c.status, opening.Add(time.Duration(c.hour)*time.Hour).UnixMicro())
	if c.op == "d" {
		before, after = fmt.Sprintf(`{"id":%d}`, c.id), "null"
	}
	source := fmt.Sprintf(`{"connector":"postgresql","name":"shop","ts_ms":%d,"snapshot":"%t","db":"shop","schema":"public","table":"orders","lsn":%d}`,
		at.UnixMilli(), c.op == "r", lsn)
	return fmt.Appendf(nil, `{"before":%s,"after":%s,"source":%s,"op":%q,"ts_ms":%d}`, before, after, source, c.op, at.UnixMilli())
}
