// Package postgres reads a PostgreSQL database: its catalog, its rows under a snapshot, and its logical replication.
// It turns values into the lake's rows, with the column types that Debezium's events give. It knows no lake.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// session fixes how values are spelled, since they arrive as text, and lifts limits that are meant for applications.
var session = map[string]string{
	"client_encoding": "UTF8", "TimeZone": "UTC", "DateStyle": "ISO, YMD", "IntervalStyle": "postgres",
	"bytea_output": "hex", "extra_float_digits": "3", "standard_conforming_strings": "on", "search_path": "pg_catalog",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "jit": "off",
	// A policy that hides rows is then an error, and not a short copy.
	"row_security": "off",
	// A statement that waits for a lock makes the application's own wait behind it.
	"lock_timeout": "2s",
}

const (
	connectTimeout = 10 * time.Second
	// connections is enough for the copy's readers, its snapshot and the catalog.
	connections = 8
	oldest      = 14
)

// DB is one database. It is safe for concurrent use.
type DB struct {
	pool *pgxpool.Pool
	// Version is the server's major version. It is set by Connect.
	Version int
	types   typeCache
}

// splitPassword finds one with a / or # that is not encoded. After digits that is a valid URL, with the rest as the database's name.
var splitPassword = regexp.MustCompile(`^\w+://[^@/?#]*:\d*[/#][^?]*@`)

// Open makes no connection. No error of it or of the DB holds the URL's password.
func Open(url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || splitPassword.MatchString(url) {
		// The parser's message quotes the URL, and cannot always find the password in one that is malformed.
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "the source's URL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, "+
			"percent-encode any @ : / ? # or %% in the password, and check its parameters and the files that they name")
	}
	params := config.ConnConfig.RuntimeParams
	maps.Copy(params, session)
	if params["application_name"] == "" {
		params["application_name"] = "cdclake"
	}
	delete(params, "replication")
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.MaxConns, config.MaxConnIdleTime = connections, time.Minute
	config.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) error {
		addSiphon(&c.Config)
		return nil
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &DB{pool: pool}, err
}

// Close ends the connections that are not in use, and waits for the others.
func (db *DB) Close() { db.pool.Close() }

// Name is the database's name in the URL, or else the user's, as libpq has it.
func (db *DB) Name() string {
	config := db.pool.Config().ConnConfig
	if config.Database == "" {
		return config.User
	}
	return config.Database
}

func (db *DB) String() string {
	config := db.pool.Config().ConnConfig
	return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + db.Name()
}

// Connect learns the server's version, and refuses one that is too old.
func (db *DB) Connect(ctx context.Context) error {
	err := db.pool.QueryRow(ctx, "SELECT current_setting('server_version_num')::int / 10000").Scan(&db.Version)
	// An error lists every attempt, of which the server's own refusal is the one that matters.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refusal
	}
	switch {
	case Is(err, Undefined):
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%w: take that parameter out of the URL", err)
	case Is(err, "28000", "28P01", "3D000"):
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%w: check the URL's user, password and database, and the server's pg_hba.conf", err)
	case err != nil:
		return fmt.Errorf("reach %s: %w", db, err)
	case db.Version < oldest:
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the server is PostgreSQL %d: upgrade it to %d or later, or use Debezium with cdclake connect", db.Version, oldest)
	}
	return nil
}

// The server's error codes that callers act on.
const (
	Denied     = "42501"
	InUse      = "55006"
	LockBusy   = "55P03"
	duplicate  = "42710"
	Undefined  = "42704"
	NoRelation = "42P01"
	noColumn   = "42703"
)

// Is reports whether the server gave an error whose code starts with one of some.
func Is(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool { return strings.HasPrefix(refusal.Code, code) })
}

// IsRefusal reports that the server refused a statement for what it says or for the data that it met, and would again.
func IsRefusal(err error) bool { return Is(err, "0A", "22", "42", "54", "XX") }

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }
