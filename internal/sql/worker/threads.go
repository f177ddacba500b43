//go:build sql

package worker

/*
// These are from DuckDB's C API, which the driver links and does not wrap.
void *duckdb_create_task_state(void *database);
void duckdb_execute_tasks_state(void *state);
void duckdb_finish_execution(void *state);
void duckdb_destroy_task_state(void *state);
*/
import "C"

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/duckdb/duckdb-go/v2"
)

// threads lends DuckDB goroutines, in place of threads of its own. The worker runs within an init
// function, and until that returns Go takes no call from a thread that C has started, as lake_rows would get.
type threads struct {
	database unsafe.Pointer
	conn     *sql.Conn
	// state is nil while DuckDB has only the thread that runs the statement.
	state unsafe.Pointer
	lent  sync.WaitGroup
}

func newThreads(connector *duckdb.Connector, conn *sql.Conn) *threads {
	// The driver does not give out its handle.
	return &threads{database: reflect.ValueOf(connector).Elem().FieldByName("db").FieldByName("Ptr").UnsafePointer(), conn: conn}
}

// use goes from one thread to more, or back.
func (t *threads) use(ctx context.Context, n int) error {
	switch {
	case n > 1 && t.state == nil:
		if _, err := t.conn.ExecContext(ctx, fmt.Sprintf("SET threads = %d; SET external_threads = %[1]d", n)); err != nil {
			return err
		}
		t.state = C.duckdb_create_task_state(t.database)
		for range n - 1 {
			t.lent.Go(func() { C.duckdb_execute_tasks_state(t.state) })
		}
	case n <= 1 && t.state != nil:
		C.duckdb_finish_execution(t.state)
		t.lent.Wait()
		C.duckdb_destroy_task_state(t.state)
		t.state = nil
		_, err := t.conn.ExecContext(ctx, "SET external_threads = 1; SET threads = 1")
		return err
	}
	return nil
}
