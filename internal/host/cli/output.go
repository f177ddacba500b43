package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/internal/read/render"
)

// printJSON writes a value as one line.
func (c *console) printJSON(value any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printf writes text for a person. A closed pipe ends the process, so there is no error to handle.
func (c *console) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format, args...) }

// notef writes a line to standard error, where it stays out of a pipe's data.
func (c *console) notef(format string, args ...any) {
	for line := range strings.Lines(strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", "  ")) {
		_, _ = fmt.Fprintln(c.err, render.Printable(strings.TrimSuffix(line, "\n")))
	}
}

// grid starts a table that fits the terminal.
func (c *console) grid(header ...string) *render.Grid {
	grid := render.NewGrid(c.out, header...)
	grid.Width, grid.Colours = c.width, render.Palette(c.color)
	return grid
}

// printTable prints rows that are all at hand.
func (c *console) printTable(header []string, rows [][]string) error {
	grid := c.grid(header...)
	for _, row := range rows {
		if err := grid.Add(row...); err != nil {
			return err
		}
	}
	return grid.Flush()
}

// The styles of paint.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

// paint styles text if the terminal takes it.
func (c *console) paint(style, text string) string {
	if !c.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// counted gives "1 row" and "1,200 rows".
func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
