//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/testbed"
)

// The connector goes on to a replica, which resends what the primary has sent. Then the primary dies, and the replica takes the writes.
func TestMySQLFailover(t *testing.T) {
	p := newPipeline(t, "mysql.shop.orders")
	primary, replica := p.startMySQL(1), p.startMySQL(2)
	primary.exec(strings.Repeat("FLUSH BINARY LOGS;", 5) + mysqlOrders) // so that the replica's positions are the lower
	replica.follow(primary)
	p.debezium = p.startDebezium(p.kafka, primary.connector())
	stopFeed := p.serve()
	p.advance("the snapshot", len(primary.rows()))

	stopTraffic := p.background(primary.work)
	p.advance("the first changes", 100)
	p.debezium.savePlace()
	p.advance("changes that will be sent again", primary.history().count()-p.feed.seen()+500)
	p.debezium.Kill()
	replica.catchUp(primary)
	p.debezium.config = replica.connector()
	p.debezium.restart()
	p.advance("the primary's changes from the replica", primary.history().count()-p.feed.seen()+300)

	stopTraffic()
	replica.catchUp(primary)
	primary.Kill()
	replica.exec("STOP REPLICA; RESET REPLICA ALL")
	stopTraffic = p.background(replica.work)
	p.advance("the replica's own changes", replica.history().count()-p.feed.seen()+500)
	stopTraffic()

	table := p.compareWithSource(replica.history(), replica.rows(), stopFeed)
	changed := slices.ContainsFunc(table.Warnings, func(w status.Warning) bool { return w.Code == "source-changed" })
	if !changed || table.Totals.Replays == 0 {
		t.Errorf("want some replays, and the failover in the status: %+v, %+v", table.Totals, table.Warnings)
	}
}

// leaves makes the Compose file's table a partitioned one, whose rows change leaves when they change keys.
const leaves = `PRIMARY KEY (order_id)) PARTITION BY HASH (order_id);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orders_1 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1);`

func TestPartitionedPostgres(t *testing.T) {
	p := newPipeline(t, ordersTopic)
	script := string(must(os.ReadFile(shipped("compose/orders.sql")))(p.world))
	postgres := p.startPostgres(p.write("orders.sql", strings.NewReplacer(" PRIMARY KEY", "", "\n);", ",\n"+leaves).Replace(script)))
	p.source = p.openSource(postgres)
	config := must(testbed.PostgresConnector(postgres))(p.world)
	config["table.exclude.list"] = `public\.orders_\d`
	p.debezium = p.startDebezium(p.kafka, config)
	stopFeed := p.serve()
	p.advance("the snapshot", len(p.source.initial))

	stopTraffic := p.background(func(ctx context.Context) error { return p.source.work(ctx, 0) })
	p.advance("the changes", 600)
	stopTraffic()
	p.compareWithSource(p.source.history(), p.source.rows(), stopFeed)
}

// serve runs all functions in one process, on a folder, with a connector for every table's topic and a follower of the feed.
func (p *pipeline) serve() (stopFeed func()) {
	binary := must(testbed.Build(p.dir))(p.world)
	settings := []string{
		"LAKE_URL=" + filepath.Join(p.dir, "lake"), "LAKE_WRITE_TOKEN=" + token, fmt.Sprintf("LAKE_TABLES=tables: {orders: {topics: [%s]}}", p.topic),
	}
	server := must(testbed.Serve(binary, settings))(p.world)
	p.Cleanup(server.Kill)
	p.functions = &deployment{world: p.world, gateway: *server}
	topics := p.topic[:strings.LastIndexByte(p.topic, '.')] + ".*"
	p.connector = p.start(testbed.Command(settings[1:2], binary, "connect", "--brokers", p.kafka, "--topics", topics, "--gateway", server.URL))
	p.feed = newFollower(p.functions)
	return p.background(p.feed.follow)
}

// compareWithSource waits for the end of the topic, and holds the lake to the database's changes and rows.
func (p *pipeline) compareWithSource(changes history, rows map[string]order, stopFeed func()) status.Table {
	p.await("the feed to hold every change", func() bool { return p.feed.seen() >= changes.count() && p.drained() })
	stopFeed()
	p.compareFeeds(changes)
	var ours struct{ Rows []map[string]any }
	p.check(p.functions.call(&ours, http.MethodGet, "cdc-query/rows?table=orders"))
	got := map[string]order{}
	for _, row := range ours.Rows {
		got[asOrder(row).id] = asOrder(row)
	}
	if len(ours.Rows) != len(rows) || !maps.Equal(got, rows) {
		p.Errorf("the table has\n%v\nwant\n%v", got, rows)
	}
	tables := p.status().Tables
	if len(tables) != 1 || !tables[0].Healthy {
		p.Fatalf("want one healthy table: %+v", tables)
	}
	p.Logf("%d source changes and %d rows are right, with %d replays dropped", changes.count(), len(rows), tables[0].Totals.Replays)
	return tables[0]
}
