//go:build sql

package duck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Use is what a statement reads of a mounted source.
type Use struct {
	// Columns has their positions.
	Columns []int
	// Limited means that the scan ends once it has given enough rows, and Filtered that those must pass a test.
	Limited, Filtered bool
}

// operator is a node of a plan as EXPLAIN gives it.
type operator struct {
	Name     string
	Children []operator
	Info     struct{ Projections json.RawMessage } `json:"extra_info"`
}

// Uses plans a statement without running it, and returns what it reads of each source that it scans row by row, by the source's schema.
func (db *DB) Uses(ctx context.Context, statement string) (map[string]*Use, error) {
	const prefix = "EXPLAIN (FORMAT json) "
	rows, err := db.Values(ctx, prefix+statement)
	if e, ok := errors.AsType[*Error](err); ok {
		e.Offset -= len(prefix)
	}
	if err != nil {
		return nil, err
	}
	var roots []operator
	if err := json.Unmarshal(fmt.Append(nil, rows[0][1]), &roots); err != nil {
		return nil, fmt.Errorf("read DuckDB's plan: %w", err)
	}
	uses := map[string]*Use{}
	operator{Children: roots}.collect(uses, Use{})
	return uses, nil
}

// scannedColumn matches what [worker.ColumnName] gives.
var scannedColumn = regexp.MustCompile(`s(\d+)c(\d*)`)

// collect takes what the operators above say of the scans below.
func (o operator) collect(uses map[string]*Use, above Use) {
	switch o.Name {
	case "LIMIT", "STREAMING_LIMIT":
		above = Use{Limited: true}
	case "FILTER":
		above.Filtered = true
	case "PROJECTION", "UNION":
	case "LAKE_ROWS":
		for _, match := range scannedColumn.FindAllStringSubmatch(string(o.Info.Projections), -1) {
			use := uses[mountSchema+match[1]]
			if use == nil {
				use = &Use{Limited: true}
				uses[mountSchema+match[1]] = use
			}
			use.Limited, use.Filtered = use.Limited && above.Limited, use.Filtered || above.Filtered
			if column, err := strconv.Atoi(match[2]); err == nil && !slices.Contains(use.Columns, column) {
				use.Columns = append(use.Columns, column)
			}
		}
	default:
		above = Use{}
	}
	for _, child := range o.Children {
		child.collect(uses, above)
	}
}

// MountFiles makes a mounted view read files in place of its source. rest has the source's schema, and the rows that the files lack.
func (db *DB) MountFiles(ctx context.Context, schemaName, name string, files *lakefmt.Files, rest source.Source) error {
	var branches []string
	if len(files.Paths) > 0 {
		branches = append(branches, selectFiles(rest, files))
	}
	if files.Rest != nil || branches == nil {
		branches = append(branches, db.Scan(rest))
	}
	return db.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE VIEW %s.%s AS %s", schemaName, syntax.Quote(name), strings.Join(branches, " UNION ALL ")))
}

func selectFiles(s source.Source, files *lakefmt.Files) string {
	columns, paths := make([]string, len(s.Schema.Columns)), make([]string, len(files.Paths))
	for i, c := range s.Schema.Columns {
		position := i
		if files.Positions != nil {
			position = files.Positions[i]
		}
		columns[i] = convert(fromFile(c.Type), fmt.Sprint("files.c", position)) + " AS " + syntax.Quote(c.Name)
	}
	for i, path := range files.Paths {
		paths[i] = syntax.Literal(globCharacter.ReplaceAllString(path, "[$0]"))
	}
	query := fmt.Sprintf("SELECT %s FROM read_parquet([%s], hive_partitioning = false, explicit_cardinality = %d) AS files",
		strings.Join(columns, ", "), strings.Join(paths, ", "), files.Rows-files.Masked)
	if files.Masked > 0 {
		query += " WHERE files." + lakefmt.LiveColumn
	}
	return query
}

var globCharacter = regexp.MustCompile(`[*?\[]`)

// UseAllCores holds for the rest of the Scratch. With one thread, DuckDB breaks ties the same way each time.
func (db *DB) UseAllCores() { db.threads = db.limits.Threads }
