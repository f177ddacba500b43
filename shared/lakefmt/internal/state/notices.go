package state

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// MaxNotices keeps a flood of notices out of the checkpoint.
const MaxNotices = 100

// raise puts a notice last, in place of an older one on the same subject. If there are too many, advice goes before any warning.
func (s *State) raise(notice lakefmt.Notice) {
	notice.Instant = s.Instant
	s.Notices = append(without(s.Notices, func(n lakefmt.Notice) bool { return n.Code == notice.Code && n.Subject == notice.Subject }), notice)
	if len(s.Notices) > MaxNotices {
		at := max(slices.IndexFunc(s.Notices, func(n lakefmt.Notice) bool { return !n.Urgent }), 0)
		s.Notices = slices.Delete(s.Notices, at, at+1)
	}
}

// clearWarnings forgets that rows may be wrong, once all have been replaced.
func (s *State) clearWarnings() {
	s.Notices = without(s.Notices, func(n lakefmt.Notice) bool { return n.Urgent })
	s.Sources, s.Reshaped = slices.Clone(s.Sources), s.Version
	for i := range s.Sources {
		s.Sources[i].Missing = 0
	}
}

// SourceNotices returns the notices that last for as long as their cause: unfinished snapshots, and missing rows.
func (s *State) SourceNotices() (notices []lakefmt.Notice) {
	var missing int64
	for i := range s.Sources {
		missing += s.Sources[i].Missing
		if snapshot := &s.Sources[i].Snapshot; snapshot.Repeated {
			notices = append(notices, lakefmt.Notice{
				Code: "snapshot-repeated", Subject: snapshot.Name, Instant: snapshot.Began, Urgent: snapshot.Ended && snapshot.Unmet > 0,
				Message: "the source sent a snapshot again, which does not report rows deleted meanwhile. " +
					"Once it has ended, remove the rows that it did not have with: cdclake finish-snapshot " + s.Name(),
			})
		}
	}
	if missing > 0 {
		notices = append(notices, lakefmt.Notice{
			Code: "rows-missing", Instant: s.LastWrite, Urgent: true,
			Message: fmt.Sprintf("rows that two source tables had were deleted in one, and so here, but the other still has them (%d in all). "+
				"If its topic only lags, this goes by itself. Otherwise have the source send a snapshot", missing),
		})
	}
	return notices
}
