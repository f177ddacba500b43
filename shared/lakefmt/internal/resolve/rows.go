package resolve

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// rowBuilder turns input rows into the table's. What it returns lies in its arena and stays valid as long as the draft.
type rowBuilder struct {
	schema  *evolution
	placer  *placer
	speller keys.Speller
	plans   map[*lakefmt.Shape]*plan
	levels  []level
	// partitions finds a partition by its encoded values, so that a path is spelled once.
	partitions map[string]*partition
	// exact marks the columns in which it has seen an integer that a double would round.
	exact []bool
	// flawed means that it has met a bad record.
	flawed bool

	loan          *spare.Loan
	arena         []byte
	input, values []schema.Value
	scratch, text []byte
	lastPlace     lakefmt.Place
	lastStream    uint64
	lastShape     *lakefmt.Shape
	lastPlan      *plan
	lastIdentity  []byte
	lastPartition *partition
}

// level is a partition field, with the positions of its column and of that column's source.
type level struct {
	transform      lakefmt.Transform
	column, source int
}

func newRowBuilder(v *evolution, p *placer, loan *spare.Loan) *rowBuilder {
	b := &rowBuilder{
		schema: v, placer: p, loan: loan, speller: keys.NewSpeller(v.config.Key), values: make([]schema.Value, len(v.Columns)),
		plans: map[*lakefmt.Shape]*plan{}, partitions: map[string]*partition{}, exact: make([]bool, len(v.Columns)),
	}
	for _, field := range v.config.Partition {
		b.levels = append(b.levels, level{field.Transform, v.position[field.Name], v.position[field.Source]})
	}
	return b
}

// keep copies bytes into the arena.
func (b *rowBuilder) keep(data []byte) []byte {
	if len(data) > cap(b.arena)-len(b.arena) {
		b.arena = spare.Bytes.Make(b.loan, max(len(data), min(4*cap(b.arena)+1024, 256<<10)))[:0]
	}
	start := len(b.arena)
	b.arena = append(b.arena, data...)
	return b.arena[start:len(b.arena):len(b.arena)]
}

// stream returns the hash of a record's topic partition, or zero if it has none.
func (b *rowBuilder) stream(place *lakefmt.Place) uint64 {
	if place.Topic == "" {
		return 0
	}
	if place.Topic != b.lastPlace.Topic || place.Partition != b.lastPlace.Partition {
		b.lastPlace, b.lastStream = *place, xxhash.Sum64String(place.Topic)&^0xffffff|1<<23|uint64(place.Partition)
	}
	return b.lastStream
}

// build fills in an event's key, row, partition and order.
func (b *rowBuilder) build(e *event) (err error) {
	if e.stream = b.stream(&e.Place); e.kind == lakefmt.Truncate {
		return nil
	}
	if e.Shape == nil {
		return errors.New("the record has neither a row nor a key")
	}
	p := b.plan(e.Shape)
	if b.input, err = e.Shape.Split(e.Row, b.input); err != nil {
		return err
	}
	if e.key, err = b.key(p); err != nil {
		return err
	}
	e.hash = index.Hash(e.key)
	if v, err := p.order.value(b.input); err == nil && v != nil {
		e.order = b.keep(appendOrder(b.text[:0], &p.order.typ, v))
	}
	if e.kind != lakefmt.Put {
		return nil
	}
	from := 0
	if p.verbatim {
		from = copy(b.values, b.input)
	}
	for i := from; i < len(p.columns); i++ {
		if b.values[i], err = p.columns[i].value(b.input); err != nil {
			return err
		}
	}
	for _, i := range p.integers {
		// Shorter varints are all below 2^53.
		if v := b.values[i]; len(v) >= 8 && !fitsDouble(v.Int()) {
			b.exact[i] = true
		}
	}
	return b.assemble(e, p)
}

func (b *rowBuilder) plan(shape *lakefmt.Shape) *plan {
	if shape != b.lastShape {
		if b.plans[shape] == nil {
			b.plans[shape] = b.schema.compile(shape)
		}
		b.lastShape, b.lastPlan = shape, b.plans[shape]
	}
	return b.lastPlan
}

func (b *rowBuilder) key(p *plan) ([]byte, error) {
	b.scratch = b.scratch[:0]
	for i := range p.key {
		v, err := p.key[i].value(b.input)
		if err != nil {
			return nil, err
		}
		if v == nil || p.key[i].typ.Kind == schema.List {
			return nil, fmt.Errorf("key column %q is null or missing: give every record a key, or correct the setting key", p.key[i].name)
		}
		b.text = p.key[i].typ.AppendText(b.text[:0], v)
		b.scratch = b.speller.Append(b.scratch, i, b.text)
	}
	if len(b.scratch) > keys.MaxKey || len(b.scratch) == 0 || b.scratch[0] == reservedMark {
		return nil, fmt.Errorf("the key has %d bytes, and must be UTF-8 of 1 to %d: choose shorter key columns", len(b.scratch), keys.MaxKey)
	}
	return b.keep(b.scratch), nil
}

// assemble encodes b.values, with the derived columns, as an event's row. p is nil if they are in the table's types.
func (b *rowBuilder) assemble(e *event, p *plan) (err error) {
	columns, identity := b.schema.Columns, schema.Row(b.text[:0])
	for _, l := range b.levels {
		start := len(identity)
		if l.transform == "" {
			identity = identity.AppendValue(schema.String, b.values[l.column])
			continue
		}
		identity = derive(identity, l.transform, columns[l.source].Type.Kind, b.values[l.source])
		sent, derived := b.values[l.column], schema.Value(identity[start+1:])
		if len(derived) == 0 {
			derived = nil
		}
		if b.values[l.column] = derived; p != nil && sent != nil && !sameText(&p.columns[l.column].typ, sent, &columns[l.column].Type, derived) {
			return fmt.Errorf("column %q differs from the partition value of the same name: give the partition another name after \"as\"", columns[l.column].Name)
		}
	}
	b.text = identity
	if e.partition, err = b.partition(identity); err != nil {
		return err
	}
	row, from := schema.Row(b.scratch[:0]), 0
	if p != nil && p.verbatim {
		row, from = append(row, e.Row...), len(e.Shape.Columns)
	}
	for i := from; i < len(columns); i++ {
		row = row.AppendValue(columns[i].Type.Kind, b.values[i])
	}
	b.scratch, e.row = row, b.keep(row)
	return nil
}

// partition returns that of b.values, whose levels are encoded in identity.
func (b *rowBuilder) partition(identity []byte) (found *partition, err error) {
	if b.lastPartition != nil && bytes.Equal(identity, b.lastIdentity) {
		return b.lastPartition, nil
	}
	if found = b.partitions[string(identity)]; found == nil {
		if found, err = b.spellPartition(); err != nil {
			return nil, err
		}
		b.partitions[string(identity)] = found
	}
	b.lastIdentity, b.lastPartition = append(b.lastIdentity[:0], identity...), found
	return found, nil
}

func sameText(t *schema.Type, v schema.Value, u *schema.Type, w schema.Value) bool {
	return w != nil && t.Kind != schema.List && bytes.Equal(t.AppendText(nil, v), u.AppendText(nil, w))
}

func (b *rowBuilder) spellPartition() (*partition, error) {
	var path []byte
	for i, l := range b.levels {
		if i > 0 {
			path = append(path, '/')
		}
		var text []byte
		column, start := &b.schema.Columns[l.column], len(path)
		if v := b.values[l.column]; v != nil {
			text = column.Type.AppendText(nil, v)
		}
		if !utf8.Valid(text) {
			return nil, fmt.Errorf("column %q names a partition folder, and its value is not UTF-8: correct the value", column.Name)
		}
		path = groupfile.AppendPartitionLevel(path, column.Field, text)
		if len(path)-start > keys.MaxFolder {
			return nil, fmt.Errorf("column %q would name a partition folder of over %d bytes: partition by shorter values", column.Name, keys.MaxFolder)
		}
	}
	found := b.placer.partition(string(path))
	if limit := max(b.placer.maxPath, 0); len(path) > limit && found.newest == nil {
		return nil, fmt.Errorf("the partition's path would have %d bytes, and the store's keys leave room for %d: partition by shorter values", len(path), limit)
	}
	return found, nil
}

// appendOrder spells a precombine value so that it still compares after its column is widened.
func appendOrder(dst []byte, t *schema.Type, v schema.Value) []byte {
	switch t.Kind {
	case schema.Date, schema.Time, schema.Timestamp:
		return strconv.AppendInt(append(dst, orderNumber), v.Int(), 10)
	case schema.Bytes:
		return append(append(dst, orderText), v.Bytes()...)
	case schema.List:
		return dst
	default:
		if t.IsNumber() {
			return t.AppendText(append(dst, orderNumber), v)
		}
		return t.AppendText(append(dst, orderText), v)
	}
}
