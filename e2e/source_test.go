//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// order is a row, with each value as text. A null note is empty.
type order struct {
	id, customer, total, status, note string
	updated                           int64
}

func (o order) String() string {
	return fmt.Sprintf("{%s %s %s %s %d %.12s(%d)}", o.id, o.customer, o.total, o.status, o.updated, o.note, len(o.note))
}

// asOrder reads a row as PostgreSQL, our answers or Spark give it. No row is the zero order.
func asOrder(row map[string]any) order {
	text := func(column string) string {
		if row[column] == nil {
			return ""
		}
		return fmt.Sprint(row[column])
	}
	o := order{text("order_id"), text("customer_id"), text("order_total"), text("status"), text("note"), 0}
	if at, err := time.Parse(time.DateTime, strings.Replace(text("updated_at"), "T", " ", 1)); err == nil {
		o.updated = at.UnixMicro()
	} else {
		o.updated, _ = json.Number(text("updated_at")).Int64()
	}
	return o
}

// history holds each key's changes in order.
type history map[string][]change

type change struct {
	op            string
	before, after order
}

func (c change) String() string { return fmt.Sprint(c.op, c.before, c.after) }

func (h history) count() (n int) {
	for _, changes := range h {
		n += len(changes)
	}
	return n
}

// source is the database. A slot of its own lists its changes without Debezium.
type source struct {
	world
	url     string
	conn    *pgx.Conn
	initial map[string]order
	noted   atomic.Bool
}

func (w world) openSource(address string) *source {
	s := &source{world: w, url: postgresURL(address)}
	s.conn = must(pgx.Connect(w.Context(), s.url))(w)
	s.exec("SELECT pg_create_logical_replication_slot('witness', 'test_decoding')")
	s.initial = s.rows()
	return s
}

func (s *source) exec(sql string) { must(s.conn.Exec(s.Context(), sql))(s.world) }

// addColumn adds one whose large values are left out of the updates that do not touch them.
func (s *source) addColumn() {
	s.exec("ALTER TABLE orders ADD note text, ALTER note SET STORAGE EXTERNAL")
	s.noted.Store(true)
}

func (s *source) rows() map[string]order {
	rows := map[string]order{}
	result := must(s.conn.Query(s.Context(), "SELECT * FROM orders", pgx.QueryExecModeSimpleProtocol))(s.world)
	for result.Next() {
		row := map[string]any{}
		for i, field := range result.FieldDescriptions() {
			row[field.Name] = string(result.RawValues()[i])
		}
		rows[asOrder(row).id] = asOrder(row)
	}
	s.check(result.Err())
	return rows
}

// work commits small transactions on a few hundred keys, which other workers fight for, until stop is done.
func (s *source) work(stop context.Context, seed uint64) error {
	ctx := s.Context()
	conn, err := pgx.Connect(ctx, s.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	random := rand.New(rand.NewPCG(seed, 0))
	for ticks := time.Tick(25 * time.Millisecond); stop.Err() == nil; <-ticks {
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) (err error) {
			for n := 1 + random.IntN(4); n > 0 && err == nil; n-- {
				_, err = tx.Exec(ctx, s.statement(random))
			}
			return err
		})
		const deadlock, keyTaken = "40P01", "23505"
		if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.Code != deadlock && refusal.Code != keyTaken) {
			return err
		}
	}
	return nil
}

func (s *source) statement(random *rand.Rand) string {
	const keys = 400
	key, total := random.IntN(keys), fmt.Sprintf("%d / 100.0", random.IntN(1e9))
	day := fmt.Sprintf("localtimestamp - interval '%d days'", random.IntN(3))
	switch n := random.IntN(20); {
	case n < 5:
		return fmt.Sprintf("INSERT INTO orders VALUES (%d, %d, %s, 'new', %s) ON CONFLICT DO NOTHING", key, n, total, day)
	case n < 8:
		return fmt.Sprintf("DELETE FROM orders WHERE order_id = %d", key)
	case n < 9:
		return fmt.Sprintf("UPDATE orders SET order_id = %d WHERE order_id = %d", (key+1+random.IntN(keys-1))%keys, key)
	case n < 12:
		return fmt.Sprintf("UPDATE orders SET status = 'paid', updated_at = %s WHERE order_id = %d", day, key)
	case n < 15 && s.noted.Load():
		return fmt.Sprintf("UPDATE orders SET note = repeat(md5('%s'), 100) WHERE order_id = %d", total, key)
	}
	return fmt.Sprintf("UPDATE orders SET order_total = %s WHERE order_id = %d", total, key)
}

var (
	decodedChange = regexp.MustCompile(`^table public\.orders\w*: (\w+): (?:old-key: order_id\[bigint\]:(\d+) new-tuple: )?(.*)`)
	decodedColumn = regexp.MustCompile(`(\w+)\[[^\]]+\]:('[^']*'|\S+)`)
)

// history returns what the feed must hold: the first rows as inserts, then every committed change.
func (s *source) history() history {
	h, rows := history{}, map[string]order{}
	set := func(op, id string, after order) {
		h[id], rows[id] = append(h[id], change{op, rows[id], after}), after
	}
	for id, row := range s.initial {
		set("i", id, row)
	}
	result := must(s.conn.Query(s.Context(), "SELECT data FROM pg_logical_slot_peek_changes('witness', NULL, NULL)"))(s.world)
	for _, line := range must(pgx.CollectRows(result, pgx.RowTo[string]))(s.world) {
		parts := decodedChange.FindStringSubmatch(line)
		if parts == nil {
			continue // BEGIN or COMMIT
		}
		verb, oldID, values := parts[1], parts[2], map[string]any{}
		for _, column := range decodedColumn.FindAllStringSubmatch(parts[3], -1) {
			if column[2] != "null" {
				values[column[1]] = strings.Trim(column[2], "'")
			}
		}
		row := asOrder(values)
		if row.note == "unchanged-toast-datum" {
			row.note = rows[cmp.Or(oldID, row.id)].note
		}
		switch {
		case verb == "DELETE":
			set("d", row.id, order{})
		case oldID != "":
			set("d", oldID, order{})
			set("i", row.id, row)
		default:
			set(strings.ToLower(verb[:1]), row.id, row)
		}
	}
	return h
}
