package state

import (
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// MaxAudit is how many records of each operation a state keeps. So an hourly overwrite cannot push out a rare erasure.
const MaxAudit = 100

// Audited is a body with the record that its entry is to bear. Table.Append moves the record to the header.
type Audited struct {
	Body
	Audit lakefmt.Audit
}

func (s *State) record(audit *lakefmt.Audit) {
	if audit == nil {
		return
	}
	same := func(a lakefmt.Audit) bool { return a.Operation == audit.Operation }
	kept := slices.Clone(s.Audit)
	if len(kept)-len(without(kept, same)) >= MaxAudit {
		oldest := slices.IndexFunc(kept, same)
		kept = slices.Delete(kept, oldest, oldest+1)
	}
	clip := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), 300)], "") }
	kept = append(kept, lakefmt.Audit{Instant: s.Instant, Operation: audit.Operation, Who: clip(audit.Who), Detail: clip(audit.Detail)})
	s.Audit = kept
}
