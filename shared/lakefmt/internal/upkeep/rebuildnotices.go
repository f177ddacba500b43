package upkeep

import (
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// sweptWithin is how long after a rebuild its old files have gone, with the cleaner on its usual schedule.
const sweptWithin = 15 * time.Minute

func rebuildNotices(s *state.State, now time.Time) (notices []lakefmt.Notice) {
	if b := s.Rebuild; b != nil {
		n := lakefmt.Notice{Code: "rewriting", Instant: b.Saved, Urgent: b.Saved < before(now, rewritePatience)}
		n.Message = fmt.Sprintf("apply --rewrite has staged %d of %d rows", stagedRows(b), s.Rows())
		if n.Urgent {
			n.Message += ", and has made no progress for over an hour. No history after its start can expire. Run: cdclake compact " + s.Name()
		}
		notices = append(notices, n)
	}
	lingers := func(r *state.Rebuilt) bool {
		return r.Shallower && (r.Instant > s.Bounds.Timeline || r.Instant > before(now, sweptWithin))
	}
	if instant := s.LastRebuilt(lingers); instant != 0 {
		notices = append(notices, lakefmt.Notice{
			Code: "old-folders", Instant: instant, Urgent: true,
			Message: "the old partition folders lie inside the new ones, and hudi-rs misses rows until the cleaner has deleted them, within about 15 minutes. " +
				"Spark and the readers of Iceberg and Delta are not affected",
		})
	}
	return notices
}
