package resolve

import (
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// audit returns the record of a commit that destroys something, or nil. Such a request never shares its commit.
func (r *resolver) audit() *lakefmt.Audit {
	q := r.requests[0]
	var audit lakefmt.Audit
	switch {
	case q.repeated:
		return nil
	case q.Audit != nil:
		audit = *q.Audit
	case q.Deleted == 0:
		return nil
	case r.overwrites() || r.op == lakefmt.OpDeletePartition:
		audit = lakefmt.Audit{Operation: string(r.op), Detail: fmt.Sprintf("rows removed: %d", q.Deleted)}
	case q.Removal != nil:
		audit = lakefmt.Audit{Operation: "finish-snapshot", Detail: fmt.Sprintf("rows removed: %d", q.Deleted)}
	case r.truncates && r.draft.exclusive: // A replayed truncate makes no draft exclusive.
		audit = lakefmt.Audit{Operation: "truncate", Detail: fmt.Sprintf("rows removed: %d", q.Deleted)}
	default:
		return nil
	}
	audit.Who = q.Actor
	return &audit
}
