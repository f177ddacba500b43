package render

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	// gridSample is how many rows a grid sees before it prints any.
	gridSample = 500
	gridGap    = "  "
	// minCell is the width below which no column is squeezed. It holds a timestamp to the second.
	minCell = 20
)

var numberSyntax = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

// Grid prints aligned columns for a terminal. It holds only its first rows, so it can stream any number.
// Every cell passes through [Printable], and columns of numbers align right.
type Grid struct {
	// Width, if not zero, is the terminal's. To fit it, long text is cut and ends in an ellipsis.
	Width   int
	Colours Palette

	out     io.Writer
	held    [][]string
	columns []gridColumn
}

type gridColumn struct {
	width int
	// number aligns a column right, and cut shortens its longer cells.
	number, cut bool
}

// NewGrid returns a grid with these column names.
func NewGrid(out io.Writer, header ...string) *Grid {
	return &Grid{out: out, held: [][]string{printableCells(header)}}
}

// Add takes a row with one cell per column.
func (g *Grid) Add(cells ...string) error {
	g.held = append(g.held, printableCells(cells))
	if g.columns == nil && len(g.held) <= gridSample {
		return nil
	}
	return g.Flush()
}

// Flush prints the rows that are held. The first call fixes the widths.
func (g *Grid) Flush() error {
	var b strings.Builder
	rows := g.held
	if g.columns == nil {
		g.measure()
		b.WriteString(g.Colours.paint(bold, g.line(rows[0])) + "\n")
		rows = rows[1:]
	}
	for _, cells := range rows {
		b.WriteString(g.line(cells) + "\n")
	}
	g.held = g.held[:0]
	_, err := io.WriteString(g.out, b.String())
	return err
}

func printableCells(cells []string) []string {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = Printable(cell)
	}
	return safe
}

func (g *Grid) measure() {
	g.columns = make([]gridColumn, len(g.held[0]))
	total := -len(gridGap)
	for i := range g.columns {
		column := &g.columns[i]
		for _, cells := range g.held {
			column.width = max(column.width, runewidth.StringWidth(cells[i]))
		}
		column.number = len(g.held) > 1 && !slices.ContainsFunc(g.held[1:], func(cells []string) bool {
			return cells[i] != nullText && cells[i] != "" && !numberSyntax.MatchString(cells[i])
		})
		total += column.width + len(gridGap)
	}
	for ; g.Width > 0 && total > g.Width; total-- {
		widest := &gridColumn{width: minCell}
		for i := range g.columns {
			if column := &g.columns[i]; !column.number && column.width > widest.width {
				widest = column
			}
		}
		if widest.width == minCell {
			return
		}
		widest.width, widest.cut = widest.width-1, true
	}
}

func (g *Grid) line(cells []string) string {
	for i, column := range g.columns {
		if column.cut {
			cells[i] = runewidth.Truncate(cells[i], column.width, "…")
		}
		if column.number {
			cells[i] = runewidth.FillLeft(cells[i], column.width)
		} else {
			cells[i] = runewidth.FillRight(cells[i], column.width)
		}
	}
	return strings.TrimRight(strings.Join(cells, gridGap), " ")
}
