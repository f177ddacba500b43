// Package zorder divides rows into cells by the values of some columns. It does no I/O.
//
// The rows are halved by the first column, each half by the next column, and so on in turn. The cells then lie
// along the Z-curve. Interleaving the values' bits gives the same curve, but a file that ends anywhere on it may span one
// of its jumps, and so have wide bounds. Here each cell is a box, and each cut is at a quantile of the rows
// that it divides, so skewed and correlated columns need no care. With one column this is a sort.
package zorder

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Point holds a row's values in forms whose byte order is theirs, and last a hash of its key,
// so that many rows with equal values can still be divided. A null is empty, and comes first.
type Point [][]byte

// maxText is how much of a text counts. Parquet's bounds keep no more.
const maxText = 64

// Orderable reports whether readers can skip files by a column of a kind. One that has only been null may yet be.
func Orderable(kind schema.Kind) bool { return kind != schema.List && kind != schema.Object }

// Set makes p the point of a row, whose values are given, and reuses its memory. columns are positions in s.
func (p *Point) Set(s *schema.Schema, values []schema.Value, columns []int, keyHash uint64) {
	if len(*p) == 0 {
		*p = make(Point, len(columns)+1)
	}
	for i, at := range columns {
		(*p)[i] = appendOrdered((*p)[i][:0], s.Columns[at].Type.Kind, values[at])
	}
	(*p)[len(columns)] = binary.BigEndian.AppendUint64((*p)[len(columns)][:0], keyHash)
}

func appendOrdered(dst []byte, kind schema.Kind, v schema.Value) []byte {
	const present, sign = 1, 1 << 63
	if v == nil {
		return dst
	}
	dst = append(dst, present)
	switch kind {
	case schema.Int32, schema.Int64, schema.Date, schema.Time, schema.Timestamp:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int())^sign)
	case schema.Float32:
		return appendFloat(dst, float64(v.Float32()))
	case schema.Float64:
		return appendFloat(dst, v.Float64())
	case schema.Decimal:
		return append(append(dst, v[0]^0x80), v[1:]...)
	case schema.String, schema.Bytes:
		return append(dst, v.Bytes()[:min(len(v.Bytes()), maxText)]...)
	default:
		return append(dst, v...)
	}
}

func appendFloat(dst []byte, f float64) []byte {
	bits := math.Float64bits(f)
	if math.Signbit(f) {
		return binary.BigEndian.AppendUint64(dst, ^bits)
	}
	return binary.BigEndian.AppendUint64(dst, bits|1<<63)
}

// compare orders points by the column whose turn it is at a depth. The other columns break ties, and then the hash.
func compare(a, b Point, depth int) int {
	columns := len(a) - 1
	for i := range columns {
		if order := bytes.Compare(a[(depth+i)%columns], b[(depth+i)%columns]); order != 0 {
			return order
		}
	}
	return bytes.Compare(a[columns], b[columns])
}

// Cuts divides rows into one more cell than it has items. Item i is the least point after the cut that parts cells i and i+1.
type Cuts []Point

// Divide returns the cuts that give each cell an equal share of a sample, which it reorders. There are no more cells than points.
func Divide(sample []Point, cells int) Cuts {
	cuts := make(Cuts, max(min(cells, len(sample))-1, 0))
	cuts.fill(sample, 0)
	return cuts
}

func (c Cuts) fill(sample []Point, depth int) {
	if len(c) == 0 {
		return
	}
	slices.SortFunc(sample, func(a, b Point) int { return compare(a, b, depth) })
	middle := len(c) / 2
	at := len(sample) * (middle + 1) / (len(c) + 1)
	c[middle] = sample[at]
	c[:middle].fill(sample[:at], depth+1)
	c[middle+1:].fill(sample[at:], depth+1)
}

// Cell returns the number of a point's cell.
func (c Cuts) Cell(p Point) (cell int) {
	for depth := 0; len(c) > 0; depth++ {
		if middle := len(c) / 2; compare(p, c[middle], depth) < 0 {
			c = c[:middle]
		} else {
			cell, c = cell+middle+1, c[middle+1:]
		}
	}
	return cell
}

// Same reports whether two rows of a schema agree in some columns, given by their positions.
func Same(s *schema.Schema, columns []int, a, b schema.Row) bool {
	for i := range slices.Max(columns) + 1 {
		var x, y schema.Value
		x, a, _ = s.Columns[i].Type.Cut(a)
		y, b, _ = s.Columns[i].Type.Cut(b)
		if slices.Contains(columns, i) && !bytes.Equal(x, y) {
			return false
		}
	}
	return true
}
