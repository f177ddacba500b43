//go:build sql

package worker

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// register adds lake_rows(n), which gives the parent's source n with each column as its carrier.
func (s *server) register(conn *sql.Conn) error {
	integer, err := duckdb.NewTypeInfo(duckdb.TYPE_INTEGER)
	if err != nil {
		return err
	}
	return duckdb.RegisterTableUDF(conn, "lake_rows", duckdb.ParallelRowTableFunction{
		Config: duckdb.TableFunctionConfig{Arguments: []duckdb.TypeInfo{integer}}, BindArguments: s.bind,
	})
}

func (s *server) bind(_ map[string]any, args ...any) (duckdb.ParallelRowTableSource, error) {
	number, _ := args[0].(int32)
	t := &table{server: s, source: int(number)}
	if err := s.ask(&Message{Bind: &Scan{Source: t.source}}, &t.Relation); err != nil {
		return nil, err
	}
	if t.Schema == nil {
		return nil, fmt.Errorf("no source %d is mounted", number)
	}
	// A statement that needs no column is given the first, so that is one which costs nothing.
	none, err := duckdb.NewTypeInfo(duckdb.TYPE_BOOLEAN)
	if err != nil {
		return nil, err
	}
	t.columns = []duckdb.ColumnInfo{{Name: fmt.Sprintf("s%dc", number), T: none}}
	for i, c := range t.Schema.Columns {
		info, err := carrier(c.Type)
		if err != nil {
			return nil, err
		}
		t.columns = append(t.columns, duckdb.ColumnInfo{Name: ColumnName(t.source, i), T: info})
	}
	return t, nil
}

// ColumnName is that of a source's column in lake_rows. It tells the sources apart in a plan.
func ColumnName(source, column int) string { return fmt.Sprintf("s%dc%d", source, column) }

// table is a source as DuckDB sees it.
type table struct {
	Relation
	server  *server
	source  int
	columns []duckdb.ColumnInfo
}

func (t *table) ColumnInfos() []duckdb.ColumnInfo { return t.columns }
func (t *table) NewLocalState() any               { return &pass{} }

func (t *table) Cardinality() *duckdb.CardinalityInfo {
	return &duckdb.CardinalityInfo{Cardinality: uint(max(1, t.Size))}
}

func (t *table) Init() duckdb.ParallelTableSourceInfo {
	return duckdb.ParallelTableSourceInfo{MaxThreads: 1}
}

// pass is the state of one scan.
type pass struct {
	Scan
	projected []int
	rows      []schema.Row
	values    []schema.Value
}

func (t *table) FillRow(state any, row duckdb.Row) (more bool, err error) {
	p := state.(*pass)
	if p.ID == 0 {
		t.start(p, row)
	}
	if len(p.rows) == 0 {
		var batch Batch
		err = t.server.ask(&Message{Pull: &p.Scan}, &batch)
		if batch.Failed {
			err = errors.New("the scan failed")
		}
		if p.rows = batch.Rows; len(p.rows) == 0 {
			return false, err
		}
	}
	if p.values, err = t.Schema.Split(p.rows[0], p.values); err != nil {
		return false, err
	}
	p.rows = p.rows[1:]
	for _, i := range p.projected {
		if err := setValue(row, 1+i, &t.Schema.Columns[i].Type, p.values[i]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// start records the columns that DuckDB asks for. The driver reveals them only through a row.
func (t *table) start(p *pass, row duckdb.Row) {
	p.ID, p.Source = int(t.server.scans.Add(1)), t.source
	for i, c := range t.Schema.Columns {
		if row.IsProjected(1 + i) {
			p.projected, p.Columns = append(p.projected, i), append(p.Columns, c.Name)
		}
	}
}
