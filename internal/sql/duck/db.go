//go:build sql

// Package duck drives a DuckDB that has no access to the network, or to files outside one folder. It sees only the sources
// that are mounted in it, and it takes and gives rows in the lake's encoding.
package duck

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/worker"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// DB is one database in memory, for one goroutine. A call whose context ends closes it.
type DB struct {
	// Worked is the time that the last Scratch spent in statements, less that in which they waited for their sources.
	Worked time.Duration

	process *exec.Cmd
	to      *gob.Encoder
	from    *gob.Decoder
	stderr  strings.Builder
	limits  Limits
	sources []source.Source
	threads int
	// expiry closes it while it is idle in a pool.
	expiry *time.Timer
}

// Limits is what one database may use. Open chooses its SpillFolder.
type Limits = worker.Limits

// Open starts a database.
func Open(limits Limits) (*DB, error) {
	if limits.Spill > 0 {
		limits.SpillFolder = filepath.Join(limits.Folder, "spill-"+rand.Text())
	}
	process, err := worker.Command()
	if err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	db := &DB{process: process, limits: limits}
	process.Stderr = &db.stderr
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = process.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	db.to, db.from = gob.NewEncoder(in), gob.NewDecoder(out)
	_ = db.to.Encode(limits) // If the worker has died, the first statement says why.
	return db, nil
}

// Close ends the database. Nothing is stored, so nothing can be lost.
func (db *DB) Close() {
	db.kill()
	_ = db.process.Wait()
	_ = os.RemoveAll(db.limits.SpillFolder)
}

func (db *DB) kill() { _ = db.process.Process.Kill() }

// closed reports whether the database has ended, as it does after some errors.
func (db *DB) closed() bool { return db.process.ProcessState != nil }

// Scratch runs work in a transaction that it rolls back. So now() is one time throughout,
// and no table or mount outlives the call.
func (db *DB) Scratch(ctx context.Context, work func() error) error {
	db.Worked, db.threads = 0, 1
	err := db.Exec(ctx, "BEGIN")
	if err == nil {
		err = work()
	}
	db.sources = nil
	// A process that has been at its limit may not give the memory back.
	if errors.Is(err, lakefmt.ErrTooLarge) || db.Exec(ctx, "ROLLBACK") != nil {
		db.Close()
	}
	return err
}

// Exec runs statements, one to a string.
func (db *DB) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := db.call(ctx, &worker.Request{SQL: statement}, func(*worker.Message) {}); err != nil {
			return err
		}
	}
	return nil
}

// Values returns all rows of a small answer of strings, integers and booleans.
func (db *DB) Values(ctx context.Context, query string) (rows [][]any, err error) {
	err = db.call(ctx, &worker.Request{SQL: query, Values: true}, func(m *worker.Message) { rows = m.Values })
	return rows, err
}

// call runs a statement, feeds its scans, and hands each part of its answer to receive.
func (db *DB) call(ctx context.Context, request *worker.Request, receive func(*worker.Message)) error {
	defer context.AfterFunc(ctx, db.kill)()
	start, waited := time.Now(), time.Duration(0)
	defer func() { db.Worked += time.Since(start) - waited }()
	request.Threads = db.threads
	var scanFailure error
	scans := map[int]*scan{}
	err := cmp.Or(ctx.Err(), db.to.Encode(request))
	for err == nil {
		var m worker.Message
		switch err = db.from.Decode(&m); {
		case err != nil:
		case m.Bind != nil:
			err = db.to.Encode(db.relation(m.Bind.Source))
		case m.Pull != nil:
			pulled, s := time.Now(), scans[m.Pull.ID]
			if s == nil {
				s = startScan(ctx, db.sources[m.Pull.Source], m.Pull.Columns)
				scans[m.Pull.ID] = s
				defer s.stop()
			}
			scanFailure, err = cmp.Or(scanFailure, s.err), db.to.Encode(worker.Batch{Rows: s.rows, Failed: s.err != nil})
			s.fill()
			waited += time.Since(pulled)
		default:
			receive(&m)
			if m.Done {
				return cmp.Or(scanFailure, db.outcome(&m))
			}
		}
	}
	db.Close()
	return cmp.Or(ctx.Err(), db.death())
}

func (db *DB) outcome(m *worker.Message) error {
	switch {
	case m.EncodeFailure != "":
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%s", m.EncodeFailure)
	case m.Failure != "":
		return db.translate(m.Failure)
	}
	return nil
}

// death returns an error that says why the worker exited.
func (db *DB) death() error {
	if db.process.ProcessState.ExitCode() == worker.ExitMemory {
		return OverMemory(db.limits.Memory)
	}
	firstLine, _, _ := strings.Cut(db.stderr.String(), "\n")
	return fmt.Errorf("DuckDB ended with %v: %.200s", db.process.ProcessState, firstLine)
}

func (db *DB) text(ctx context.Context, expression string) (string, error) {
	rows, err := db.Values(ctx, "SELECT "+expression+"::VARCHAR")
	if err != nil {
		return "", err
	}
	return fmt.Sprint(rows[0][0]), nil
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
