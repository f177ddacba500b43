//go:build sql

// Package worker is DuckDB in a process of its own: a copy of the running program, without its settings.
//
// DuckDB cannot be interrupted while it plans or builds one large value, and does not count the
// memory for either. A process can always be killed, and if it crashes the replica goes on.
package worker

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	// workerVariable makes a process a worker.
	workerVariable = "CDCLAKE_SQL_WORKER"
	// ExitMemory is the status of a worker that passed its limit.
	ExitMemory = 3
)

// Every program that links DuckDB, a test included, must be able to serve as the worker.
func init() {
	if os.Getenv(workerVariable) == "" {
		return
	}
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // the parent decides when to stop
	if err := serve(); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Command returns a worker that has yet to be started.
func Command() (*exec.Cmd, error) {
	// On Linux this stays the running program when its file is replaced.
	program := "/proc/self/exe"
	_, err := os.Stat(program)
	if err != nil {
		program, err = os.Executable()
	}
	cmd := exec.Command(program)
	cmd.Args[0], cmd.Env = "cdclake-sql-worker", []string{workerVariable + "=1", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	return cmd, err
}

// watch ends the process if it outgrows its limit or outlives its parent. Only Linux reports its size.
func watch(memory int64) {
	const overhead = 64 << 20
	parent := os.Getppid()
	for range time.Tick(10 * time.Millisecond) {
		var total, resident, shared int64
		pages, _ := os.ReadFile("/proc/self/statm")
		_, _ = fmt.Sscan(string(pages), &total, &resident, &shared)
		if (resident-shared)*int64(os.Getpagesize()) > memory+overhead || os.Getppid() != parent {
			os.Exit(ExitMemory)
		}
	}
}

type server struct {
	// turn keeps the messages of DuckDB's threads apart.
	turn  sync.Mutex
	in    *gob.Decoder
	out   *gob.Encoder
	scans atomic.Int64
}

const (
	options = "?threads=1&async_threads=0&autoinstall_known_extensions=false&autoload_known_extensions=false&allow_persistent_secrets=false"
	confine = `
		SET memory_limit = '%dB';
		SET temp_directory = %s;
		SET max_temp_directory_size = '%dB';
		SET allocator_flush_threshold = '16MiB';
		SET allocator_bulk_deallocation_flush_threshold = '16MiB';
		SET enable_external_file_cache = false;
		SET parquet_metadata_cache = true;
		SET TimeZone = 'UTC';
		SET Calendar = 'gregorian';
		SET errors_as_json = true;
		SET default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE';
		SET allowed_directories = [%s];
		SET allowed_configs = ['threads', 'external_threads'];
		SET enable_external_access = false;
		SET lock_configuration = true`
)

func serve() error {
	ctx, s := context.Background(), &server{in: gob.NewDecoder(os.Stdin), out: gob.NewEncoder(os.Stdout)}
	var limits Limits
	if err := s.in.Decode(&limits); err != nil {
		return err
	}
	go watch(limits.Memory)
	readable := ""
	if limits.Folder != "" {
		readable = syntax.Literal(limits.Folder)
	}
	connector, err := duckdb.NewConnector(options, nil)
	if err != nil {
		return err
	}
	conn, err := sql.OpenDB(connector).Conn(ctx)
	if err == nil {
		err = s.register(conn)
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, fmt.Sprintf(confine, limits.Memory, syntax.Literal(limits.SpillFolder), limits.Spill, readable))
	}
	threads := newThreads(connector, conn)
	for err == nil {
		var request Request
		if err := s.in.Decode(&request); err != nil {
			return err
		}
		if err := threads.use(ctx, min(request.Threads, runtime.GOMAXPROCS(0))); err != nil {
			return err
		}
		last := &Message{}
		if err := conn.Raw(func(raw any) error { return s.run(ctx, raw.(driver.Conn), &request, last) }); err != nil {
			last.Failure = err.Error()
		}
		last.Done = true
		err = s.ask(last, nil)
	}
	return err
}

// run runs a statement, and leaves the last part of its answer in m for the caller to send. It uses the
// driver directly, whose Prepare refuses a second statement that database/sql would run.
func (s *server) run(ctx context.Context, conn driver.Conn, request *Request, m *Message) error {
	prepared, err := conn.Prepare(request.SQL)
	if err != nil {
		return err
	}
	defer prepared.Close()
	rows, err := prepared.(driver.StmtQueryContext).QueryContext(ctx, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	values, size := make([]driver.Value, len(rows.Columns())), 0
	for err = rows.Next(values); err == nil; err = rows.Next(values) {
		if request.Values {
			m.Values = append(m.Values, plain(values))
		}
		if request.Schema == nil {
			continue
		}
		row, encodeErr := encode(request.Schema, values)
		if encodeErr != nil {
			m.EncodeFailure = encodeErr.Error()
			break
		}
		m.Rows = append(m.Rows, row)
		size += len(row)
		if size >= BatchBytes {
			if err := s.ask(m, nil); err != nil {
				return err
			}
			m.Rows, size = m.Rows[:0], 0
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func plain(values []driver.Value) []any {
	row := make([]any, len(values))
	for i, v := range values {
		row[i] = v
	}
	return row
}

func encode(s *schema.Schema, values []driver.Value) (row schema.Row, err error) {
	row = make(schema.Row, 0, 64)
	for i, v := range values {
		if row, err = appendValue(row, &s.Columns[i].Type, v); err != nil {
			return nil, fmt.Errorf("column %s: %w", s.Columns[i].Name, err)
		}
	}
	return row, nil
}

// ask sends a message and reads the parent's reply unless that is nil.
func (s *server) ask(m *Message, reply any) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := s.out.Encode(m); err != nil || reply == nil {
		return err
	}
	return s.in.Decode(reply)
}
