//go:build sql

package sql

import (
	"context"
	"math/big"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Export returns an answer for a file, in which every integer is a number.
func Export(answer *Answer) render.Export {
	typed := answer.Schema.Clone()
	for i, column := range answer.Columns {
		if digits := duck.WideDigits(column.Type); digits > 0 && typed.Columns[i].Type.Kind == schema.Object {
			typed.Columns[i].Type = schema.Type{Kind: schema.Decimal, Precision: digits}
		}
	}
	retyper := &retyper{from: answer.Schema, to: typed}
	unchanged := typed.Equal(answer.Schema)
	return render.Export{Schema: typed, Read: func(_ context.Context, emit func(schema.Row) error) error {
		for row, err := range answer.Rows {
			if err == nil && !unchanged {
				row, err = retyper.retype(row)
			}
			if err == nil {
				err = emit(row)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

// retyper turns the wide integers of rows from digits into decimals.
type retyper struct {
	from, to *schema.Schema
	values   []schema.Value
	row      schema.Row
	number   big.Int
}

func (r *retyper) retype(row schema.Row) (_ schema.Row, err error) {
	if r.values, err = r.from.Split(row, r.values); err != nil {
		return nil, err
	}
	r.row = r.row[:0]
	for i, v := range r.values {
		column := &r.to.Columns[i]
		if v == nil || column.Type.Kind == r.from.Columns[i].Type.Kind {
			r.row = r.row.AppendValue(column.Type.Kind, v)
			continue
		}
		if err = r.number.UnmarshalText(v.Bytes()); err == nil {
			r.row, err = r.row.AppendBigDecimal(column.Type, &r.number)
		}
		if err != nil {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "column %q: %v: cast it to VARCHAR", column.Name, err)
		}
	}
	return r.row, nil
}
