package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Check returns an ErrInvalid with all that the server and the role lack for logical replication, each with its remedy.
func (db *DB) Check(ctx context.Context, slot string) error {
	var (
		role                                  string
		standby, logical, replicates, hasRoom bool
		slots, senders                        int
	)
	err := db.pool.QueryRow(ctx, `SELECT rolname::text, pg_is_in_recovery(), current_setting('wal_level') = 'logical',
		rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles g WHERE g.rolname = 'rds_replication' AND pg_has_role(g.oid, 'MEMBER')),
		(SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1) < current_setting('max_replication_slots')::int,
		current_setting('max_replication_slots')::int, current_setting('max_wal_senders')::int
		FROM pg_roles WHERE rolname = current_user`, slot).Scan(&role, &standby, &logical, &replicates, &hasRoom, &slots, &senders)
	if err != nil {
		return fmt.Errorf("check the server's settings: %w", err)
	}
	if standby {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%s is a standby, on which no publication can be made: give the URL of its primary", db)
	}
	var remedies []string
	need := func(holds bool, format string, args ...any) {
		if !holds {
			remedies = append(remedies, fmt.Sprintf(format, args...))
		}
	}
	need(logical, "ALTER SYSTEM SET wal_level = logical; -- then restart the server. On RDS, set rds.logical_replication to 1")
	need(hasRoom, "ALTER SYSTEM SET max_replication_slots = %d; -- then restart the server; or drop a slot that is not used", slots+4)
	need(senders > 0, "ALTER SYSTEM SET max_wal_senders = 10; -- then restart the server")
	need(replicates, "ALTER ROLE %s REPLICATION; -- on RDS, grant it the role rds_replication", quote(role))
	return NeedsSQL(remedies)
}

// CheckStandbys refuses a server that would take the stream for a synchronous standby. Its commits would then wait for the lake.
func (db *DB) CheckStandbys(ctx context.Context) error {
	var taken bool
	err := db.pool.QueryRow(ctx, `SELECT regexp_split_to_array(lower(current_setting('synchronous_standby_names')), '[\s,()"]+')
		&& ARRAY['*', lower(current_setting('application_name'))]`).Scan(&taken)
	if taken {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the server's synchronous_standby_names would match the sync, and commits could then wait for the lake: "+
			"name the real standbys in it, and no *")
	}
	return err
}

// NeedsSQL returns an ErrInvalid that asks for some statements to be run, or nil if there are none.
func NeedsSQL(statements []string) error {
	if len(statements) == 0 {
		return nil
	}
	return lakefmt.Errorf(lakefmt.ErrInvalid, "the database is not ready. Have a superuser run this in it, and try again:\n\n  %s", strings.Join(statements, "\n  "))
}

// Slot is a replication slot, and where the server's log stands.
type Slot struct {
	// Lost means that it does not exist, or that the server has removed WAL which it needs.
	Lost bool
	// Confirmed is what its reader has acknowledged, and is zero while it is being made. Flushed is the end of what can be read.
	Confirmed, Flushed LSN
	// Held is the WAL that it keeps. Unlimited means that the server would let that fill its disk.
	Held      int64
	Unlimited bool
}

// Slot looks one up.
func (db *DB) Slot(ctx context.Context, name string) (s Slot, err error) {
	err = db.pool.QueryRow(ctx, `SELECT slot_name IS NULL OR wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
		coalesce(confirmed_flush_lsn, '0/0')::text, flushed::text, greatest(flushed - restart_lsn, 0)::int8, current_setting('max_slot_wal_keep_size') = '-1'
		FROM pg_current_wal_flush_lsn() flushed LEFT JOIN pg_replication_slots s ON slot_name = $1 AND database = current_database()`,
		name).Scan(&s.Lost, &s.Confirmed, &s.Flushed, &s.Held, &s.Unlimited)
	if err != nil {
		return s, fmt.Errorf("look at slot %s: %w", name, err)
	}
	return s, nil
}

// CreateSlot makes a slot unless it exists. The server first waits for the transactions that are running.
func (db *DB) CreateSlot(ctx context.Context, name string) error {
	err := pgx.BeginFunc(ctx, db.pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "SET LOCAL lock_timeout = 0")
		if err == nil {
			_, err = tx.Exec(ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", name)
		}
		return err
	})
	if err != nil && !Is(err, duplicate) {
		return fmt.Errorf("create slot %s: %w", name, err)
	}
	return nil
}

// DropSlots drops those of some that exist. It fails with InUse if one has a reader.
func (db *DB) DropSlots(ctx context.Context, names []string) error {
	_, err := db.pool.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = ANY ($1::text[])", names)
	return err
}

// Publications are a source's two: one for the tables that have a replica identity, and one for the others.
type Publications struct{ All, Inserts string }

// Of returns the one that a table belongs in.
func (p Publications) Of(t *Table) string {
	if t.Identified {
		return p.All
	}
	return p.Inserts
}

// run returns the statement, in place of an error, if the role may not run it.
func (db *DB) run(ctx context.Context, statement string) (denied []string, _ error) {
	_, err := db.pool.Exec(ctx, statement)
	switch {
	case Is(err, Denied):
		return []string{statement + ";"}, nil
	case err != nil && !Is(err, duplicate, "23505"): // Another sync was first.
		return nil, fmt.Errorf("%s: %w", statement, err)
	}
	return nil, nil
}

// CreatePublications makes them, or puts their settings right. It returns the statements that the role may not run.
func (db *DB) CreatePublications(ctx context.Context, p Publications) (denied []string, _ error) {
	for _, name := range []string{p.All, p.Inserts} {
		options := "publish = 'insert, truncate', publish_via_partition_root = true"
		if name == p.All {
			options = strings.Replace(options, "insert,", "insert, update, delete,", 1)
		}
		if db.Version >= 18 {
			options += ", publish_generated_columns = stored"
		}
		var right bool
		err := db.pool.QueryRow(ctx, `SELECT pubinsert AND pubtruncate AND pubviaroot AND pubupdate = $2 AND pubdelete = $2
			AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's' FROM pg_publication p WHERE pubname = $1`, name, name == p.All).Scan(&right)
		var more []string
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			more, err = db.run(ctx, fmt.Sprintf("CREATE PUBLICATION %s WITH (%s)", quote(name), options))
			if more != nil {
				more = append(more, fmt.Sprintf("ALTER PUBLICATION %s OWNER TO %s;", quote(name), db.role()))
			}
		case err == nil && !right:
			more, err = db.run(ctx, fmt.Sprintf("ALTER PUBLICATION %s SET (%s)", quote(name), options))
		}
		if err != nil {
			return nil, err
		}
		denied = append(denied, more...)
	}
	return denied, nil
}

// DropPublications returns the statements that the role may not run.
func (db *DB) DropPublications(ctx context.Context, p Publications) (denied []string, _ error) {
	return db.run(ctx, "DROP PUBLICATION IF EXISTS "+quote(p.All)+", "+quote(p.Inserts))
}

func (db *DB) role() string { return quote(db.pool.Config().ConnConfig.User) }

// Statements returns those that put a table in the publication where it belongs and in no other, or in none if it is not wanted.
func (p Publications) Statements(t *Table, wanted bool) (statements []string) {
	for _, name := range []string{p.All, p.Inserts} {
		if place, member := t.Memberships[name]; member && (!wanted || name != p.Of(t) || place == "") {
			statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s", quote(name), quote(t.Schema, t.Name)))
		}
	}
	if wanted && t.Memberships[p.Of(t)] == "" {
		statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s", quote(p.Of(t)), quote(t.Schema, t.Name)))
	}
	return statements
}

// Publish runs a table's Statements, and returns those that the role may not run. They block no reader or writer of the table.
func (db *DB) Publish(ctx context.Context, statements []string) (denied []string, _ error) {
	for _, statement := range statements {
		more, err := db.run(ctx, statement)
		if err != nil {
			return nil, err
		}
		denied = append(denied, more...)
	}
	return denied, nil
}

// DropPartitions takes out of the publications the tables that have become partitions, where the role may.
// Nothing watches a partition's own place there, so its updates would fail for good once it lost its key.
func (db *DB) DropPartitions(ctx context.Context, p Publications) error {
	rows, _ := db.pool.Query(ctx, `SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass)
		FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid JOIN pg_class c ON c.oid = prrelid
		WHERE pubname IN ($1, $2) AND relispartition`, p.All, p.Inserts) // The rows have the error too.
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil {
		_, err = db.Publish(ctx, statements)
	}
	return err
}

// Grants returns the statements that let the role read all of a table.
func (db *DB) Grants(t *Table) (statements []string) {
	if !t.Readable {
		statements = append(statements, fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s;", quote(t.Schema), db.role(), quote(t.Schema, t.Name)))
	}
	if t.Guarded {
		statements = append(statements, fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", db.role()))
	}
	return statements
}
