package basefile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Summary is what a file's footer says of all its rows.
type Summary struct {
	Size, Rows int64
	// Columns goes by position in the schema that wrote the file.
	Columns []ColumnSummary
}

// ColumnSummary has bounds as Parquet encodes them. Nulls is -1 for a list, whose footer counts items.
type ColumnSummary struct {
	Nulls        int64
	Bounded      bool
	Lower, Upper []byte
}

// ReadSummary reads the footer of the index's file. Errors of the store pass through.
func (x *Index) ReadSummary(ctx context.Context, store storage.Store, key string) (Summary, error) {
	footer, err := store.GetRange(ctx, key, x.footerAt, math.MaxInt32)
	if err != nil {
		return Summary{}, err
	}
	summary, err := x.summarize(footer)
	return summary, nameDamage(key, err)
}

// Summary describes the file that Finish has written.
func (w *Writer) Summary() (Summary, error) {
	w.index.footerAt, w.index.footerSum = w.out.Size()-int64(len(w.footer)), checksum(w.footer)
	return w.index.summarize(w.footer)
}

func (x *Index) decodeFooter(footer []byte) (*format.FileMetaData, error) {
	const trailer = 8 // The footer's length, and the magic.
	meta := &format.FileMetaData{}
	if len(footer) < trailer || checksum(footer) != x.footerSum || thrift.Unmarshal(&thrift.CompactProtocol{}, footer[:len(footer)-trailer], meta) != nil {
		return nil, errDamaged
	}
	return meta, nil
}

func (x *Index) summarize(footer []byte) (Summary, error) {
	meta, err := x.decodeFooter(footer)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Size: x.footerAt + int64(len(footer)), Rows: meta.NumRows}
	chunk := firstDataColumn
	for _, column := range x.schema.Columns {
		c := ColumnSummary{Nulls: meta.NumRows}
		if column.Type.Kind == schema.List {
			c.Nulls = -1
		} else if column.Type.Kind != schema.Unknown {
			c = summarizeColumn(meta.RowGroups, chunk)
		}
		if column.Type.Kind != schema.Unknown {
			chunk++
		}
		summary.Columns = append(summary.Columns, c)
	}
	return summary, nil
}

func summarizeColumn(groups []format.RowGroup, chunk int) (c ColumnSummary) {
	unbounded := false
	for i := range groups {
		meta := &groups[i].Columns[chunk].MetaData
		lower, upper := meta.Statistics.MinValue, meta.Statistics.MaxValue
		c.Nulls += meta.Statistics.NullCount
		switch {
		case meta.Statistics.NullCount == meta.NumValues:
		case len(upper) == 0:
			// That may also be a chunk of empty texts, which thus loses its bounds.
			unbounded = true
		case !c.Bounded:
			c.Bounded, c.Lower, c.Upper = true, lower, upper
		default:
			if comparePlain(meta.Type, lower, c.Lower) < 0 {
				c.Lower = lower
			}
			if comparePlain(meta.Type, upper, c.Upper) > 0 {
				c.Upper = upper
			}
		}
	}
	if unbounded {
		return ColumnSummary{Nulls: c.Nulls}
	}
	c.Lower, c.Upper = bytes.Clone(c.Lower), bytes.Clone(c.Upper)
	return c
}

func comparePlain(t format.Type, a, b []byte) int {
	le := binary.LittleEndian
	switch t {
	case format.Int32:
		return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b)))
	case format.Int64:
		return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b)))
	case format.Float:
		return cmp.Compare(math.Float32frombits(le.Uint32(a)), math.Float32frombits(le.Uint32(b)))
	case format.Double:
		return cmp.Compare(math.Float64frombits(le.Uint64(a)), math.Float64frombits(le.Uint64(b)))
	case format.FixedLenByteArray:
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
	default:
		return bytes.Compare(a, b)
	}
}
