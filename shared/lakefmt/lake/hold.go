package lake

import (
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Held returns the instant of a hold that [Table.Hold] has set, if there is one.
func (v *View) Held(name string) (after lakefmt.Instant, ok bool) {
	after, ok = v.head.Holds[name]
	return after, ok
}

// HoldStride numbers the span of up to an hour in which an instant lies. Each move of a hold is a
// journal entry, so a reader moves it only when it enters a new stride.
func (v *View) HoldStride(at lakefmt.Instant) int64 {
	return int64(at) / max(1, min(time.Hour, v.Config().Retain.Changes/4).Milliseconds())
}
