package debezium

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// inferAndFill widens the inferred types to hold the collected values, and encodes those again.
// It keeps the wider types only if the whole row then fits, so a bad record changes no type.
func (b *Builder) inferAndFill(l *layout, m *Message, cause error) (*layout, error) {
	if err := b.refuseUnions(l, m); err != nil {
		return nil, err
	}
	fields := slices.Clone(l.fields)
	var widened []int
	for i, v := range b.values {
		if c, ok := b.widen(&fields[i], v, l.shape.Whole); ok {
			fields[i].codec, widened = c, append(widened, i)
		} else if err := b.refuseRetyped(&fields[i], v, m); err != nil {
			return nil, err
		}
	}
	if widened == nil {
		return nil, cause
	}
	if err := b.fill(&layout{fields: fields}); err != nil {
		return nil, err
	}
	for _, i := range widened {
		fields[i].dropped = false
		b.known[fields[i].name] = fields[i]
		if declaration := likelyDeclaration(fields[i].name, b.values[i]); declaration != "" && m.form != plain && fields[i].mayNeedNotice(true) {
			b.suggest(fields[i].name, declaration)
		}
	}
	next, err := b.newLayout(fields, &lakefmt.Shape{Inferred: true, Whole: l.shape.Whole})
	previous := b.layouts.last[wholeRow][m.form]
	b.Inferred, b.layouts = true, layouts{declared: b.layouts.declared}
	if l == previous {
		b.layouts.last[wholeRow][m.form] = next
	}
	return next, err
}

// widen returns the codec that a field needs for a value, if that is not the one it has.
func (b *Builder) widen(f *field, v jsontape.Value, whole bool) (codec.Codec, bool) {
	if !f.inferred || v.Absent() {
		return codec.Codec{}, false
	}
	if f.codec.Type.Kind == schema.Unknown {
		// A partition such as day(column) can only be derived from a time, so this string is one.
		if c, ok := codec.InferTime(v.Text()); ok && b.partitionsBy(f.name) {
			return c, true
		}
		return b.encoder.Infer(v), true
	}
	if b.known[f.name].dropped && whole && !b.fits(&f.codec, v) {
		return b.encoder.Infer(v), true
	}
	isInteger := f.codec.Type.Kind == schema.Int32 || f.codec.Type.Kind == schema.Int64
	if !isInteger || b.fits(&f.codec, v) {
		return codec.Codec{}, false
	}
	wider := of(schema.Int64, codec.Default)
	if _, isWhole := v.Int(); !isWhole && !slices.Contains(b.table.Config.Key, f.name) && b.encoder.Infer(v).Type.Kind != schema.Object {
		wider = of(schema.Float64, codec.Lossless)
	}
	return wider, b.fits(&wider, v)
}

// refuseRetyped stops the table where a database's column of integers has become a numeric or a time with a zone.
// With no schema neither can be converted, and every later row would be a dead letter.
func (b *Builder) refuseRetyped(f *field, v jsontape.Value, m *Message) error {
	text := v.Text()
	if !f.inferred || !f.codec.Type.IsInteger() || len(text) == 0 || m.source.connector.Absent() && m.located.Log == 0 || b.fits(&f.codec, v) {
		return nil
	}
	var declaration, then string
	switch _, isTime := codec.InferTime(text); {
	case isTime:
		declaration, then = "string", ", and have the source send its rows again, since older ones keep their numbers"
	case decimalText.Match(text):
		declaration = `{type: "decimal(P,S)", encoding: string}`
	case looksDecimal(text) && !word.Match(text):
		declaration = "decimal(P,S)"
	default:
		return nil
	}
	return lakefmt.Errorf(ErrSetting, "column %q holds integers, but the source now sends %s with no schema, as after a change of its type: "+
		"add the line `%s: %s` to the setting columns%s", f.name, v, f.name, declaration, then)
}

// noteDropped marks the known columns that a whole row lacks.
func (b *Builder) noteDropped(l *layout) {
	for name, f := range b.known {
		if _, sent := l.slots[name]; !sent && l.shape.Whole {
			f.dropped = true
			b.known[name] = f
		}
	}
}

func (b *Builder) fits(c *codec.Codec, v jsontape.Value) bool {
	_, err := b.encoder.Append(b.row[:0], c, v)
	return err == nil
}

func (f *field) mayNeedNotice(inferredShape bool) bool {
	if !inferredShape {
		return f.defaulted
	}
	kind := f.codec.Type.Kind
	return f.inferred && f.semantic == "" && (kind == schema.String || kind == schema.Int64)
}

// addNotices warns the operator if the row just encoded suggests that a setting is missing.
func (b *Builder) addNotices(l *layout, m *Message) {
	if m.form == plain || m.fromFeed {
		return
	}
	for n, i := range slices.Backward(l.mayNotice) {
		f, raw := &l.fields[i], b.values[i].Raw()
		switch {
		case !l.shape.Inferred:
			// In a streamed event, source.snapshot is a null with the default "false". So "false" shows
			// that the converter writes defaults in place of nulls.
			if string(m.source.snapshot.Raw()) != `"false"` {
				return
			}
			b.notice("null-default", f.name, fmt.Sprintf("column %q has a default, which Kafka Connect writes in place of null: "+
				"set value.converter.replace.null.with.default=false (for Avro, ignore.default.for.nullables=true)", f.name))
		case len(raw) > 2 && raw[len(raw)-2] == '=' && looksDecimal(raw[1:len(raw)-1]):
			b.suggest(f.name, "decimal(P,S)")
		default:
			continue
		}
		l.mayNotice = slices.Delete(l.mayNotice, n, n+1)
	}
}

func looksDecimal(text []byte) bool {
	const longest = 24 // 38 digits in base64
	var decoded [longest]byte
	if len(text) > longest {
		return false
	}
	_, err := base64.StdEncoding.Decode(decoded[:], text)
	return err == nil
}

var (
	decimalText = regexp.MustCompile(`^-?\d+\.\d+$`)
	word        = regexp.MustCompile(`^([A-Z]?[a-z]+|NULL)$`)
	dateName    = regexp.MustCompile(`(?i)date|day|_on$`)
	moneyName   = regexp.MustCompile(`(?i)amount|balance|cost|fee|price|total`)
)

// likelyDeclaration returns the declaration that a column's first value suggests, or "".
func likelyDeclaration(name string, v jsontape.Value) string {
	const year1980, year2100 = 3652, 47482
	n, _ := v.Int()
	iso, isTime := codec.InferTime(v.Text())
	switch unit := codec.LikelyUnit(n); {
	case unit == "micros":
		return "timestamp"
	case unit == "millis" || unit == "nanos":
		return "{type: timestamp, encoding: " + unit + "}"
	case n >= year1980 && n < year2100 && dateName.MatchString(name):
		return "date"
	case isTime:
		return iso.Type.String()
	case decimalText.Match(v.Text()):
		return `{type: "decimal(P,S)", encoding: string}`
	case len(v.Text()) > 0 && looksDecimal(v.Text()) && moneyName.MatchString(name):
		return `{type: "decimal(P,S)", encoding: base64}`
	}
	return ""
}

func (b *Builder) suggest(column, declaration string) {
	b.notice("undeclared-column", column, fmt.Sprintf("column %q comes with no schema, so it is kept as sent. If it is what it looks like, "+
		"add the line `%s: %s` to the setting columns, and run cdclake apply --rewrite", column, column, declaration))
}
