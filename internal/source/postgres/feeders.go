package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"
)

// Identity says which database this is.
type Identity struct {
	// System is the server's identifier, which its replicas share. It is empty if the role may not read it.
	System, Database string
	Standby          bool
}

// Identity needs no rights.
func (db *DB) Identity(ctx context.Context) (id Identity, err error) {
	err = db.pool.QueryRow(ctx, "SELECT current_database()::text, pg_is_in_recovery()").Scan(&id.Database, &id.Standby)
	if err == nil {
		err = db.pool.QueryRow(ctx, "SELECT system_identifier::text FROM pg_control_system()").Scan(&id.System)
	}
	if err != nil && !Is(err, Denied) {
		return id, fmt.Errorf("identify %s: %w", db, err)
	}
	return id, nil
}

// Readers is what the server knows of those who read its changes.
type Readers struct {
	Now time.Time
	// Others counts the database's logical slots that no sync has made.
	Others int
	// Active means that the named slot is being read. Its reader has acknowledged every transaction whose ID is before Horizon, unless that is zero.
	Active  bool
	Horizon uint32
}

// Readers looks at the slots, and at one of them by name. It needs no rights.
func (db *DB) Readers(ctx context.Context, slot string) (r Readers, err error) {
	err = db.pool.QueryRow(ctx, `SELECT clock_timestamp(), count(*) FILTER (WHERE NOT starts_with(slot_name, 'cdclake_')),
		coalesce(bool_or(active) FILTER (WHERE slot_name = $1), false), coalesce(max(catalog_xmin::text::int8) FILTER (WHERE slot_name = $1), 0)
		FROM pg_replication_slots WHERE database = current_database()`, slot).Scan(&r.Now, &r.Others, &r.Active, &r.Horizon)
	if err != nil {
		return r, fmt.Errorf("look at the replication slots: %w", err)
	}
	return r, nil
}

// Drained reports whether a slot is known to hold no change of a table before a position, which must have been flushed.
// It decodes a temporary copy, so the slot's reader is not disturbed. That takes the right to replicate and a free slot, and a backlog that is short.
func (db *DB) Drained(ctx context.Context, slot string, p Publications, t *Table, before LSN) bool {
	const patience, mostMessages = 10_000, 200_000
	pooled, err := db.pool.Acquire(ctx)
	if err != nil {
		return false
	}
	conn := pooled.Hijack()
	defer func() { _ = conn.Close(ctx) }() // The copy goes with the session.
	copied, drained := "cdclake_check_"+strings.ToLower(rand.Text()), false
	_, err = conn.Exec(ctx, fmt.Sprintf("SET statement_timeout = %d", patience))
	if err == nil {
		_, err = conn.Exec(ctx, "SELECT pg_copy_logical_replication_slot($1, $2, true)", slot, copied)
	}
	if err == nil {
		// The first change of a table follows its description: the letter R, and its OID.
		err = conn.QueryRow(ctx, `SELECT count(*) < $3 AND count(*) FILTER (WHERE substr(data, 1, 5) = 'R'::bytea || oidsend($5)) = 0
			FROM pg_logical_slot_peek_binary_changes($1, $2::text::pg_lsn, $3::int, 'proto_version', '1', 'publication_names', $4)`,
			copied, before.String(), mostMessages, quote(p.All)+","+quote(p.Inserts), t.OID).Scan(&drained)
	}
	return err == nil && drained
}
