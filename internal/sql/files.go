//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Every input is first mounted as a stream of rows. That serves lookups, changes and small tables. For a larger scan,
// DuckDB's plan over those streams tells which columns it reads, and the view is then pointed at Parquet files with them.

const (
	// fileRows is the default of Engine.FileRows. Fewer rows stream in less time than a second plan takes.
	fileRows = 2048
	// endlessRows is where fetching a whole table costs too much for a filter under a LIMIT, which may end at the first rows.
	endlessRows = 10_000_000
)

func (x *evaluation) suitsFiles(in *input) bool {
	t := in.ref.Table
	return t != nil && t.Query.Keys == nil && t.Rows >= x.FileRows && !in.ref.Probed && !in.hasFiles && !x.empty
}

// mountFiles gives files to the scans of a statement that is about to run. After that, their views have only the columns that it reads.
func (x *evaluation) mountFiles(ctx context.Context, statement string) error {
	if x.mirror == nil || !slices.ContainsFunc(x.inputs, x.suitsFiles) {
		return nil
	}
	uses, err := x.db.Uses(ctx, statement)
	if err != nil {
		return err
	}
	for _, in := range x.inputs {
		use := uses[in.schemaName]
		if use == nil || !x.suitsFiles(in) || use.Limited && (!use.Filtered || in.ref.Table.Rows > endlessRows) {
			continue
		}
		if err := x.mountFilesOf(ctx, in, use); err != nil {
			return err
		}
	}
	return nil
}

func (x *evaluation) mountFilesOf(ctx context.Context, in *input, use *duck.Use) error {
	t := in.ref.Table
	q := lakefmt.FileQuery{AsOf: t.Query.AsOf, Partitions: t.Query.Partitions, Columns: use.Columns}
	// A write that has no query for its rows counts on having all of them.
	if x.probing && (!t.Written || t.Matching != "") {
		q.Keep = func(bounds []lakefmt.Bounds) ([]bool, error) { return x.mayPass(ctx, in, bounds) }
	}
	files, err := in.view.Files(ctx, x.mirror, q)
	if err != nil {
		return err
	}
	x.files, in.hasFiles = append(x.files, files), true
	if !x.plan.Serial {
		x.db.UseAllCores()
	}
	return x.db.MountFiles(ctx, in.schemaName, in.ref.Name, files, source.Rest(t.Schema, files))
}

// mayPass says between which bounds a row may pass an input's conditions.
func (x *evaluation) mayPass(ctx context.Context, in *input, bounds []lakefmt.Bounds) ([]bool, error) {
	test, err := x.plan.BoundsTest(ctx, x.db, in.ref)
	if err != nil || test == "" {
		return slices.Repeat([]bool{true}, len(bounds)), err
	}
	s := in.ref.Table.Schema.Clone()
	s.Columns = append(s.Columns, schema.Column{Name: "#bounds", Type: schema.Type{Kind: schema.Int64}})
	var rows []schema.Row
	for i, b := range bounds {
		rows = append(rows, slices.Clip(b.Lower).AppendInt(int64(i)), slices.Clip(b.Upper).AppendInt(int64(i)))
	}
	schemaName, err := x.db.Mount(ctx, "bounds", source.Of(s, rows))
	if err != nil {
		return nil, err
	}
	passing, err := x.db.Values(ctx, fmt.Sprintf(`SELECT "#bounds" FROM %s.bounds AS %s GROUP BY 1 HAVING %s`, schemaName, in.ref.Alias(), test))
	x.probeFailed = errors.Is(err, lakefmt.ErrInvalid)
	kept := make([]bool, len(bounds))
	for _, row := range passing {
		kept[row[0].(int64)] = true
	}
	return kept, err
}
