//go:build sql

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/syntax"
)

func (c *console) runSQL(ctx context.Context, args []string, opts sqlOptions) error {
	file, err := c.fileFormat(opts.format)
	if err != nil {
		return err
	}
	if len(args) == 0 && opts.file == "" && !opts.run && opts.format.name == "" && term.IsTerminal(int(os.Stdin.Fd())) {
		return c.sqlPrompt(context.WithoutCancel(ctx))
	}
	script, err := c.readScript(args, opts)
	if err != nil {
		return err
	}
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	// A format that was asked for is kept even on a terminal, and so only the final answer is shown.
	c.pretty = c.pretty && opts.format.name == ""
	engine := sql.New(a)
	if err := c.execScript(ctx, engine, script, !opts.run, file); err != nil || !opts.run {
		return err
	}
	return c.runStreams(ctx, engine, file)
}

func (c *console) readScript(args []string, opts sqlOptions) (string, error) {
	if len(args) > 0 {
		if opts.file != "" {
			return "", errors.New("there are both statements and --file: give one of them")
		}
		// No statement is one word, or ends as a file's name does.
		if text := args[0]; text == "" || strings.ContainsAny(text, " \t\n(") && !strings.HasSuffix(text, ".sql") {
			return text, nil
		}
		opts.file = args[0]
	}
	in := c.in
	switch {
	case opts.file == "" && opts.run:
		return "", nil
	case opts.file != "" && opts.file != "-":
		file, err := os.Open(opts.file)
		if err != nil {
			return "", fmt.Errorf("%w: name a file, or put the statements in quotes", err)
		}
		defer file.Close()
		in = file
	}
	script, err := io.ReadAll(io.LimitReader(in, syntax.MaxBytes+1))
	return string(script), err
}

// execScript shows every answer to a person. A pipe gets only the final one, so that its lines have one shape.
func (c *console) execScript(ctx context.Context, engine *sql.Engine, script string, final bool, file *encode.Format) error {
	statements, err := syntax.Parse(script)
	if err != nil {
		return err
	}
	if final && len(statements) == 0 {
		return errors.New("there is no statement: give one, or --run to run the streams")
	}
	progress := c.startProgress("Running")
	defer func() { progress.stop() }()
	return engine.Exec(ctx, statements, func(s *syntax.Statement, answer *sql.Answer) (err error) {
		if c.pretty || final && s == statements[len(statements)-1] {
			progress.stop()
			err = c.printSQL(ctx, answer, file)
			progress = c.startProgress("Running")
		}
		return err
	})
}

func (c *console) runStreams(ctx context.Context, engine *sql.Engine, file *encode.Format) error {
	progress := c.startProgress("Running the streams")
	run, err := engine.RunStreams(ctx, func(p *sql.Progress) { progress.set("%s: %s", p.Stream, counted(p.Changes, "change")) })
	progress.stop()
	if err != nil {
		return err
	}
	failures := c.printSQL(ctx, run.Answer(), file)
	for _, p := range run {
		if p.Err != nil {
			failures = errors.Join(failures, fmt.Errorf("stream %s: %w", p.Stream, p.Err))
		}
	}
	return failures
}

func (c *console) printSQL(ctx context.Context, answer *sql.Answer, file *encode.Format) error {
	rows, err := render.NewRows(answer.Schema)
	if err != nil {
		return err
	}
	if c.pretty {
		return c.printSQLTable(answer, rows)
	}
	out := c.startListing("row")
	defer out.stop()
	if file != nil {
		return cmp.Or(file.Write(ctx, out, sql.Export(answer)), out.Flush())
	}
	for row, err := range answer.Rows {
		if err != nil {
			return err
		}
		text, err := rows.AppendJSON(out.AvailableBuffer(), row)
		if err == nil {
			_, err = out.Write(append(text, '\n'))
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c *console) printSQLTable(answer *sql.Answer, rows *render.Rows) error {
	grid := c.grid(rows.Names()...)
	for row, err := range answer.Rows {
		if err != nil {
			return err
		}
		cells, err := rows.Cells(row)
		if err == nil {
			err = grid.Add(cells...)
		}
		if err != nil {
			return err
		}
	}
	return grid.Flush()
}
