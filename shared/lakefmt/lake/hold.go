package lake

import "github.com/cdclake/cdclake/shared/lakefmt"

// Held returns the instant of a hold that [Table.Hold] has set, if there is one.
func (v *View) Held(name string) (after lakefmt.Instant, ok bool) {
	after, ok = v.head.Holds[name]
	return after, ok
}
