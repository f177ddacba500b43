package columnar

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/varint"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Rows gathers encoded rows, for the columns to take their values from in turn. A loop
// over one type is several times faster than one over a row. The zero value is ready for use.
type Rows struct {
	bytes []byte
	// next holds where each row's next value starts, and ends where the row ends.
	next, ends []int
	malformed  bool
}

// Add copies a row.
func (r *Rows) Add(row schema.Row) {
	r.next = append(r.next, len(r.bytes))
	r.bytes = paging.Append(paging.Grow(r.bytes, len(row)+window), row)
	r.ends = append(r.ends, len(r.bytes))
}

// Finish empties the set. It fails unless the columns have taken exactly the rows' bytes.
func (r *Rows) Finish() error {
	sound := !r.malformed && slices.Equal(r.next, r.ends)
	r.bytes, r.next, r.ends, r.malformed = spare.Reuse(r.bytes), r.next[:0], r.ends[:0], false
	if !sound {
		return schema.ErrMalformed
	}
	return nil
}

const (
	// tagPresent precedes a value in a row.
	tagPresent = 2
	// window is the most that a fast path reads at once: a tag, a length and 32 bytes of text.
	window = 34
)

// Take adds the next value of each row, which is of type t.
func (c *Column) Take(r *Rows, t *schema.Type) {
	r.bytes = slices.Grow(r.bytes, window)
	for i := 0; i < len(r.next) && !r.malformed; {
		quick := 0
		switch t.Kind {
		case schema.Int32, schema.Int64, schema.Date, schema.Time, schema.Timestamp:
			quick = c.takeIntegers(r.bytes, r.next[i:])
		case schema.String, schema.Bytes, schema.Object:
			quick = c.takeTexts(r.bytes, r.next[i:])
		case schema.Decimal, schema.Float32, schema.Float64:
			quick = c.takeFixed(r.bytes, r.next[i:])
		case schema.Bool:
			quick = c.takeBools(r.bytes, r.next[i:])
		default:
		}
		c.definitions.addRun(levelPresent, quick)
		c.present += quick
		i += quick
		if i < len(r.next) {
			c.takeOne(r, i, t)
			i++
		}
	}
}

func (c *Column) takeOne(r *Rows, i int, t *schema.Type) {
	row := r.bytes[min(r.next[i], r.ends[i]):r.ends[i]]
	v, rest, ok := t.Cut(row)
	r.malformed = !ok
	if ok {
		c.Add(v)
		r.next[i] += len(row) - len(rest)
	}
}

// takeIntegers stops at a value that is null or takes over eight bytes, and counts those before it.
func (c *Column) takeIntegers(rows []byte, next []int) (n int) {
	width, end := plainWidth(c.leaf), len(c.values)
	out := slices.Grow(c.values, 8*len(next))[:end+8*len(next)]
	least, greatest := c.bounds.least, c.bounds.greatest
	for ; n < len(next) && next[n] < len(rows); n++ {
		b := (*[window]byte)(rows[next[n] : next[n]+window])
		u := binary.LittleEndian.Uint64(b[1:])
		last := ^u & varint.More
		if b[0] != tagPresent || last == 0 {
			break
		}
		v := varint.FromWord(u & (last ^ (last - 1)))
		binary.LittleEndian.PutUint64(out[end:end+8], uint64(v))
		end, least, greatest = end+width, min(least, v), max(greatest, v)
		next[n] += 2 + bits.TrailingZeros64(last)>>3
	}
	c.values, c.bounds.least, c.bounds.greatest = out[:end], least, greatest
	return n
}

// takeBools is takeIntegers for booleans.
func (c *Column) takeBools(rows []byte, next []int) (n int) {
	for ; n < len(next) && next[n]+1 < len(rows) && rows[next[n]] == tagPresent; n++ {
		c.addBit(c.present+n, rows[next[n]+1])
		next[n] += 2
	}
	return n
}

// takeFixed is takeIntegers for floats and decimals. It copies the widest of them, whatever the width.
func (c *Column) takeFixed(rows []byte, next []int) (n int) {
	const widest = 16
	width, end := plainWidth(c.leaf), len(c.values)
	out := slices.Grow(c.values, widest*len(next))[:end+widest*len(next)]
	for ; n < len(next) && next[n] < len(rows) && rows[next[n]] == tagPresent; n++ {
		*(*[widest]byte)(out[end:]) = [widest]byte(rows[next[n]:][1:window])
		end, next[n] = end+width, next[n]+1+width
	}
	c.values = out[:end]
	return n
}

// takeTexts is takeIntegers for values of up to 32 bytes. It copies that many, whatever the length.
func (c *Column) takeTexts(rows []byte, next []int) (n int) {
	const most = window - 2
	end := len(c.values)
	out := slices.Grow(c.values, (4+most)*len(next))[:end+(4+most)*len(next)]
	for ; n < len(next) && next[n] < len(rows); n++ {
		b := (*[window]byte)(rows[next[n] : next[n]+window])
		if b[0] != tagPresent || b[1]&1 != 0 || b[1] > 2*most {
			break
		}
		length, to := int(b[1]>>1), (*[4 + most]byte)(out[end:])
		binary.LittleEndian.PutUint32(to[:], uint32(length))
		text := [most]byte(b[2:])
		*(*[most]byte)(to[4:]) = text
		end, next[n] = end+4+length, next[n]+2+length
	}
	c.values = out[:end]
	return n
}
