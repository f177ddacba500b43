//go:build sql

package main

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

var tpchScale = flag.Float64("tpch", 0.01, "the scale factor of TPC-H")

// TestBaseFilesAgainstDuckDBOnTPCH logs the sizes with -v.
func TestBaseFilesAgainstDuckDBOnTPCH(t *testing.T) {
	db := must(sql.Open("duckdb", ""))
	defer db.Close()
	must(db.ExecContext(t.Context(), fmt.Sprintf("CALL dbgen(sf = %g)", *tpchScale)))
	var ours, theirs int64
	for name, key := range tpchKeys {
		dir := t.TempDir()
		reference := filepath.Join(dir, "reference")
		must(db.ExecContext(t.Context(), fmt.Sprintf("COPY %s TO %s (FORMAT parquet, COMPRESSION zstd)", name, quote(reference))))
		loaded, compacted := loadAndCompact(t, dir, name, strings.Fields(key), readEvents(t, db, name))
		for _, files := range [][]string{loaded, compacted} {
			expectSameRows(t, db, name, files)
		}
		size := float64(sizeOf(reference))
		t.Logf("%-8s loaded %.2f times DuckDB's %.0f bytes, compacted %.2f", name, float64(sizeOf(loaded...))/size, size, float64(sizeOf(compacted...))/size)
		ours, theirs = ours+sizeOf(compacted...), theirs+sizeOf(reference)
	}
	ratio := float64(ours) / float64(theirs)
	t.Logf("all tables, compacted: %.2f", ratio)
	if ratio > 1.5 {
		t.Error("that is over 1.5")
	}
}

// A filter gives the wrong count if a file's bounds leave out one of its values.
func TestDuckDBFindsAwkwardValuesBehindTheBounds(t *testing.T) {
	db := must(sql.Open("duckdb", ""))
	defer db.Close()
	must(db.ExecContext(t.Context(), `CREATE TABLE awkward AS SELECT i AS id,
		(CASE i WHEN 7 THEN 'NaN' WHEN 8 THEN '-0.0' ELSE '1.5' END)::DOUBLE AS nan,
		(CASE i WHEN 7 THEN 'Infinity' ELSE '-0.0' END)::DOUBLE AS zero,
		repeat('é', 40) || i AS long, (i - 50)::DECIMAL(9, 2) AS narrow, (i - 50)::DECIMAL(38, 20) AS wide FROM range(100) r(i)`))
	loaded, compacted := loadAndCompact(t, t.TempDir(), "awkward", []string{"id"}, readEvents(t, db, "awkward"))
	for _, file := range append(loaded, compacted...) {
		for _, query := range []string{
			"count(*) FROM %s WHERE nan > 2", "count(*) FROM %s WHERE zero = 0", "count(*) FROM %s WHERE zero > 1e300",
			"count(*) FROM %s WHERE long = repeat('é', 40) || 99", "count(*) FROM %s WHERE narrow = -50", "count(*) FROM %s WHERE wide = 49",
			"count(*) FROM %s WHERE wide = -50", "min(long) FROM %s", "max(long) FROM %s", "max(nan) FROM %s",
		} {
			var got, want string
			err := errors.Join(
				db.QueryRowContext(t.Context(), fmt.Sprintf("SELECT "+query, quote(file))).Scan(&got),
				db.QueryRowContext(t.Context(), fmt.Sprintf("SELECT "+query, "awkward")).Scan(&want))
			if err != nil || got != want || want == "0" {
				t.Errorf("%s: got %s and %v, want %s", query, got, err, want)
			}
		}
	}
}

// loadAndCompact returns the base files that the load wrote, and those that replaced them.
func loadAndCompact(t *testing.T, dir, name string, key []string, events []lakefmt.Event) (loaded, compacted []string) {
	t.Helper()
	table := must(lake.Open(must(folder.Open(dir)), lake.Options{}).Table(name))
	config := lakefmt.DefaultConfig()
	config.Key = key
	must(table.Write(t.Context(), &lakefmt.Batch{Config: &config, Events: events}))
	pattern := filepath.Join(dir, name, "*.parquet")
	loaded = must(filepath.Glob(pattern))

	// Deleting a few rows and putting them back gives each file group a log to compact.
	for _, kind := range []lakefmt.EventKind{lakefmt.Delete, lakefmt.Put} {
		var few []lakefmt.Event
		for i := 0; i < len(events); i += 1000 {
			few = append(few, lakefmt.Event{Kind: kind, Shape: events[i].Shape, Row: events[i].Row})
		}
		must(table.Write(t.Context(), &lakefmt.Batch{Events: few}))
	}
	must(table.Compact(t.Context(), lakefmt.RunOptions{Force: true}))
	return loaded, slices.DeleteFunc(must(filepath.Glob(pattern)), func(file string) bool { return slices.Contains(loaded, file) })
}

func readEvents(t *testing.T, db *sql.DB, table string) (events []lakefmt.Event) {
	t.Helper()
	rows := must(db.QueryContext(t.Context(), "FROM "+table))
	defer rows.Close()
	shape := &lakefmt.Shape{}
	var targets []any
	for _, c := range must(rows.ColumnTypes()) {
		shape.Columns = append(shape.Columns, schema.Column{Name: c.Name(), Type: must(schema.ParseType(c.DatabaseTypeName()))})
		targets = append(targets, new(any))
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			t.Fatal(err)
		}
		var row schema.Row
		for i, target := range targets {
			switch v := (*target.(*any)).(type) {
			case int32:
				row = row.AppendInt(int64(v))
			case int64:
				row = row.AppendInt(v)
			case float64:
				row = row.AppendFloat64(v)
			case string:
				row = row.AppendString(v)
			case time.Time:
				row = row.AppendInt(v.Unix() / (24 * 60 * 60))
			case duckdb.Decimal:
				row = must(row.AppendBigDecimal(shape.Columns[i].Type, v.Value))
			}
		}
		events = append(events, lakefmt.Event{Shape: shape, Row: row})
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return events
}

func expectSameRows(t *testing.T, db *sql.DB, table string, files []string) {
	t.Helper()
	var list []string
	for _, file := range files {
		list = append(list, quote(file))
	}
	var differ int
	err := db.QueryRowContext(t.Context(), fmt.Sprintf(`
		WITH ours AS (SELECT COLUMNS('^[a-z]') FROM read_parquet([%s]))
		SELECT count(*) FROM ((FROM ours EXCEPT ALL FROM %[2]s) UNION ALL (FROM %[2]s EXCEPT ALL FROM ours))`, strings.Join(list, ","), table)).Scan(&differ)
	if err != nil || differ != 0 {
		t.Errorf("%s: DuckDB finds that %d rows differ, or %v", table, differ, err)
	}
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func sizeOf(files ...string) (size int64) {
	for _, file := range files {
		size += must(os.Stat(file)).Size()
	}
	return size
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
