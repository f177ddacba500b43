package debezium

import (
	"encoding/json"
	"slices"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// DefaultUnchangedHeader is the name that Debezium's manual gives the header which lists an update's unchanged columns.
// ExtractChangedRecordState writes that header, and ExtractNewRecordState can drop those columns from the row.
const DefaultUnchangedHeader = "Unchanged"

type completedID struct {
	layout *layout
	header string
}

// completed is a layout with the columns that its rows have lost. listed holds the indexes of all that the header names.
type completed struct {
	layout *layout
	listed []int
}

// restoreUnchanged adds the columns that were dropped from the collected row, and returns the indexes of those that keep their values.
func (b *Builder) restoreUnchanged(l *layout, m *Message) (_ *layout, unchanged []int, err error) {
	id := completedID{l, m.unchanged}
	c, known := b.layouts.completed[id]
	if !known {
		if c, err = b.complete(l, m.unchanged); err != nil {
			return nil, nil, err
		}
		if b.layouts.completed == nil {
			b.layouts.completed = map[completedID]completed{}
		}
		b.layouts.completed[id] = c
	}
	b.values = append(b.values, make([]jsontape.Value, len(c.layout.fields)-len(b.values))...)
	for _, i := range c.listed {
		switch {
		case b.values[i].Kind() != jsontape.Missing:
		case slices.Contains(c.layout.key, i):
			b.values[i] = m.key.value.Get(c.layout.fields[i].name)
		default:
			unchanged = append(unchanged, i)
		}
	}
	return c.layout, unchanged, nil
}

func (b *Builder) complete(l *layout, header string) (c completed, err error) {
	c.layout = l
	var list struct{ Payload []string } // JsonConverter, as header.converter, may add a schema.
	if json.Unmarshal([]byte(header), &list.Payload) != nil && json.Unmarshal([]byte(header), &list) != nil {
		return c, nil // It is some other header of the same name.
	}
	names := slices.Compact(slices.Sorted(slices.Values(list.Payload)))
	dropped := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, present := l.slots[name]; return present })
	if len(dropped) > 0 {
		c.layout, err = b.newLayout(slices.Concat(l.fields, b.knownFields(dropped)), &lakefmt.Shape{Inferred: l.shape.Inferred, Whole: l.shape.Whole})
	}
	if err != nil {
		return c, err
	}
	for _, name := range names {
		c.listed = append(c.listed, c.layout.slots[name])
	}
	slices.Sort(c.listed)
	return c, nil
}
