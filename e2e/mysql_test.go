//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

// mysql is one server.
type mysql struct {
	world
	*testbed.Process
	bin, host, port string
}

func (w world) startMySQL(id int) *mysql {
	m := &mysql{world: w, bin: filepath.Join(must(testbed.Part("mysql"))(w), "bin")}
	m.host, m.port, _ = net.SplitHostPort(must(testbed.FreeAddress())(w))
	data := filepath.Join(w.dir, fmt.Sprint("mysql", id))
	args := []string{"--no-defaults", "--datadir=" + data, "--performance-schema=OFF", "--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	server := filepath.Join(m.bin, "mysqld")
	w.run(testbed.Command(nil, server, append(args, "--initialize-insecure")...))
	m.Process = w.start(testbed.Command(nil, server, append(args, "--bind-address="+m.host, "--port="+m.port, "--socket=mysql.sock",
		"--mysqlx=OFF", fmt.Sprint("--server-id=", id), "--gtid-mode=ON", "--enforce-gtid-consistency=ON")...))
	w.check(m.Await(logs(m.Process, "ready for connections")))
	return m
}

// query returns the lines of a script's results, each as its columns.
func (m *mysql) query(script string) (lines [][]string, _ error) {
	client := testbed.Command(nil, filepath.Join(m.bin, "mysql"), "--no-defaults", "--host="+m.host, "--port="+m.port, "--user=root", "--batch", "--skip-column-names")
	client.Stdin = strings.NewReader(script)
	out, err := client.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("mysql: %w: %s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return lines, nil
}

func (m *mysql) exec(script string) [][]string { return must(m.query(script))(m.world) }

// mysqlOrders makes the table, and triggers that list its changes without the binlog.
const mysqlOrders = `
CREATE USER debezium IDENTIFIED BY 'debezium';
GRANT SELECT, RELOAD, SHOW DATABASES, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO debezium;
CREATE DATABASE shop;
USE shop;
CREATE TABLE orders (order_id bigint PRIMARY KEY, customer_id bigint, order_total decimal(12,2), status text, updated_at datetime(6));
CREATE TABLE witness (n serial, old_id bigint, order_id bigint, customer_id bigint, order_total decimal(12,2), status text, updated_at datetime(6));
CREATE TRIGGER i AFTER INSERT ON orders FOR EACH ROW
  INSERT INTO witness VALUES (0, NULL, NEW.order_id, NEW.customer_id, NEW.order_total, NEW.status, NEW.updated_at);
CREATE TRIGGER u AFTER UPDATE ON orders FOR EACH ROW
  INSERT INTO witness VALUES (0, OLD.order_id, NEW.order_id, NEW.customer_id, NEW.order_total, NEW.status, NEW.updated_at);
CREATE TRIGGER d AFTER DELETE ON orders FOR EACH ROW INSERT INTO witness (old_id) VALUES (OLD.order_id);
INSERT INTO orders WITH RECURSIVE ids (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ids WHERE n < 100) SELECT n, n, n, 'new', now(6) FROM ids;
`

// follow makes the server a replica.
func (m *mysql) follow(primary *mysql) {
	m.exec(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_AUTO_POSITION=1; START REPLICA",
		primary.host, primary.port))
}

// catchUp waits until a replica has all that its primary has now.
func (m *mysql) catchUp(primary *mysql) {
	executed := primary.exec("SELECT @@gtid_executed")[0][0]
	if timedOut := m.exec(fmt.Sprintf("SELECT WAIT_FOR_EXECUTED_GTID_SET('%s', %.0f)", executed, patience.Seconds())); timedOut[0][0] != "0" {
		m.Fatal("the replica does not catch up")
	}
}

// connector returns Debezium's settings for this server.
func (m *mysql) connector() map[string]string {
	return map[string]string{
		"name": "shop", "connector.class": "io.debezium.connector.mysql.MySqlConnector", "topic.prefix": "mysql", "table.include.list": "shop.orders",
		"database.hostname": m.host, "database.port": m.port, "database.user": "debezium", "database.password": "debezium", "database.server.id": "100",
		"schema.history.internal":               "io.debezium.storage.file.history.FileSchemaHistory",
		"schema.history.internal.file.filename": filepath.Join(m.dir, "schema-history"),
		"skipped.operations":                    "none", "bigint.unsigned.handling.mode": "precise", "poll.interval.ms": "50",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.replace.null.with.default": "false",
	}
}

// work commits transactions until stop is done. Each stays among a few keys, so that it often changes one of them again.
func (m *mysql) work(stop context.Context) error {
	random := rand.New(rand.NewPCG(1, 0))
	for ticks := time.Tick(200 * time.Millisecond); stop.Err() == nil; <-ticks {
		script := []string{"USE shop"}
		for range 10 {
			script = append(script, "BEGIN")
			for n, first := 1+random.IntN(4), random.IntN(150); n > 0; n-- {
				script = append(script, mysqlStatement(random, first+random.IntN(2)))
			}
			script = append(script, "COMMIT")
		}
		if _, err := m.query(strings.Join(script, ";\n")); err != nil {
			return err
		}
	}
	return nil
}

func mysqlStatement(random *rand.Rand, key int) string {
	switch n := random.IntN(10); {
	case n < 3:
		return fmt.Sprintf("INSERT IGNORE INTO orders VALUES (%d, %d, 0, 'new', now(6))", key, n)
	case n < 4:
		return fmt.Sprintf("DELETE FROM orders WHERE order_id = %d", key)
	case n < 5:
		return fmt.Sprintf("UPDATE IGNORE orders SET order_id = order_id + 1 WHERE order_id = %d", key)
	case n < 7:
		return fmt.Sprintf("UPDATE orders SET status = if(status = 'new', 'paid', 'new') WHERE order_id = %d", key)
	}
	return fmt.Sprintf("UPDATE orders SET order_total = order_total + 0.01 WHERE order_id = %d", key)
}

func mysqlOrder(columns []string) order {
	return asOrder(map[string]any{"order_id": columns[0], "customer_id": columns[1], "order_total": columns[2], "status": columns[3], "updated_at": columns[4]})
}

func (m *mysql) rows() map[string]order {
	rows := map[string]order{}
	for _, columns := range m.exec("SELECT * FROM shop.orders") {
		rows[columns[0]] = mysqlOrder(columns)
	}
	return rows
}

// history returns what the feed must hold.
func (m *mysql) history() history {
	h, rows := history{}, map[string]order{}
	set := func(op, id string, after order) {
		h[id], rows[id] = append(h[id], change{op, rows[id], after}), after
	}
	for _, columns := range m.exec("SELECT * FROM shop.witness ORDER BY n") {
		oldID, id := columns[1], columns[2]
		if oldID == id {
			set("u", id, mysqlOrder(columns[2:]))
			continue
		}
		if oldID != "NULL" {
			set("d", oldID, order{})
		}
		if id != "NULL" {
			set("i", id, mysqlOrder(columns[2:]))
		}
	}
	return h
}
