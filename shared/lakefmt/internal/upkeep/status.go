package upkeep

import (
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// noticeLife is how long the status shows a notice that nothing has raised again.
const noticeLife = 7 * 24 * time.Hour

// Status measures a table by the services' own yardsticks.
func Status(s *state.State, now time.Time) lakefmt.Status {
	f := s.Figures
	status := lakefmt.Status{
		Format: s.Format, Version: s.Version, Instant: s.LastWrite, SourceCommit: f.SourceCommit, Rows: s.Rows(),
		Totals:         lakefmt.Totals{Counts: f.Counts, Replays: f.Replays, Truncated: f.Truncated},
		ActiveInstants: len(s.Timeline), IndexRuns: len(s.Runs), Waiting: s.Waiting.Count,
		ExpiredBytes:   expiredBytes(s, cutoffs(s, s.Config, now)),
		LastCompaction: f.LastCompaction, LastClean: f.LastClean, Groups: []lakefmt.GroupStatus{},
		Notices: slices.DeleteFunc(append([]lakefmt.Notice{}, s.Notices...), func(n lakefmt.Notice) bool { return n.Instant < before(now, noticeLife) }),
	}
	status.Notices = slices.Concat(status.Notices, stuckNotices(s, now), redactionNotices(s, now))
	status.Notices = append(status.Notices, s.RestoreNotices()...)
	if n := len(s.Audit); n > 0 {
		status.LastAudit = new(s.Audit[n-1])
	}
	if s.Plan != nil {
		status.PendingCompaction = s.Plan.Instant
	}
	status.Notices = append(append(status.Notices, s.SourceNotices()...), s.MaskNotices()...)
	if err := s.CheckClusterBy(s.Config.ClusterBy); err != nil && len(s.Schemas) > 0 {
		status.Notices = append(status.Notices, lakefmt.Notice{Code: "not-clustered", Instant: s.Instant, Message: "the table is not being clustered: " + err.Error()})
	}
	if f.SourceTime != 0 {
		status.SourceTime = time.UnixMilli(f.SourceTime).UTC()
	}
	for _, file := range s.Letters {
		status.DeadLetters += file.Count
	}
	for _, d := range debts(s, now) {
		if d.urgency >= 1 {
			status.CompactionDebt++
		}
	}
	for g := range s.Live() {
		slice := g.Current()
		group := lakefmt.GroupStatus{
			Partition: g.Partition, FileID: s.Table.FileID(g.ID), Rows: g.Rows, Bytes: g.Bytes,
			BaseBytes: slice.Base.Bytes, Logs: len(slice.Logs), LogBytes: slice.LogBytes(), Clustered: g.Clustered,
		}
		if len(slice.Logs) > 0 {
			group.OldestLog = slice.Logs[0].Instant
		}
		status.Groups = append(status.Groups, group)
	}
	return status
}
