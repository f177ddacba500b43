package schema_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestATypeOutOfRangeIsAnError(t *testing.T) {
	if err := rowtest.EveryType().Validate(); err != nil {
		t.Fatal(err)
	}
	wide := schema.Type{Kind: schema.Decimal, Precision: 50}
	endless := &schema.Type{Kind: schema.List}
	endless.Elem = endless
	for _, bad := range []schema.Type{
		wide, {Kind: schema.Decimal}, {Kind: schema.Decimal, Precision: -1}, {Kind: schema.Decimal, Precision: 500},
		{Kind: schema.Decimal, Precision: 5, Scale: 6}, {Kind: schema.Decimal, Precision: 5, Scale: -1},
		{Kind: 99}, {Kind: schema.Int32, Precision: 50}, {Kind: schema.Date, Zoned: true}, {Kind: schema.String, Elem: &wide},
		{Kind: schema.List}, {Kind: schema.List, Elem: &wide}, {Kind: schema.List, Elem: &schema.Type{}}, *endless,
	} {
		s := &schema.Schema{Columns: []schema.Column{{Name: "price", Type: bad}}}
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), `"price"`) {
			t.Errorf("%s: Validate gives %v", bad, err)
		}
		_, marshalErr := bad.MarshalText()
		_, smallErr := schema.Row{}.AppendSmallDecimal(bad, 1)
		_, bigErr := schema.Row{}.AppendBigDecimal(bad, big.NewInt(1))
		if marshalErr == nil || smallErr == nil || bigErr == nil {
			t.Errorf("%s: got %v, %v and %v, want three errors", bad, marshalErr, smallErr, bigErr)
		}
		if _, ok := schema.Widen(schema.Type{}, bad); ok || schema.NewCast(schema.Type{Kind: schema.Int32}, bad) != nil {
			t.Errorf("%s: a column can change to it", bad)
		}
		if _, err := s.Split(schema.Row{}.AppendList(1, schema.Row("\x02 twenty-four bytes long")), nil); err == nil {
			t.Errorf("%s: it splits a row of another type", bad)
		}
	}
}
