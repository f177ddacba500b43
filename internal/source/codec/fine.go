package codec

import (
	"regexp"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var fineFraction = regexp.MustCompile(`(\.\d{6})\d+`)

// CutTime reads a Time or Timestamp that is finer than a microsecond, and returns the microsecond in which it falls.
func (c *Codec) CutTime(v jsontape.Value) (micros int64, ok bool) {
	switch kind := c.Type.Kind; {
	case kind != schema.Time && kind != schema.Timestamp:
		return 0, false
	case v.Kind() == jsontape.Object:
		s := structured{value: v, ok: true, cut: true}
		return s.instant(kind)
	case v.Kind() == jsontape.String:
		return schema.ParseISO(kind, fineFraction.ReplaceAll(v.Text(), []byte("$1")))
	}
	nanos, ok := v.Int()
	micros = nanos / 1000
	if nanos%1000 < 0 {
		micros--
	}
	return micros, ok && c.Encoding == Nanos && nanos%1000 != 0
}
