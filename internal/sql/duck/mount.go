//go:build sql

package duck

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const mountSchema = "lake"

// Mount makes a source a view of that name in a new schema, which it returns.
// Its rows are read only as a statement scans them.
func (db *DB) Mount(ctx context.Context, name string, s source.Source) (string, error) {
	number := len(db.mounts.sources)
	db.mounts.sources = append(db.mounts.sources, s)
	columns := make([]string, len(s.Schema.Columns))
	for i, c := range s.Schema.Columns {
		columns[i] = convert(mappingOf(c.Type).in, fmt.Sprint("lake_rows.c", i)) + " AS " + syntax.Quote(c.Name)
	}
	home := fmt.Sprint(mountSchema, number)
	return home, db.Exec(ctx, "CREATE SCHEMA "+home,
		fmt.Sprintf("CREATE VIEW %s.%s AS SELECT %s FROM lake_rows(%d)", home, syntax.Quote(name), strings.Join(columns, ", "), number))
}

// mounts serves the table function lake_rows, and owns the scans of the running statement.
type mounts struct {
	sources []source.Source

	ctx     context.Context //nolint:containedctx // DuckDB's callbacks are given none
	cancel  context.CancelCauseFunc
	readers sync.WaitGroup
}

func (m *mounts) begin(ctx context.Context) { m.ctx, m.cancel = context.WithCancelCause(ctx) }

// end stops the scans, and returns the error of one that failed. DuckDB keeps only its text.
func (m *mounts) end() error {
	failure := context.Cause(m.ctx)
	m.cancel(nil)
	m.readers.Wait()
	return failure
}

func (m *mounts) register(conn *sql.Conn) error {
	integer, err := duckdb.NewTypeInfo(duckdb.TYPE_INTEGER)
	if err != nil {
		return err
	}
	return duckdb.RegisterTableUDF(conn, "lake_rows", duckdb.ParallelRowTableFunction{
		Config: duckdb.TableFunctionConfig{Arguments: []duckdb.TypeInfo{integer}}, BindArguments: m.bind,
	})
}

func (m *mounts) bind(_ map[string]any, args ...any) (duckdb.ParallelRowTableSource, error) {
	number, ok := args[0].(int32)
	if !ok || number < 0 || int(number) >= len(m.sources) {
		return nil, fmt.Errorf("no source %v is mounted", args[0])
	}
	t := &table{mounts: m, Source: m.sources[number]}
	for i, c := range t.Schema.Columns {
		info, err := carrier(c.Type)
		if err != nil {
			return nil, err
		}
		t.columns = append(t.columns, duckdb.ColumnInfo{Name: fmt.Sprint("c", i), T: info})
	}
	return t, nil
}

// table is a source as DuckDB sees it.
type table struct {
	source.Source
	mounts  *mounts
	columns []duckdb.ColumnInfo
}

func (t *table) ColumnInfos() []duckdb.ColumnInfo { return t.columns }
func (t *table) NewLocalState() any               { return &scan{} }

func (t *table) Cardinality() *duckdb.CardinalityInfo {
	return &duckdb.CardinalityInfo{Cardinality: uint(max(1, t.Size()))}
}

func (t *table) Init() duckdb.ParallelTableSourceInfo {
	return duckdb.ParallelTableSourceInfo{MaxThreads: 1}
}

// scan is one pass over a table.
type scan struct {
	projected []int
	batches   chan []schema.Row
	batch     []schema.Row
	values    []schema.Value
}

func (t *table) FillRow(state any, row duckdb.Row) (more bool, err error) {
	s := state.(*scan)
	if s.batches == nil {
		t.start(s, row)
	}
	if len(s.batch) == 0 {
		if s.batch = <-s.batches; s.batch == nil {
			return false, context.Cause(t.mounts.ctx)
		}
	}
	if s.values, err = t.Schema.Split(s.batch[0], s.values); err != nil {
		t.mounts.cancel(lakefmt.Errorf(lakefmt.ErrCorrupt, "%w", err))
		return false, err
	}
	s.batch = s.batch[1:]
	for _, i := range s.projected {
		if err := setValue(row, i, &t.Schema.Columns[i].Type, s.values[i]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// start reads the columns that DuckDB asks for in a goroutine, since an iterator cannot be paused across C calls.
func (t *table) start(s *scan, row duckdb.Row) {
	names := []string{}
	for i, c := range t.Schema.Columns {
		if row.IsProjected(i) {
			s.projected, names = append(s.projected, i), append(names, c.Name)
		}
	}
	s.batches = make(chan []schema.Row, 1)
	ctx, fail := t.mounts.ctx, t.mounts.cancel
	t.mounts.readers.Go(func() {
		defer close(s.batches)
		if err := sendBatches(ctx, t.Scan(ctx, names), s.batches); err != nil {
			fail(err)
		}
	})
}

func sendBatches(ctx context.Context, rows source.Rows, batches chan<- []schema.Row) error {
	const batchBytes = 64 << 10
	var (
		batch []schema.Row
		arena []byte
	)
	send := func() error {
		select {
		case batches <- batch:
			batch = make([]schema.Row, 0, len(batch))
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for row, err := range rows {
		if err == nil && len(row) > cap(arena)-len(arena) {
			if arena = make([]byte, 0, max(batchBytes, len(row))); batch != nil {
				err = send()
			}
		}
		if err != nil {
			return err
		}
		arena = append(arena, row...)
		batch = append(batch, arena[len(arena)-len(row):])
	}
	if len(batch) == 0 {
		return nil
	}
	return send()
}

// setValue spares the common kinds an allocation.
func setValue(row duckdb.Row, column int, t *schema.Type, v schema.Value) error {
	switch {
	case v == nil:
		return row.SetRowValue(column, nil)
	case t.Kind == schema.Int32 || t.Kind == schema.Int64 || t.Kind == schema.Timestamp:
		return duckdb.SetRowValue(row, column, v.Int())
	case t.Kind == schema.String:
		return duckdb.SetRowValue(row, column, v.Bytes())
	}
	return row.SetRowValue(column, carry(t, v))
}

func carry(t *schema.Type, v schema.Value) any {
	if v == nil {
		return nil
	}
	switch t.Kind {
	case schema.Bool:
		return v.Bool()
	case schema.Float32:
		return v.Float32()
	case schema.Float64:
		return v.Float64()
	case schema.Decimal:
		return duckdb.Decimal{Width: uint8(t.Precision), Scale: uint8(t.Scale), Value: schema.Unscaled(v)}
	case schema.String, schema.Bytes, schema.Object:
		return v.Bytes()
	case schema.List:
		items := []any{}
		for item := range v.Items(t.Elem) {
			items = append(items, carry(t.Elem, item))
		}
		return items
	default:
		return v.Int()
	}
}
