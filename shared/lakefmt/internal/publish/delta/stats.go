package delta

import (
	"encoding/json"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// stats describes all rows of a file, masked ones too. So its bounds are never tight.
type stats struct {
	Rows  int64            `json:"numRecords"`
	Lower map[string]any   `json:"minValues"`
	Upper map[string]any   `json:"maxValues"`
	Nulls map[string]int64 `json:"nullCount"`
	Tight bool             `json:"tightBounds"`
}

func statsText(columns *schema.Schema, f *view.File) string {
	s := stats{Rows: f.Rows, Lower: map[string]any{}, Upper: map[string]any{}, Nulls: map[string]int64{}}
	for i, c := range columns.Columns {
		t, column := groupfile.StoredType(c.Type), f.Column(i)
		if t.Kind == schema.Unknown || t.Kind == schema.List || column.Nulls < 0 {
			continue
		}
		s.Nulls[c.Field] = column.Nulls
		// Delta has no bounds for these two.
		if column.HasPortableBounds(t) && t.Kind != schema.Bool && t.Kind != schema.Bytes {
			s.Lower[c.Field], s.Upper[c.Field] = bound(t, column.Lower, 0), bound(t, column.Upper, time.Millisecond-1)
		}
	}
	return jsonText(s)
}

// bound returns a value for JSON. A timestamp is cut to milliseconds, after slack is added.
func bound(t schema.Type, b []byte, slack time.Duration) any {
	switch t.Kind {
	case schema.String:
		return string(b)
	case schema.Decimal:
		return json.Number(schema.AppendDecimalText(nil, b, t.Scale))
	case schema.Float32, schema.Float64:
		// A float's shortest text would lie beside its value for a reader that takes it as a double.
		return view.Float(b)
	case schema.Date:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(view.Int(b))).Format(time.DateOnly)
	case schema.Timestamp:
		return time.UnixMicro(view.Int(b)).Add(slack).UTC().Format("2006-01-02T15:04:05.000Z")
	default:
		return view.Int(b)
	}
}
