package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// LSN is a position in the server's log.
type LSN = pglogrepl.LSN

// Snapshot is one state of the database, which several connections can read at once. It locks no table.
type Snapshot struct {
	// Tables is the catalog in that state.
	Tables []*Table
	// Fence lies after the commit of every transaction that the snapshot sees.
	Fence LSN

	db     *DB
	holder pgx.Tx
	id     string
	// The snapshot sees the transactions below xmax that are not running. None below xmin is.
	xmin, xmax uint64
	running    []uint64
}

var repeatable = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Snapshot takes one, which the caller closes soon: until then the server cannot vacuum what is deleted.
func (db *DB) Snapshot(ctx context.Context) (_ *Snapshot, err error) {
	s := &Snapshot{db: db}
	if s.holder, err = db.pool.BeginTx(ctx, repeatable); err != nil {
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	err = s.holder.QueryRow(ctx, `SELECT pg_export_snapshot(), pg_snapshot_xmin(s)::text::int8, pg_snapshot_xmax(s)::text::int8,
		ARRAY(SELECT pg_snapshot_xip(s)::text::int8) FROM pg_current_snapshot() s`).Scan(&s.id, &s.xmin, &s.xmax, &s.running)
	if err == nil {
		s.Fence, _, err = db.Fence(ctx)
	}
	if err == nil {
		s.Tables, err = readCatalog(ctx, s.holder)
	}
	if err != nil {
		s.Close(ctx)
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	return s, nil
}

// Fence returns the end of the log, and a transaction ID above all that have been given out.
// Its own empty commit makes the server flush the log past that end, so that the stream is sure to get there.
func (db *DB) Fence(ctx context.Context) (end LSN, horizon uint64, err error) {
	err = db.pool.QueryRow(ctx, "SELECT pg_current_wal_insert_lsn()::text, pg_current_xact_id()::text::int8").Scan(&end, &horizon)
	return end, horizon, err
}

// Close ends the snapshot. A connection on which that fails is closed, which ends it too.
func (s *Snapshot) Close(ctx context.Context) { _ = s.holder.Rollback(ctx) }

// Sees reports whether a committed transaction is in the snapshot. The stream gives only the low half of its ID.
func (s *Snapshot) Sees(xid uint32) bool {
	whole := s.xmax + uint64(int32(xid-uint32(s.xmax)))
	return whole < s.xmin || whole < s.xmax && !slices.Contains(s.running, whole)
}

// Follows reports whether all transactions up to a horizon had ended before the snapshot.
func (s *Snapshot) Follows(horizon uint64) bool { return s.xmin > horizon }

// Table returns the table of a path, or nil.
func (s *Snapshot) Table(path string) *Table {
	if i := slices.IndexFunc(s.Tables, func(t *Table) bool { return t.Path() == path }); i >= 0 {
		return s.Tables[i]
	}
	return nil
}

// Key is a value of a table's key, as the server spells each column.
type Key []string

// Selection is some rows of a table. The zero value is all, in the key's order if there is one.
type Selection struct {
	// After and Through bound the keys. The server compares them, since only it knows their collations.
	After, Through Key
	// Keys, if not nil, lists the rows, which then come in any order.
	Keys []Key
}

// ErrAltered means that DDL has changed a table since the snapshot, which can then no longer read it.
var ErrAltered = errors.New("the table was altered while it was read")

// Read visits tuples, each valid until the next. It holds its lock on the table for no longer than that.
func (s *Snapshot) Read(ctx context.Context, t *Table, rows Selection, visit func(tuple [][]byte) error) error {
	where, params := rows.where(t)
	if rows.Keys == nil && len(t.Key) > 0 {
		where += " ORDER BY " + keyList(t)
	}
	return s.query(ctx, t, where, params, visit)
}

// Skip returns the key that lies a number of rows after another, or nil if there are fewer.
func (s *Snapshot) Skip(ctx context.Context, t *Table, after Key, count int) (found Key, _ error) {
	where, params := Selection{After: after}.where(t)
	where += fmt.Sprintf(" ORDER BY %s OFFSET %d LIMIT 1", keyList(t), count-1)
	err := s.query(ctx, t.KeyOnly(), where, params, func(tuple [][]byte) error {
		for _, value := range tuple {
			found = append(found, string(value))
		}
		return nil
	})
	return found, err
}

func keyList(t *Table) string {
	names := t.KeyNames()
	for i := range names {
		names[i] = "t." + quote(names[i])
	}
	return strings.Join(names, ", ")
}

// where passes every value as a parameter. The types' names are the server's own spelling.
func (rows Selection) where(t *Table) (clause string, params [][]byte) {
	each := func(spell func(i int, typ string) string) string {
		parts := make([]string, len(t.Key))
		for i, number := range t.Key {
			parts[i] = spell(i, t.Column(number).Spelled)
		}
		return strings.Join(parts, ", ")
	}
	param := func(value []byte) string {
		params = append(params, value)
		return "$" + strconv.Itoa(len(params))
	}
	clause = " WHERE true"
	for _, bound := range []struct {
		key      Key
		operator string
	}{{rows.After, ">"}, {rows.Through, "<="}} {
		if bound.key != nil {
			values := each(func(i int, typ string) string { return param([]byte(bound.key[i])) + "::text::" + typ })
			clause += fmt.Sprintf(" AND (%s) %s (%s)", keyList(t), bound.operator, values)
		}
	}
	if rows.Keys != nil {
		values := each(func(i int, typ string) string {
			column := make([]string, len(rows.Keys))
			for n, key := range rows.Keys {
				column[n] = key[i]
			}
			array, _ := pgtype.NewMap().Encode(pgtype.TextArrayOID, pgtype.TextFormatCode, column, nil) // Any strings can be.
			return "unnest(" + param(array) + "::text[])::" + typ
		})
		clause += fmt.Sprintf(" AND (%s) IN (SELECT %s)", keyList(t), values)
	}
	return clause, params
}

func (s *Snapshot) query(ctx context.Context, t *Table, clauses string, params [][]byte, visit func([][]byte) error) error {
	columns, names := t.Columns, make([]string, len(t.Columns))
	for i := range columns {
		names[i] = "t." + quote(columns[i].Name)
	}
	err := pgx.BeginTxFunc(ctx, s.db.pool, repeatable, func(tx pgx.Tx) error {
		if err := s.enter(ctx, tx, t); err != nil {
			return err
		}
		siphon := siphonOf(tx.Conn().PgConn())
		siphon.open = true
		defer func() { siphon.open = false }()
		result := tx.Conn().PgConn().ExecParams(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+t.SQL()+" t"+clauses, params, nil, nil, nil)
		var err error
		for i, field := range result.FieldDescriptions() {
			if field.TableOID != t.OID || int16(field.TableAttributeNumber) != columns[i].Number {
				err = ErrAltered
			}
		}
		for err == nil && result.NextRow() {
			row := pgproto3.DataRow{Values: result.Values()}
			if body := siphon.take(); body != nil {
				err = row.Decode(body)
			}
			if err == nil {
				err = visit(row.Values)
			}
		}
		if err != nil {
			_ = tx.Conn().Close(ctx) // Closing the result would read all the other rows.
			return err
		}
		_, err = result.Close()
		return err
	})
	if Is(err, NoRelation, noColumn, Undefined, LockBusy) {
		return fmt.Errorf("%w: %s", ErrAltered, err.Error())
	}
	return err
}

// enter locks a table, and checks that its files are those of the snapshot. A table that was rewritten or truncated since would look empty.
func (s *Snapshot) enter(ctx context.Context, tx pgx.Tx, t *Table) error {
	// The key's operators may be an extension's, such as those of citext.
	_, err := tx.Exec(ctx, "SET TRANSACTION SNAPSHOT '"+s.id+"'; LOCK TABLE "+t.SQL()+" IN ACCESS SHARE MODE; "+fmt.Sprintf(`
		SELECT set_config('search_path', concat_ws(',', 'pg_catalog', string_agg(DISTINCT c.opcnamespace::regnamespace::text, ',')), true)
		FROM pg_index i JOIN pg_opclass c ON c.oid = ANY (i.indclass) WHERE i.indrelid = %d AND (i.indisprimary OR i.indisreplident)`, t.OID))
	if err != nil {
		return err
	}
	rows, _ := tx.Query(ctx, `SELECT oid, pg_relation_filenode(oid) AS node FROM (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)) t(oid)
		WHERE pg_relation_filenode(oid) IS NOT NULL ORDER BY 1`, t.OID)
	files, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[File])
	if err == nil && !slices.EqualFunc(files, t.Files, func(a, b File) bool { return a.OID == b.OID && a.Node == b.Node }) {
		return ErrAltered
	}
	return err
}
