package lake

import "github.com/cdclake/cdclake/shared/lakefmt"

// Audit returns the records of the operations that destroyed or replaced something, oldest first: the last 100 of each kind.
func (v *View) Audit() []lakefmt.Audit { return append([]lakefmt.Audit{}, v.reader.State.Audit...) }
