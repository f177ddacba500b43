package schema

import (
	"bytes"
	"math"
	"testing"
)

func TestFloatsWidenAsInHudisReaders(t *testing.T) {
	for _, c := range []struct {
		from, to Kind
		in, want Row
	}{
		{Float32, Float64, Row{}.AppendFloat32(0.1), Row{}.AppendFloat64(0.1)},
		{Float32, Float64, Row{}.AppendFloat32(float32(math.Inf(1))), Row{}.AppendFloat64(math.Inf(1))},
		{Float32, String, Row{}.AppendFloat32(2), Row{}.AppendString("2.0")},
		{Float64, String, Row{}.AppendFloat64(12345678900), Row{}.AppendString("1.23456789E10")},
		{Float64, String, Row{}.AppendFloat64(-1e-5), Row{}.AppendString("-1.0E-5")},
		{Float64, String, Row{}.AppendFloat64(math.Inf(-1)), Row{}.AppendString("-Infinity")},
	} {
		got, err := NewCast(Type{Kind: c.from}, Type{Kind: c.to})(nil, Value(c.in[1:]))
		if err != nil || !bytes.Equal(got, c.want) {
			t.Errorf("%q became %q, error %v; want %q", c.in, got, err, c.want)
		}
	}
}
