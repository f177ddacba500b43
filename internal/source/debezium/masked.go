package debezium

import (
	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The table masks the events. A builder only reads a masked column so that no value of it can fail, and be quoted in an error.
// It gives a null where the mask leaves nothing, and otherwise the text that the mask works on.

// masked returns the field as a layout has it, and its column in the shape.
func (b *Builder) masked(f field) (field, schema.Column) {
	column := schema.Column{Name: f.name, Type: f.codec.Type, Semantic: f.semantic, Required: f.required}
	mask := b.table.Config.Mask.Of(f.name)
	if !mask.Hides() {
		return f, column
	}
	f.mask = mask
	if f.mask.GivesText() {
		column.Type, column.Semantic = schema.Type{Kind: schema.String}, ""
		if f.inferred {
			f.codec = codec.Codec{} // The table's type is that of the masked values.
		}
	}
	f.inferred, f.defaulted = false, f.defaulted && !f.mask.Nulls()
	return f, column
}

func (b *Builder) appendMasked(row schema.Row, f *field, v jsontape.Value) schema.Row {
	switch {
	case f.mask.Nulls():
		return row.AppendNull(f.codec.Type.Kind)
	case v.Absent():
		return row.AppendNull(schema.String)
	}
	return row.AppendBytes(b.clearText(f, v))
}

// clearText returns the canonical text of a value that is not null, until the next call. One that does not fit
// its type is taken as it is written, and so is one that may have been hashed, as in a dead letter.
func (b *Builder) clearText(f *field, v jsontape.Value) []byte {
	c := f.codec
	if c.Type.Kind == schema.Unknown || lakefmt.LooksHashed(v.Text()) {
		c = b.encoder.Infer(v)
	}
	encoded, err := b.encoder.Append(b.clearValue[:0], &c, v)
	if err != nil {
		c = b.encoder.Infer(v)
		encoded, _ = b.encoder.Append(b.clearValue[:0], &c, v) // An inferred type fits.
	}
	value, _, _ := c.Type.Cut(encoded)
	b.clearValue, b.clear = encoded, c.Type.AppendCanonical(b.clear[:0], value)
	return b.clear
}

// shown returns a Kafka key's text for an error, unless it may hold a masked value.
func (b *Builder) shown(key string) string {
	if len(b.table.Config.Mask.Hidden()) > 0 {
		return "(masked)"
	}
	return key
}
