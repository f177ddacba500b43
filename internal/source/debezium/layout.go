package debezium

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxColumns bounds the columns of one record, as the table bounds its own.
const maxColumns = 4096

// layout is the compiled plan for rows with the same columns and types.
type layout struct {
	shape  *lakefmt.Shape
	fields []field
	slots  map[string]int
	// key has the index in fields of each key column, or -1.
	key []int
	// partitionTimes has the indexes of the declared timestamps from which a partition is derived.
	partitionTimes []int
	// mayNotice has the indexes of the columns that addNotices still watches.
	mayNotice []int
}

// scope says which of a message's columns an event takes.
type scope uint8

const (
	wholeRow scope = iota
	keyOnly
)

// layouts caches a builder's layouts.
type layouts struct {
	declared map[layoutID]*layout
	// inferred is keyed by the names of the columns. last holds the latest for each scope and form, which is tried first.
	inferred map[inferredID]*layout
	last     [2][plain + 1]*layout
	// completed holds the layouts of rows that have lost their unchanged columns.
	completed map[completedID]completed
}

type layoutID struct {
	schema *connectSchema
	scope  scope
	form   form
}

type inferredID struct {
	names string
	form  form
}

// collect finds the layout of a row or key, and puts its values in that order.
func (b *Builder) collect(m *Message, p datum, scope scope) (l *layout, err error) {
	switch {
	case p.schema != nil:
		l, err = b.declaredLayout(layoutID{p.schema, scope, m.form})
	case scope == keyOnly:
		if l = b.layouts.last[scope][m.form]; l == nil {
			l, err = b.newLayout(b.knownFields(b.keyColumns(m.form)), &lakefmt.Shape{Inferred: true})
			b.layouts.last[scope][m.form] = l
		}
	default:
		return b.collectInferred(m, p.value)
	}
	if err != nil {
		return nil, err
	}
	if scope == keyOnly {
		b.values = b.values[:0]
		for i := range l.fields {
			b.values = append(b.values, p.value.Get(l.fields[i].name))
		}
		if p.value.Kind() != jsontape.Object {
			b.values[0] = p.value
		}
	} else if _, extra := b.arrange(l, m.form, p.value); extra.Kind() != jsontape.Missing {
		return nil, fmt.Errorf("column %q is in the payload twice, or is not in its schema", extra.Name())
	}
	return l, nil
}

// keyColumns names the columns of a delete. Only plain rows add the precombine column:
// in Debezium's deletes its value may be made up.
func (b *Builder) keyColumns(form form) []string {
	config := b.table.Config
	columns, further := slices.Clip(config.Key), b.table.FormerKey
	if form == plain && config.Precombine != "" {
		further = []string{config.Precombine}
	}
	for _, name := range further {
		if !slices.Contains(columns, name) {
			columns = append(columns, name)
		}
	}
	return columns
}

// arrangement caches the result of arrange for the rows that match one template.
type arrangement struct {
	layout *layout
	form   form
	values []jsontape.Value
	count  int
	extra  jsontape.Value
}

// arrange puts a row's members into b.values in the layout's order, and counts them.
// It stops at a member that the layout lacks or that comes twice, and returns it as extra.
func (b *Builder) arrange(l *layout, form form, row jsontape.Value) (count int, extra jsontape.Value) {
	p, known := b.arrangements.Of(row)
	if !known || p.layout != l || p.form != form {
		p.layout, p.form, p.values = l, form, slices.Grow(p.values[:0], len(l.fields))[:len(l.fields)]
		p.count, p.extra = l.arrange(p.values, form, row)
	}
	b.values = append(b.values[:0], p.values...)
	return p.count, p.extra
}

func (l *layout) arrange(values []jsontape.Value, form form, row jsontape.Value) (count int, extra jsontape.Value) {
	clear(values)
	for member := range row.All() {
		name, slot := member.Name(), count
		if slot >= len(l.fields) || l.fields[slot].name != string(name) {
			var ok bool
			if slot, ok = l.slots[string(name)]; !ok {
				if isMetadata(name, form) {
					continue
				}
				return count, member
			}
		}
		if values[slot].Kind() != jsontape.Missing {
			return count, member
		}
		values[slot] = member
		count++
	}
	return count, jsontape.Value{}
}

// isMetadata reports a member that describes the row, and is no column.
func isMetadata(name []byte, form form) bool {
	switch string(name) {
	case deletedColumn, "_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path", "_hoodie_file_name":
		return form != envelope
	}
	return form == unwrapped && addedField(name) != nil
}

func (b *Builder) declaredLayout(id layoutID) (*layout, error) {
	if l := b.layouts.declared[id]; l != nil {
		return l, nil
	}
	var fields []field
	for _, f := range id.schema.fields {
		if isMetadata([]byte(f.name), id.form) || id.scope == keyOnly && !slices.Contains(b.keyColumns(id.form), f.name) {
			continue
		}
		if known := b.known[f.name].codec; known.Item().Kind == schema.Object && strings.HasPrefix(f.semantic, structuredPrefix) {
			f.codec = known // A column that holds these structs as JSON cannot change its type.
		}
		if declared, ok := b.declared[f.name]; ok && !b.holdsAsTime(&f, declared) {
			f = f.withDeclaration(declared)
		} else if b.known[f.name].codec.Type.Kind == schema.Unknown {
			// Remember the type, for a later key that comes with no schema.
			b.known[f.name] = f
		}
		fields = append(fields, f)
	}
	l, err := b.newLayout(fields, &lakefmt.Shape{Whole: id.scope == wholeRow && !id.schema.fromFile, Inferred: id.schema.inferred})
	if b.layouts.declared == nil {
		b.layouts.declared = map[layoutID]*layout{}
	}
	b.layouts.declared[id] = l
	return l, err
}

// newLayout completes the shape with the fields' columns.
func (b *Builder) newLayout(fields []field, shape *lakefmt.Shape) (*layout, error) {
	if len(fields) > maxColumns {
		return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "the row has more than %d columns: leave some out with column.exclude.list", maxColumns)
	}
	const bytesPerColumn = 400 // Roughly, with the table's own plan.
	b.arena.Size += int64(len(fields)) * bytesPerColumn

	l := &layout{shape: shape, fields: fields, slots: make(map[string]int, len(fields))}
	for i, f := range fields {
		if _, twice := l.slots[f.name]; twice || f.name == "" {
			return nil, fmt.Errorf("column %q: each column needs a name of its own", f.name)
		}
		l.slots[f.name] = i
		f, column := b.masked(f)
		fields[i], shape.Columns = f, append(shape.Columns, column)
		if f.defaulted {
			shape.Defaulted = append(shape.Defaulted, i)
		}
		if f.mayNeedNotice(shape.Inferred) && (!shape.Inferred || f.codec.Type.Kind == schema.String) {
			l.mayNotice = append(l.mayNotice, i)
		}
		_, declared := b.declared[f.name]
		if declared && shape.Inferred && f.codec.Type.Kind == schema.Timestamp && f.codec.Encoding != codec.Text && b.partitionsBy(f.name) {
			l.partitionTimes = append(l.partitionTimes, i)
		}
	}
	for _, name := range b.table.Config.Key {
		slot, ok := l.slots[name]
		if !ok {
			slot = -1
		}
		l.key = append(l.key, slot)
	}
	return l, nil
}

// partitionsBy reports whether a partition is derived from the column.
func (b *Builder) partitionsBy(column string) bool {
	return slices.ContainsFunc(b.table.Config.Partition, func(p lakefmt.PartitionField) bool { return p.Source == column })
}

func (l *layout) names() []string {
	names := make([]string, len(l.fields))
	for i := range l.fields {
		names[i] = l.fields[i].name
	}
	return names
}

func (l *layout) nearMatch(missing string) string {
	return nearmatch.Hint(missing, slices.DeleteFunc(l.names(), func(name string) bool { return name == missing }))
}

// collectInferred is collect for a row with no schema. An envelope's row has every column, so its layout
// must have exactly those. Other rows may leave out nulls, so any layout that includes their columns fits.
func (b *Builder) collectInferred(m *Message, row jsontape.Value) (*layout, error) {
	last := &b.layouts.last[wholeRow][m.form]
	if l := *last; l != nil {
		if count, extra := b.arrange(l, m.form, row); extra.Kind() == jsontape.Missing && (count == len(l.fields) || m.form != envelope) {
			return l, nil
		}
	}
	var names []string
	for member := range row.All() {
		if !isMetadata(member.Name(), m.form) {
			names = append(names, string(member.Name()))
		}
	}
	if l := *last; l != nil && m.form != envelope {
		// Columns that have had values stay, so that sparse rows settle on one layout. A masked one does not, so that its rename shows.
		own := slices.Sorted(slices.Values(names))
		for i := range l.fields {
			if _, has := slices.BinarySearch(own, l.fields[i].name); !has && l.fields[i].mask == "" && l.fields[i].codec.Type.Kind != schema.Unknown {
				names = append(names, l.fields[i].name)
			}
		}
	}
	id := inferredID{strings.Join(names, "\xff"), m.form}
	l := b.layouts.inferred[id]
	if l == nil {
		var err error
		if l, err = b.newLayout(b.knownFields(names), &lakefmt.Shape{Inferred: true, Whole: m.form == envelope}); err != nil {
			return nil, err
		}
		if b.layouts.inferred == nil {
			b.layouts.inferred = map[inferredID]*layout{}
		}
		b.layouts.inferred[id] = l
		b.noteDropped(l)
	}
	*last = l
	b.arrange(l, m.form, row)
	return l, nil
}

func (b *Builder) knownFields(names []string) []field {
	fields := make([]field, len(names))
	for i, name := range names {
		f, ok := b.known[name]
		if !ok {
			f = field{name: name, inferred: true}
		}
		fields[i] = f
	}
	return fields
}
