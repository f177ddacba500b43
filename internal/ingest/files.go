package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/tabular"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// File is a CSV, TSV or Parquet file.
type File struct {
	Name    string
	Form    tabular.Form
	Content *io.SectionReader
}

// openFile is a file whose columns are settled.
type openFile struct {
	tabular.File
	name    string
	columns *debezium.Columns
}

// LoadFiles is Load for files of rows. Unlike a stream, a file can be mended and loaded again. So nothing is written
// until all rows have been decoded once, and one that is bad refuses the load. The answer's notes come even with an error.
func (s *Service) LoadFiles(ctx context.Context, req Request, files []File, options tabular.Options, progress func(Answer)) (Answer, error) {
	req.Input = inputRows
	req, err := s.checked(req)
	if err = cmp.Or(err, options.Validate()); err != nil {
		return newAnswer(), err
	}
	if req.operation() == lakefmt.OpDeletePartition {
		return newAnswer(), invalid("op delete_partition takes no records: name no file")
	}
	l := &fileLoad{Service: s, req: req, total: newAnswer(), progress: progress}
	if err := l.open(ctx, files, options); err != nil {
		return l.total, err
	}
	pages := s.lake.Account().OpenLasting(account.Receiving)
	defer pages.Close()
	pages.Count(l.memory)

	// A load of one batch is committed as soon as it has passed.
	batches := 0
	err = l.eachBatch(ctx, func(ctx context.Context, b *fileBatch) error {
		batches++
		return l.decodeBatch(ctx, b, b.last && batches == 1)
	})
	if err == nil && batches > 1 {
		err = l.eachBatch(ctx, func(ctx context.Context, b *fileBatch) error { return l.decodeBatch(ctx, b, true) })
	}
	if err == nil && l.total.Received == 0 && len(l.total.Commits) == 0 {
		l.total.Notes = append(l.total.Notes, "the input has column names but no rows, so no table was made or changed")
	}
	return l.total, err
}

// fileLoad is one call of LoadFiles.
type fileLoad struct {
	*Service
	req Request
	// stored has no columns if the table is new.
	stored   *schema.Schema
	files    []*openFile
	memory   int64
	total    Answer
	progress func(Answer)
}

func (l *fileLoad) open(ctx context.Context, files []File, options tabular.Options) error {
	table, err := l.describe(ctx)
	if err != nil {
		return err
	}
	all := tabular.Files{Options: options, Table: table, MaxMemory: l.body.Bytes}
	for _, file := range files {
		opened, err := all.Open(ctx, file.Name, file.Form, file.Content)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		l.files, l.memory = append(l.files, &openFile{File: opened, name: file.Name}), max(l.memory, opened.Memory())
	}
	if err := all.Settle(); err != nil {
		return err
	}
	l.total.Notes = all.Notes
	for _, file := range l.files {
		columns, inferred := file.Columns()
		file.columns = debezium.NewColumns(inferred)
		for _, column := range columns {
			file.columns.Add(column.Name, column.Codec)
		}
		l.noteLacking(file.name, columns)
		l.noteMistyped(file.name, columns, table)
		l.noteFolders(file.name, columns)
	}
	return nil
}

// noteLacking warns of a file that lacks some of the table's columns, since its rows replace whole rows.
func (l *fileLoad) noteLacking(name string, columns []tabular.Column) {
	var lacking []string
	for _, stored := range l.stored.Columns {
		isIt := func(c tabular.Column) bool { return c.Name == stored.Name }
		if !stored.Derived && !stored.Dropped && !slices.ContainsFunc(columns, isIt) {
			lacking = append(lacking, stored.Name)
		}
	}
	if len(lacking) > 0 && l.req.operation() != lakefmt.OpDelete {
		l.total.Notes = append(l.total.Notes, fmt.Sprintf("%s lacks the table's columns %q, which are null in its rows", name, lacking))
	}
}

// noteMistyped warns of a declaration that misses its column by a letter. One that is far from all may be for other input.
func (l *fileLoad) noteMistyped(name string, columns []tabular.Column, table tabular.Table) {
	var names, undeclared []string
	for _, column := range columns {
		names = append(names, column.Name)
		if _, declared := table.Declared[column.Name]; !declared {
			undeclared = append(undeclared, column.Name)
		}
	}
	for _, declared := range slices.Sorted(maps.Keys(table.Declared)) {
		_, stored := table.Stored[declared]
		if hint := nearmatch.Hint(declared, undeclared); hint != "" && !stored && !slices.Contains(names, declared) {
			l.total.Notes = append(l.total.Notes, fmt.Sprintf("a type is declared for %q, but %s has no such column%s", declared, name, hint))
		}
	}
}

// noteFolders warns of a file from a partitioned data set, whose writer moved a column into the names of folders.
func (l *fileLoad) noteFolders(name string, columns []tabular.Column) {
	for folder := range strings.SplitSeq(filepath.Dir(name), string(filepath.Separator)) {
		column, _, isPartition := strings.Cut(folder, "=")
		if !isPartition || slices.ContainsFunc(columns, func(c tabular.Column) bool { return strings.EqualFold(c.Name, column) }) {
			continue
		}
		note := fmt.Sprintf("column %q is only in the names of folders, and is not loaded: to keep it, write the files again with that column in them", column)
		if !slices.Contains(l.total.Notes, note) {
			l.total.Notes = append(l.total.Notes, note)
		}
	}
}

// describe gathers what the settings and the table say of the key and the columns.
func (l *fileLoad) describe(ctx context.Context) (tabular.Table, error) {
	table := tabular.Table{Declared: map[string]codec.Codec{}, Stored: map[string]codec.Codec{}}
	if l.req.Table == "" {
		return table, invalid("the rows of a CSV or Parquet file name no table: give one in place of --route")
	}
	handle, err := l.lake.Table(l.req.Table)
	if err != nil {
		return table, err
	}
	stored, columns, err := handle.Describe(ctx)
	if err != nil && !errors.Is(err, lakefmt.ErrNoTable) {
		return table, err
	}
	config := l.tables.Config(l.req.Table, stored)
	if config.LacksKey() {
		return table, asSetting(fmt.Errorf("table %s is new: name the columns that identify a row with --key, or use --keyless if none do", l.req.Table))
	}
	if !config.Keyless {
		table.Key = config.Key
	}
	for name, declaration := range config.Columns {
		if table.Declared[name], err = codec.Declared(declaration); err != nil {
			return table, asSetting(fmt.Errorf("setting columns.%s: %w", name, err))
		}
	}
	l.stored = cmp.Or(columns, &schema.Schema{})
	for _, column := range l.stored.Columns {
		table.Stored[column.Name] = debezium.StoredCodec(&column)
	}
	// A masked column is read as text, so that what it becomes does not depend on the file's other rows.
	for _, name := range config.Mask.Hidden() {
		if l.stored.Index(name) < 0 {
			table.Stored[name] = codec.For(schema.Type{Kind: schema.String})
		}
	}
	return table, nil
}

// decodeBatch checks a batch's rows, and commits them if told to.
func (l *fileLoad) decodeBatch(ctx context.Context, b *fileBatch, commit bool) error {
	req, in := l.req, b.input(formOf(l.req, ""))
	in.divisible = !req.overwrites()
	if req.IdempotencyKey != "" {
		req.IdempotencyKey, in.digest = fmt.Sprintf("%s/%d", req.IdempotencyKey, b.before), b.digest()
	}
	j, err := l.decode(ctx, req, in)
	if err != nil {
		return err
	}
	defer j.free()
	for _, d := range j.decoders {
		for _, decoded := range d.batches {
			if err := l.review(b, decoded); err != nil {
				return err
			}
		}
	}
	if !commit {
		return nil
	}
	answer, err := j.commit(ctx, in)
	l.total.Add(answer)
	l.progress(l.total)
	return err
}

// review turns a decoder's first bad row into an error, and its notices into notes.
func (l *fileLoad) review(b *fileBatch, decoded *partialBatch) error {
	switch {
	case decoded.refusal != nil:
		return fmt.Errorf("table %s: %w", l.req.Table, decoded.refusal)
	case len(decoded.bad) > 0:
		row := b.rows[decoded.bad[0].Place.Record-b.before-1]
		return invalid("%s: %s: %s", row.file.name, row.file.Place(row.position), decoded.bad[0].Reason)
	}
	for _, notice := range decoded.builder.Notices {
		if !slices.Contains(l.total.Notes, notice.Message) {
			l.total.Notes = append(l.total.Notes, notice.Message)
		}
	}
	return nil
}
