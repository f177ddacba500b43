package lake

import "github.com/cdclake/cdclake/shared/lakefmt"

// Audit returns the records of the operations that destroyed or replaced something, oldest first: the last 100 of each kind.
func (v *View) Audit() []lakefmt.Audit {
	records := append([]lakefmt.Audit{}, v.reader.State.Audit...)
	for i := range records {
		records[i] = v.shown.audit(records[i])
	}
	return records
}
