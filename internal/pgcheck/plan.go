package pgcheck

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/pgsync"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// plan says how the rows of a table's two sides are compared. It never changes, so goroutines may share it.
type plan struct {
	source  *postgres.Table
	decoder *postgres.Decoder
	// sent has the decoder's columns once they are masked. masker is nil if none are, and hashedKey means that no row can be looked up.
	sent, stored *schema.Schema
	masker       *lake.Masker
	hashedKey    bool
	// columns starts with the keyed ones of the key, in the lake's order. If there are none, the sides are compared as multisets.
	columns []column
	keyed   int
	// whyUnkeyed says why a table's key is of no use, and unreadable names a column of both sides that is not compared.
	whyUnkeyed, unreadable string
	uncompared             []Uncompared
	seeds                  [2]maphash.Seed
}

func sameColumns(a, b *postgres.Table) bool {
	return a.OID == b.OID && slices.Equal(a.Key, b.Key) && reflect.DeepEqual(a.Columns, b.Columns)
}

func newPlan(ctx context.Context, db *postgres.DB, view *lake.View, source *postgres.Table) (*plan, error) {
	p := &plan{source: source, stored: view.Schema(), seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
	config := view.Config()
	standing, err := pgsync.StandingOf(view)
	if err != nil {
		return nil, err
	}
	for _, c := range source.Columns {
		// Only the text has a numeric's NaN, which these columns can hold.
		if i := p.stored.Index(c.Name); i >= 0 && isNumeric(&c) && !config.Mask.Of(c.Name).Hides() &&
			slices.Contains([]schema.Kind{schema.String, schema.Float64}, p.stored.Columns[i].Type.Kind) {
			standing.Choices.AsText = append(standing.Choices.AsText, c.Name)
		}
	}
	if p.decoder, err = db.NewDecoder(ctx, source.Columns, standing.Choices); err != nil {
		return nil, err
	}
	if err := p.openMasks(view); err != nil {
		return nil, err
	}
	synced, _ := cut.ParseLabel(config.Source)
	for i, from := range p.sent.Columns {
		at, mask := p.stored.Index(from.Name), config.Mask.Of(from.Name)
		if mask.Nulls() {
			p.skip(from.Name, "it is masked")
			continue
		}
		if at < 0 || p.stored.Columns[at].Dropped {
			p.skip(from.Name, "the lake has no such column")
			continue
		}
		to, origin := &p.stored.Columns[at], &source.Columns[p.decoder.Source(from.Name)]
		c := column{name: from.Name, number: origin.Number, sourceAt: i, lakeAt: at, source: from.Type, lake: to.Type}
		if mask.Hides() {
			p.addMasked(c, p.whyMaskHides(view, c.name, origin, synced != ""))
			continue
		}
		c.rule = ruleFor(sides{from, *to, origin, config.Columns[from.Name].Encoding, synced != ""})
		if c.convert != nil && synced == "" && isNumeric(origin) && to.Semantic == "" {
			if c.rule, err = unlessEncoded(ctx, view, &c); err != nil {
				return nil, err
			}
		}
		if c.convert == nil {
			p.unreadable = c.name
			p.skip(c.name, fmt.Sprintf("the database's %s is a %s in the lake, in an unknown spelling: declare it under columns in the tables file", origin.Spelled, to.Type))
			continue
		}
		p.columns = append(p.columns, c)
	}
	for _, c := range p.stored.Columns {
		if slices.Contains(source.Unsent, c.Name) || p.decoder.Shape.Index(c.Name) >= 0 || c.Dropped || c.Derived {
			continue
		}
		p.skip(c.Name, "the database has no such column")
	}
	for _, name := range source.Unsent {
		p.skip(name, "it is generated, and the server does not send it")
	}
	p.chooseKey(config.Key)
	if len(p.columns) == 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "no column of %s can be compared with the lake's table: check that it is the table's source", source.Path())
	}
	return p, nil
}

func (p *plan) skip(column, reason string) {
	p.uncompared = append(p.uncompared, Uncompared{column, reason})
}

// unlessEncoded drops the rule of a numeric that is kept as base64, as from events with no schema. No type shows that, so some rows do.
func unlessEncoded(ctx context.Context, view *lake.View, c *column) (rule, error) {
	const sample = 1000
	if c.lake.Kind != schema.String {
		return c.rule, nil
	}
	stored, seen, numbers := view.Schema(), 0, 0
	for record, err := range view.Rows(ctx, lakefmt.RowQuery{AsOf: view.Instant(), Columns: []string{c.name}}) {
		if err != nil {
			return rule{}, err
		}
		if values, err := stored.Split(record.Row, nil); err == nil && values[c.lakeAt] != nil {
			seen++
			if _, ok := number(string(values[c.lakeAt].Bytes())); ok {
				numbers++
			}
		}
		if seen == sample {
			break
		}
	}
	if 2*numbers < seen {
		return rule{}, nil
	}
	return c.rule, nil
}

// chooseKey moves the key's columns to the front, if each side can look a row up by them.
func (p *plan) chooseKey(key []string) {
	var front []column
	var numbers []int16
	for _, name := range key {
		i := slices.IndexFunc(p.columns, func(c column) bool { return c.name == name })
		if i < 0 || p.columns[i].lossy {
			p.whyUnkeyed = fmt.Sprintf("The key's column %q does not hold the database's own values", name)
			return
		}
		front, numbers = append(front, p.columns[i]), append(numbers, p.columns[i].number)
	}
	if len(key) > 0 && !slices.Equal(slices.Sorted(slices.Values(numbers)), slices.Sorted(slices.Values(p.source.Key))) {
		p.whyUnkeyed = fmt.Sprintf("The lake's key is (%s), and the database's is (%s)", strings.Join(key, ", "), strings.Join(p.source.KeyNames(), ", "))
		return
	}
	rest := slices.DeleteFunc(p.columns, func(c column) bool { return slices.Contains(key, c.name) })
	p.columns, p.keyed = slices.Concat(front, rest), len(front)
}

// bothRows has the values of a suspect's row on each side. A side that has no row is nil.
type bothRows struct{ source, lake []schema.Value }

func (p *plan) split(s *suspect) (rows bothRows, err error) {
	if s.sourceRow != nil {
		if rows.source, err = p.sent.Split(s.sourceRow, nil); err != nil {
			return bothRows{}, fmt.Errorf("read a row of the database: %w", err)
		}
	}
	if s.lakeRow != nil {
		if rows.lake, err = p.stored.Split(s.lakeRow, nil); err != nil {
			return bothRows{}, fmt.Errorf("read a row of the lake: %w", err)
		}
	}
	return rows, nil
}

// rowID stands for a key, or for a whole row if there is none.
type rowID [2]uint64

// digest is what is compared of a row.
type digest struct {
	id   rowID
	hash uint64
	// key has the key's values in the lake's types, and is valid until the next digest. It is nil if one does not fit its type.
	key schema.Row
}

// hasher makes digests for one goroutine.
type hasher struct {
	*plan
	values       []schema.Value
	text         []byte
	key, scratch schema.Row
}

func (h *hasher) ofLake(row schema.Row) (_ digest, err error) {
	if h.values, err = h.stored.Split(row, h.values); err != nil {
		return digest{}, err
	}
	return h.digest(func(c *column) (schema.Value, bool) { return h.values[c.lakeAt], true }), nil
}

func (h *hasher) ofSource(row schema.Row) (_ digest, err error) {
	if h.values, err = h.sent.Split(row, h.values); err != nil {
		return digest{}, err
	}
	return h.digest(func(c *column) (schema.Value, bool) { return c.inLake(&h.scratch, h.values[c.sourceAt]) }), nil
}

func (h *hasher) digest(value func(*column) (_ schema.Value, fits bool)) (d digest) {
	h.text, h.key = h.text[:0], h.key[:0]
	identifying, keyFits := 0, true
	for i := range h.columns {
		c := &h.columns[i]
		v, fits := value(c)
		switch {
		case fits:
			h.text = c.appendPlain(h.text, v)
		default:
			h.text = append(binary.AppendUvarint(append(h.text, unfitTag), uint64(len(v))), v...)
			keyFits = keyFits && i >= h.keyed
		}
		if i < h.keyed {
			h.key = h.key.AppendValue(c.lake.Kind, v)
		}
		if i < h.keyed || h.keyed == 0 {
			identifying = len(h.text)
		}
	}
	d.id = rowID{maphash.Bytes(h.seeds[0], h.text[:identifying]), maphash.Bytes(h.seeds[1], h.text[:identifying])}
	d.hash = maphash.Bytes(h.seeds[1], h.text)
	if keyFits && h.keyed > 0 && !h.hashedKey {
		d.key = h.key
	}
	return d
}
