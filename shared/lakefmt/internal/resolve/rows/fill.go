package rows

import (
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Fill takes an event's unavailable values from an older row of the table's schema, and builds out again.
// It returns the columns that have a value in the source which that row cannot give.
func (b *Builder) Fill(e *lakefmt.Event, old schema.Row, out *Built) (lost []string, _ error) {
	var errOld, errNew error
	b.input, errOld = b.schema.Split(old, b.input)
	b.values, errNew = b.schema.Split(out.Row, b.values)
	if err := errors.Join(errOld, errNew); err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "the stored row of key %.80q: %w", out.Key, err)
	}
	var missing []int
	for _, unavailable := range e.Unavailable {
		i, known := b.schema.Target(&e.Shape.Columns[unavailable])
		if !known {
			continue
		}
		b.values[i] = b.input[i]
		if b.values[i] == nil && e.Large {
			missing = append(missing, i)
		}
	}
	if missing != nil {
		lost = b.followRenames(b.plan(e.Shape), missing)
	}
	return lost, b.assemble(e, nil, out)
}

// followRenames fills in large values that the old row has under another name, where only one column
// can be meant. Otherwise the row keeps all that could be, and the column's name is returned.
func (b *Builder) followRenames(p *plan, missing []int) (lost []string) {
	candidates, claims := make([][]int, len(missing)), map[int]int{}
	for n, i := range missing {
		candidates[n] = b.formerNames(p, i)
		for _, from := range candidates[n] {
			claims[from]++
		}
	}
	for n, i := range missing {
		if from := candidates[n]; len(from) == 1 && claims[from[0]] == 1 {
			b.values[i] = b.input[from[0]]
			continue
		}
		lost = append(lost, b.schema.Columns[i].Name)
		for _, from := range candidates[n] {
			b.values[from] = b.input[from]
		}
	}
	return lost
}

// inLineBytes is the size up to which PostgreSQL never stores a value out of line.
const inLineBytes = 20

// formerNames returns the columns that column i may have been: the old row has them, and the event has not.
func (b *Builder) formerNames(p *plan, i int) (candidates []int) {
	columns := b.schema.Columns
	for from := range columns {
		c := &columns[from]
		if b.input[from] != nil && p.columns[from].source < 0 && !c.Derived && schema.SameEncoding(c.Type, columns[i].Type) {
			candidates = append(candidates, from)
		}
	}
	for _, unlikely := range []func(int) bool{
		func(from int) bool { return len(b.input[from]) <= inLineBytes },
		func(from int) bool { return b.schema.DroppedBefore(from, i) },
		func(from int) bool { return columns[from].Semantic != columns[i].Semantic },
	} {
		if likely := slices.DeleteFunc(slices.Clone(candidates), unlikely); len(likely) > 0 {
			candidates = likely
		}
	}
	return candidates
}
