// Package rowtest makes rows for the tests of the file formats, and reads files with decoders that are not ours.
package rowtest

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Schema builds a schema from columns written as "name type".
func Schema(columns ...string) *schema.Schema {
	s := &schema.Schema{}
	for _, column := range columns {
		name, text, _ := strings.Cut(column, " ")
		t, err := schema.ParseType(text)
		if err != nil {
			panic(err)
		}
		s.Columns = append(s.Columns, schema.Column{Name: name, Field: name, Type: t})
	}
	return s
}

// EveryType has a column of each kind, and a list of each kind that a list can hold.
func EveryType() *schema.Schema {
	columns := []string{"untyped unknown"}
	for i, t := range []string{
		"boolean", "int", "bigint", "float", "double", "decimal(9,2)", "decimal(38,10)",
		"string", "bytes", "date", "time", "timestamp", "timestamptz", "json",
	} {
		columns = append(columns, fmt.Sprintf("scalar%d %s", i, t), fmt.Sprintf("list%d array<%s>", i, t))
	}
	return Schema(columns...)
}

// Random returns a row with nulls, empty lists and values of every size.
func Random(rng *rand.Rand, s *schema.Schema) (row schema.Row) {
	for _, c := range s.Columns {
		row = appendRandom(row, rng, c.Type)
	}
	return row
}

func appendRandom(row schema.Row, rng *rand.Rand, t schema.Type) schema.Row {
	if t.Kind == schema.Unknown || rng.IntN(5) == 0 {
		return row.AppendNull(t.Kind)
	}
	n := int64(rng.Uint64()) >> rng.IntN(64)
	switch t.Kind {
	case schema.Bool:
		return row.AppendBool(n&1 == 1)
	case schema.Int32, schema.Date:
		return row.AppendInt(int64(int32(n)))
	case schema.Float32:
		return row.AppendFloat32(float32(n) / 8)
	case schema.Float64:
		return row.AppendFloat64(float64(n) / 8)
	case schema.Decimal:
		row, _ = row.AppendSmallDecimal(t, n%int64(math.Pow10(min(t.Precision, 18))))
		return row
	case schema.String, schema.Object:
		return row.AppendString(`"` + strings.Repeat("é", rng.IntN(40)) + `"`)
	case schema.Bytes:
		return row.AppendBytes(binary.BigEndian.AppendUint64(nil, uint64(n))[rng.IntN(9):])
	case schema.List:
		var items schema.Row
		count := rng.IntN(4)
		for range count {
			items = appendRandom(items, rng, *t.Elem)
		}
		return row.AppendList(count, items)
	default:
		return row.AppendInt(n)
	}
}

// Orders is the table of the benchmarks.
func Orders() *schema.Schema {
	return Schema("id bigint", "customer bigint", "status string", "currency string", "total decimal(12,2)", "quantity int",
		"gift boolean", "discount double", "address string", "note string", "created_at timestamptz", "updated_at timestamptz")
}

// Order returns a row of Orders.
func Order(rng *rand.Rand, id int) schema.Row {
	row := schema.Row{}.AppendInt(int64(id)).AppendInt(rng.Int64N(100_000))
	row = row.AppendString([]string{"new", "paid", "shipped", "delivered"}[rng.IntN(4)]).AppendString("EUR")
	row, _ = row.AppendSmallDecimal(schema.Type{Kind: schema.Decimal, Precision: 12, Scale: 2}, rng.Int64N(100_000))
	row = row.AppendInt(rng.Int64N(10)).AppendBool(rng.IntN(10) == 0).AppendFloat64(float64(rng.IntN(4)) / 20)
	row = row.AppendString(fmt.Sprintf("%d Harbour Street, district %d", rng.IntN(999), rng.IntN(99)))
	if rng.IntN(3) == 0 {
		row = row.AppendString("leave it with the neighbours")
	} else {
		row = row.AppendNull(schema.String)
	}
	created := 1_790_000_000_000_000 + int64(id)*2_592_000
	return row.AppendInt(created).AppendInt(created + rng.Int64N(1e10))
}
