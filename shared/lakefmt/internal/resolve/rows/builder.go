// Package rows turns an event's row into the table's: it casts the values, derives partition
// columns, and spells the record key and the partition path. It does no I/O.
package rows

import (
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Built is what an event comes to. A delete has no Row and no Partition.
type Built struct {
	Key       []byte
	Row       schema.Row
	Partition *placement.Partition
	// Precombine is nil if the table or the event has no such value.
	Precombine []byte
}

// Builder builds the rows of one goroutine. What it returns stays valid as long as its arena.
type Builder struct {
	// BeyondDouble marks the columns in which it has seen an integer that a double would round.
	BeyondDouble []bool

	schema  *evolve.Evolution
	config  *lakefmt.Config
	placer  *placement.Placer
	speller keys.Speller
	plans   map[*lakefmt.Shape]*plan
	levels  []level
	// partitions finds a partition by its encoded values, so that a path is spelled once.
	partitions map[string]*placement.Partition

	keeper        account.Keeper
	input, values []schema.Value
	scratch, text []byte
	// Neighbouring events mostly share these, which spares the maps.
	lastShape     *lakefmt.Shape
	lastPlan      *plan
	lastIdentity  []byte
	lastPartition *placement.Partition
}

// NewBuilder takes a schema to which all shapes have been added.
func NewBuilder(v *evolve.Evolution, config *lakefmt.Config, p *placement.Placer, arena *account.Arena) *Builder {
	b := &Builder{
		schema: v, config: config, placer: p, keeper: account.Keeper{Arena: arena}, speller: keys.NewSpeller(config.Key),
		values: make([]schema.Value, len(v.Columns)), BeyondDouble: make([]bool, len(v.Columns)),
		plans: map[*lakefmt.Shape]*plan{}, partitions: map[string]*placement.Partition{},
	}
	for _, field := range config.Partition {
		column, _ := v.Position(field.Name)
		source, _ := v.Position(field.Source)
		b.levels = append(b.levels, level{field.Transform, column, source})
	}
	return b
}

// Build fills in out, with a row only for a Put. An error means that the record is bad.
func (b *Builder) Build(e *lakefmt.Event, kind lakefmt.EventKind, out *Built) (err error) {
	if e.Shape == nil {
		return errors.New("the record has neither a row nor a key")
	}
	p := b.plan(e.Shape)
	if b.input, err = e.Shape.Split(e.Row, b.input); err != nil {
		return err
	}
	if !b.config.Keyless {
		if out.Key, err = b.key(p); err != nil {
			return err
		}
	}
	if v, err := p.precombine.value(b.input); err == nil && v != nil {
		out.Precombine = b.keeper.Keep(replay.AppendPrecombine(b.text[:0], &p.precombine.typ, v))
	}
	if kind != lakefmt.Put {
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
			b.BeyondDouble[i] = true
		}
	}
	return b.assemble(e, p, out)
}

func (b *Builder) plan(shape *lakefmt.Shape) *plan {
	if shape != b.lastShape {
		if b.plans[shape] == nil {
			b.plans[shape] = compile(b.schema, b.config, shape)
		}
		b.lastShape, b.lastPlan = shape, b.plans[shape]
	}
	return b.lastPlan
}

func (b *Builder) key(p *plan) ([]byte, error) {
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
	if len(b.scratch) > keys.MaxKey || len(b.scratch) == 0 || b.scratch[0] == keys.Reserved {
		return nil, fmt.Errorf("the key has %d bytes, and must be UTF-8 of 1 to %d: choose shorter key columns", len(b.scratch), keys.MaxKey)
	}
	return b.keeper.Keep(b.scratch), nil
}

// assemble encodes b.values, with the derived columns, as out's row. p is nil if they come from a row of the table.
func (b *Builder) assemble(e *lakefmt.Event, p *plan, out *Built) (err error) {
	columns, identity := b.schema.Columns, schema.Row(b.text[:0])
	for _, l := range b.levels {
		start := len(identity)
		if l.transform == "" {
			identity = identity.AppendValue(schema.String, b.values[l.column])
			continue
		}
		identity = identity.AppendDerived(string(l.transform), columns[l.source].Type.Kind, b.values[l.source])
		sent, derived := b.values[l.column], schema.Value(identity[start+1:])
		if len(derived) == 0 {
			derived = nil
		}
		b.values[l.column] = derived
		if p != nil && sent != nil && !sameText(&p.columns[l.column].typ, sent, &columns[l.column].Type, derived) {
			return fmt.Errorf("column %q differs from the partition value of the same name: give the partition another name after \"as\"", columns[l.column].Name)
		}
	}
	b.text = identity
	if out.Partition, err = b.partition(identity); err != nil {
		return err
	}
	var verbatim []byte
	row, from := schema.Row(b.scratch[:0]), 0
	if p != nil && p.verbatim {
		verbatim, from = e.Row, len(e.Shape.Columns)
	}
	for i := from; i < len(columns); i++ {
		row = row.AppendValue(columns[i].Type.Kind, b.values[i])
	}
	b.scratch, out.Row = row, b.keeper.Keep(verbatim, row)
	return nil
}
