package mask

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// CheckChange returns an ErrConflict if a table cannot take new masks while what it has stored stays as it is.
func CheckChange(s *state.State, next lakefmt.Masks) error {
	if s.Config == nil {
		return nil
	}
	for _, column := range s.Schema().Columns {
		name := cmp.Or(column.Was, column.Name)
		was, is := s.Config.Mask.Of(name), next.Of(name)
		if was == is || !was.Hides() && !is.Hides() || was.Nulls() && is.Nulls() {
			continue
		}
		var effect string
		switch hasHadRows := s.Figures.Inserted > 0; {
		case is.GivesText() && column.Type.Kind != schema.String && column.Type.Kind != schema.Unknown:
			effect = fmt.Sprintf("changes its type from %s to string", column.Type)
		case hasHadRows && slices.Contains(s.Config.Key, name):
			effect = "changes the values of the key"
		case hasHadRows && slices.Contains(s.Config.PartitionColumns(), name):
			effect = "changes the partitions"
		case hasHadRows && s.Config.Keyless:
			effect = "changes the values by which a table with no key finds its rows"
		default:
			continue
		}
		remedy := "to mask the stored rows too, run cdclake apply --rewrite"
		if !is.Covers(was) {
			remedy = "the stored values cannot be made clear again, so restore the setting"
		}
		return lakefmt.Errorf(lakefmt.ErrConflict, "setting mask gives column %.80q the mask %s, which %s: %s", name, cmp.Or(is, lakefmt.MaskNone), effect, remedy)
	}
	return nil
}
