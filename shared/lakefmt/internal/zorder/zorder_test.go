package zorder_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/zorder"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func point(t *testing.T, s *schema.Schema, row schema.Row, hash uint64) (p zorder.Point) {
	values, err := s.Split(row, nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Set(s, values, []int{0, 1}[:len(values)], hash)
	return p
}

func TestPointsAreInTheOrderOfTheirValues(t *testing.T) {
	var none schema.Row
	decimal := func(n int64) schema.Row {
		row, _ := none.AppendSmallDecimal(schema.Type{Kind: schema.Decimal, Precision: 9, Scale: 2}, n)
		return row
	}
	for column, rising := range map[string][]schema.Row{
		"a bigint":       {none.AppendInt(math.MinInt64), none.AppendInt(-65), none.AppendInt(0), none.AppendInt(64), none.AppendInt(math.MaxInt64)},
		"a double":       {none.AppendFloat64(math.Inf(-1)), none.AppendFloat64(-2), none.AppendFloat64(-0.5), none.AppendFloat64(0), none.AppendFloat64(3)},
		"a float":        {none.AppendFloat32(-2), none.AppendFloat32(-1), none.AppendFloat32(1)},
		"a decimal(9,2)": {decimal(-70000), decimal(-1), decimal(0), decimal(255), decimal(256)},
		"a string":       {none.AppendString(""), none.AppendString(strings.Repeat("a", 200)), none.AppendString("b"), none.AppendString("é")},
		"a boolean":      {none.AppendBool(false), none.AppendBool(true)},
	} {
		s := rowtest.Schema(column)
		previous := point(t, s, none.AppendNull(s.Columns[0].Type.Kind), 0)
		for i, row := range rising {
			p := point(t, s, row, 0)
			if bytes.Compare(previous[0], p[0]) >= 0 {
				t.Errorf("%s: value %d does not follow the one before", column, i)
			}
			previous = p
		}
	}
}

func TestCellsAreEqualAndNarrowWhateverTheValues(t *testing.T) {
	const rows, cells = 10_000, 100
	s, rng := rowtest.Schema("a bigint", "b bigint"), rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		draw func() [2]int64
		// most is how many cells may have bounds that hold a value, on average, for each column.
		most [2]float64
	}{
		"uniform":    {func() [2]int64 { return [2]int64{rng.Int64(), rng.Int64()} }, [2]float64{14, 14}},
		"skewed":     {func() [2]int64 { return [2]int64{int64(math.Exp(40 * rng.Float64())), -rng.Int64N(1000)} }, [2]float64{14, 14}},
		"correlated": {func() [2]int64 { a := rng.Int64N(1e9); return [2]int64{a, -a} }, [2]float64{1.1, 1.1}},
		"constant":   {func() [2]int64 { return [2]int64{7, rng.Int64()} }, [2]float64{100, 1.1}},
		"all equal":  {func() [2]int64 { return [2]int64{7, 7} }, [2]float64{100, 100}},
	} {
		values, points := make([][2]int64, rows), make([]zorder.Point, rows)
		for i := range values {
			values[i] = c.draw()
			points[i] = point(t, s, schema.Row{}.AppendInt(values[i][0]).AppendInt(values[i][1]), rng.Uint64())
		}
		cuts := zorder.Divide(slices.Clone(points), cells)
		var members [cells][2][]int64
		for i, p := range points {
			m := &members[cuts.Cell(p)]
			m[0], m[1] = append(m[0], values[i][0]), append(m[1], values[i][1])
		}
		var opened [2]float64
		for _, m := range members {
			if len(m[0]) != rows/cells {
				t.Fatalf("%s: a cell has %d rows", name, len(m[0]))
			}
			for column := range 2 {
				low, high := slices.Min(m[column]), slices.Max(m[column])
				for _, v := range values {
					if low <= v[column] && v[column] <= high {
						opened[column] += 1.0 / rows
					}
				}
			}
		}
		if opened[0] > c.most[0]+0.01 || opened[1] > c.most[1]+0.01 {
			t.Errorf("%s: a point filter opens %.1f cells, want at most %v", name, opened, c.most)
		}
	}
}

func TestFewPointsMakeFewCells(t *testing.T) {
	s := rowtest.Schema("a bigint")
	for points := range 5 {
		var sample []zorder.Point
		for i := range points {
			sample = append(sample, point(t, s, schema.Row{}.AppendInt(int64(i)), 0))
		}
		cuts := zorder.Divide(slices.Clone(sample), 9)
		for i, p := range sample {
			if cell := cuts.Cell(p); cell != i || len(cuts) != points-1 {
				t.Errorf("point %d of %d is in cell %d of %d", i, points, cell, len(cuts)+1)
			}
		}
	}
}
