//go:build sql

// Package duck is a DuckDB that is cut off from the world. It knows only the sources
// that are mounted in it, and it takes and gives rows in the lake's encoding.
package duck

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// DB is one database in memory, for one goroutine.
type DB struct {
	pool   *sql.DB
	conn   *sql.Conn
	memory int64
	mounts mounts
}

// Open returns a database that uses at most that many bytes, and no disk.
func Open(ctx context.Context, memory int64) (*DB, error) {
	options := url.Values{
		"memory_limit":                 {fmt.Sprint(memory, "B")},
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"allow_persistent_secrets":     {"false"},
		// The planner evaluates parts of a statement ahead of it, and one thread breaks ties the same way each time.
		"threads": {"1"},
	}
	connector, err := duckdb.NewConnector("?"+options.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	db := &DB{pool: sql.OpenDB(connector), memory: memory}
	if err := db.confine(ctx); err != nil {
		db.Close()
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	return db, nil
}

func (db *DB) confine(ctx context.Context) (err error) {
	if db.conn, err = db.pool.Conn(ctx); err != nil {
		return err
	}
	if err := db.mounts.register(db.conn); err != nil {
		return err
	}
	_, err = db.conn.ExecContext(ctx, `
		SET temp_directory = '';
		SET TimeZone = 'UTC';
		SET Calendar = 'gregorian';
		SET errors_as_json = true;
		SET default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE';
		SET enable_external_access = false;
		SET lock_configuration = true`)
	return err
}

// Close frees the database's memory.
func (db *DB) Close() {
	if db.conn != nil {
		_ = db.conn.Close() // nothing is stored, so nothing can be lost
	}
	_ = db.pool.Close()
}

// Scratch runs work in a transaction that it rolls back. So now() is one
// time throughout, and no table or mount outlives the call.
func (db *DB) Scratch(ctx context.Context, work func() error) error {
	if err := db.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	err := work()
	db.mounts.sources = nil
	if undo := db.Exec(context.WithoutCancel(ctx), "ROLLBACK"); err == nil {
		return undo
	}
	return err
}

// Exec runs statements, one to a string.
func (db *DB) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := db.query(ctx, statement, func([]driver.Value) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Values returns all rows of a small answer, as the driver gives them.
func (db *DB) Values(ctx context.Context, query string) (rows [][]any, err error) {
	err = db.query(ctx, query, func(values []driver.Value) error {
		row := make([]any, len(values))
		for i, v := range values {
			row[i] = v
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// query runs exactly one statement: the driver's Prepare refuses more, which database/sql would run.
func (db *DB) query(ctx context.Context, query string, each func([]driver.Value) error) error {
	db.mounts.begin(ctx)
	err := db.conn.Raw(func(conn any) error {
		prepared, err := conn.(driver.Conn).Prepare(query)
		if err != nil {
			return err
		}
		defer func() { _ = prepared.Close() }()
		rows, err := prepared.(driver.StmtQueryContext).QueryContext(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		values := make([]driver.Value, len(rows.Columns()))
		for err == nil {
			if err = rows.Next(values); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = each(values)
			}
		}
		return err
	})
	switch failure := db.mounts.end(); {
	case err == nil || errors.Is(err, errStopped):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case failure != nil:
		return failure
	}
	return db.translate(err)
}

func (db *DB) text(ctx context.Context, expression string) (text string, err error) {
	err = db.query(ctx, "SELECT "+expression+"::VARCHAR", func(values []driver.Value) error {
		text, _ = values[0].(string)
		return nil
	})
	return text, err
}

// Parse returns a query's syntax tree as JSON. It returns ErrNoTree for another statement whose syntax is right.
func (db *DB) Parse(ctx context.Context, query string) ([]byte, error) {
	tree, err := db.text(ctx, "json_serialize_sql("+syntax.Literal(query)+", skip_null := true)")
	if err != nil {
		return nil, err
	}
	return []byte(tree), parseError(tree)
}

// Print turns a syntax tree back into SQL.
func (db *DB) Print(ctx context.Context, tree []byte) (string, error) {
	return db.text(ctx, "json_deserialize_sql("+syntax.Literal(string(tree))+")")
}
