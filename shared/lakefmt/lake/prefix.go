package lake

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// ByPrefix streams the current rows whose record keys start in some ways. Its cost follows the keys that have ever done so.
// Each Record's Next has only the Key. An error is the last item.
func (v *View) ByPrefix(ctx context.Context, q lakefmt.PrefixQuery) iter.Seq2[*lakefmt.Record, error] {
	if v.shown != nil {
		return failed[*lakefmt.Record](errPartial(v.reader.Table.Name, "record keys"))
	}
	return explained(ctx, v, copiedRecords(v.reader.ByPrefix(ctx, q)))
}
