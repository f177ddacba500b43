package tabular

import (
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// habits is how the files write numbers and dates: as the options say, or as their columns that leave no doubt show.
type habits struct {
	options                            *Options
	point, comma, dayFirst, monthFirst bool
}

func habitsOf(surveys []*survey, options *Options) habits {
	h := habits{options: options}
	for _, s := range surveys {
		h.point = h.point || s.point.holds() && !s.comma.holds() && s.point.marked.file != nil
		h.comma = h.comma || s.comma.holds() && !s.point.holds() && s.comma.marked.file != nil
		h.dayFirst = h.dayFirst || s.dayFirst.holds() && !s.monthFirst.holds()
		h.monthFirst = h.monthFirst || s.monthFirst.holds() && !s.dayFirst.holds()
	}
	return h
}

// settle chooses the column's readings and its type.
func (s *survey) settle(h habits) (err error) {
	s.numbers, s.moments = &s.point, &s.dayFirst
	kind := s.codec.Type.Kind
	if !s.known || s.codec.Type.IsNumber() {
		if s.numbers, err = s.chooseMark(h); err != nil {
			return err
		}
	}
	if !s.known || kind == schema.Date || kind == schema.Timestamp {
		if s.moments, err = s.chooseOrder(h); err != nil {
			return err
		}
	}
	if s.known {
		s.adoptKnown()
	} else {
		s.codec = s.infer()
	}
	return s.checkDoubts()
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (s *survey) chooseMark(h habits) (*numbers, error) {
	point, comma := &s.point, &s.comma
	doubtful := comma.marked
	switch {
	case h.options.Decimal == ",":
		return comma, nil
	case h.options.Decimal == ".", !comma.holds() && comma.fits <= point.fits, comma.marked.file == nil && comma.grouped.file == nil:
		return point, nil
	case !comma.holds():
		return comma, nil
	case !point.holds() && comma.marked.file == nil:
		// 1.234.567 may as well be a version or an address.
		return either(h.comma || s.known, comma, point), nil
	case !point.holds():
		// Where commas separate the cells, "1,2" is likelier a list than a number.
		if s.known || comma.marked.file.delimiter != ',' {
			return comma, nil
		}
	case h.point != h.comma:
		return either(h.point, point, comma), nil
	case comma.marked.file == nil:
		// The programs that write decimal commas separate cells with semicolons.
		if doubtful = comma.grouped; doubtful.file.delimiter != ';' {
			return point, nil
		}
	}
	return nil, invalid("column %q has %s, which can be read in two ways: give the decimal mark with --decimal . or --decimal , or keep the text with %s",
		s.name, doubtful, s.asText())
}

func (s *survey) chooseOrder(h habits) (*moments, error) {
	day, month := &s.dayFirst, &s.monthFirst
	switch {
	case h.options.Dates == "mdy":
		return month, nil
	case h.options.Dates == "dmy":
		return day, nil
	case !day.holds() || !month.holds() || day.ordered.file == nil:
		return either(month.misses < day.misses, month, day), nil
	case h.dayFirst != h.monthFirst:
		return either(h.monthFirst, month, day), nil
	}
	return nil, invalid("column %q has %s, which may start with the day or the month: say which with --dates dmy or --dates mdy, or keep the text with %s",
		s.name, day.ordered, s.asText())
}

// adoptKnown keeps the type of the declaration or the table, except that an integer widens on a fraction, as in plain rows.
func (s *survey) adoptKnown() {
	switch kind := s.codec.Item().Kind; {
	case s.codec.Type.IsInteger() && !s.declared && !s.isKey && s.numbers.holds() && s.numbers.fractions > 0:
		s.codec = losslessDouble
	case kind == schema.Decimal, s.codec.Type.Kind == schema.Object:
		s.codec.Encoding = codec.Text
	case !s.declared && (kind == schema.Date || kind == schema.Time || kind == schema.Timestamp):
		s.codec.Encoding = codec.Text // Nothing says which unit a number would be in.
	}
}

// infer returns the first type that holds every value exactly.
func (s *survey) infer() codec.Codec {
	t := schema.Type{Kind: schema.String}
	switch m := s.moments; {
	case s.first.file == nil && (s.emptyIn == nil || !s.emptyIn.tellsEmpty):
		t.Kind = schema.Unknown
	case s.booleans.holds():
		t.Kind = schema.Bool
	case s.numbers.holds():
		return s.inferNumber()
	case s.clocks.holds():
		t.Kind = schema.Time
	case m.holds() && m.zoned != m.local:
		t = schema.Type{Kind: schema.Timestamp, Zoned: m.zoned}
	case m.holds() && !m.zoned:
		t.Kind = schema.Date
	}
	return codec.For(t)
}

func (s *survey) inferNumber() codec.Codec {
	n, text := s.numbers, codec.For(schema.Type{Kind: schema.String})
	// Some tools write 7 as 7.0. That is a double, unless it is a key or too long for one.
	isWhole := !n.floating && (n.scale == 0 || n.fractions == 0 && (s.isKey || n.beyondDouble))
	switch {
	// 123 456 789 is likelier a code, and as keys 1.1 and 1.10 must stay two rows.
	case isWhole && n.spaced, !isWhole && s.isKey:
		return text
	case isWhole && !n.beyondInt64:
		return codec.For(schema.Type{Kind: schema.Int64})
	case !isWhole && !n.beyondDouble:
		return losslessDouble
	case n.floating || n.whole+n.scale > schema.MaxPrecision:
		return text
	}
	decimal := codec.For(schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision, Scale: n.scale})
	decimal.Encoding = codec.Text
	return decimal
}

// checkDoubts refuses a column whose type or values would depend on a guess.
func (s *survey) checkDoubts() error {
	switch n, kind := s.numbers, s.codec.Type.Kind; {
	case s.nullWord.file != nil && kind != schema.String && kind != schema.Object:
		remedy := "if that means null, say so with --null " + shellescape.Quote(strings.TrimSpace(s.nullWord.text))
		if !s.known {
			remedy += ", or else keep the text with " + s.asText()
		}
		return invalid("column %q is %s, but has %s: %s", s.name, s.codec.Type, s.nullWord, remedy)
	case n.holds() && n.roundings > 0 && n.roundings == n.fractions && !s.declared && (!s.known || s.codec.Type.IsNumber()):
		return invalid("column %q has %s, which looks like a long number that a spreadsheet has rounded: "+
			"save the column as text, or take it as it is with --column %s", s.name, n.rounded, shellescape.Quote(s.name+"=double"))
	}
	return nil
}
