package replay

import (
	"bytes"
	"cmp"
	"math/big"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// AppendPrecombine spells a precombine value so that it still compares after its column is widened.
func AppendPrecombine(dst []byte, t *schema.Type, v schema.Value) []byte {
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

// A precombine value starts with one of these.
const (
	orderNumber = 'n'
	orderText   = 't'
)

func comparePrecombine(a, b []byte) int {
	if a[0] != b[0] {
		return 1 // The column changed its type, so the old value says nothing.
	}
	if a[0] == orderText {
		return bytes.Compare(a, b)
	}
	m, errM := strconv.ParseInt(string(a[1:]), 10, 64)
	n, errN := strconv.ParseInt(string(b[1:]), 10, 64)
	if errM == nil && errN == nil {
		return cmp.Compare(m, n)
	}
	x, okX := new(big.Rat).SetString(string(a[1:]))
	y, okY := new(big.Rat).SetString(string(b[1:]))
	if !okX || !okY {
		return 1 // NaN and the infinities have no order here.
	}
	return x.Cmp(y)
}
