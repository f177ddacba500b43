package resolve

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// Removal deletes rows that a source's repeated snapshot did not have. Each is judged
// again in its commit, so a row that has been written since it was listed stays.
type Removal struct {
	Source *state.Source
	// Redaction is set in place of Source for the rows that one deletes, or masks.
	Redaction lakefmt.Instant
	// Keys are record keys. With none, the snapshot is marked as finished.
	Keys [][]byte
}

// Request returns one that has a delete for each key.
func (m *Removal) Request() Request {
	batch := &lakefmt.Batch{Events: make([]lakefmt.Event, len(m.Keys)), PublishLater: len(m.Keys) > 0 && m.Redaction == 0}
	for i := range batch.Events {
		batch.Events[i] = lakefmt.Event{Kind: lakefmt.Delete, Place: lakefmt.Place{Record: i + 1}}
	}
	return Request{Batch: batch, Removal: m}
}

// checkRemoval comes before the deletes.
func (r *resolver) checkRemoval(context.Context) error {
	m := r.requests[0].Removal
	switch {
	case m == nil:
	case m.Redaction != 0:
		return r.checkRedaction(m.Redaction)
	case r.judge.Snapshot(m.Source.ID).Log != m.Source.Snapshot.Log:
		return lakefmt.Errorf(lakefmt.ErrStale, "the source has begun another snapshot: finish that one once it has ended")
	case len(m.Keys) == 0:
		r.judge.FinishSnapshot(m.Source.ID)
	}
	return nil
}

// removeLacking leaves the key's positions as they are, so that any later event of it applies as before.
func (r *resolver) removeLacking(e *event) error {
	if s := e.state; s.group != nil && r.judge.Lacks(e.request.Removal.Source.ID, &s.State) {
		s.Extra = nil
		return r.change(e, s, nil, nil)
	}
	return nil
}

// SourceRow is the index's item for a row, which is valid until the next.
type SourceRow struct {
	*index.Item
	Lacking bool
}

// SourceRows streams the rows that are of a source, or may be, and says which its repeated snapshot did not have.
func SourceRows(ctx context.Context, t *table.Table, s *state.State, source *state.Source) iter.Seq2[SourceRow, error] {
	judge := replay.Judge{RestoreGap: s.Config.RestoreGap, Stored: s.Sources}
	return stream.Of(func(emit func(SourceRow) error) error {
		return stream.Each(index.Scan(ctx, t.Blobs, s.Runs), func(item *index.Item) error {
			if s.Holder(item.Group, item.Key) == nil || item.Origin.Table != source.ID && item.Origin.Table != 0 {
				return nil
			}
			return emit(SourceRow{item, judge.Lacks(source.ID, &item.State)})
		})
	})
}

// Survey counts the rows that a source's repeated snapshot did not have, and lists the reasons to keep them.
func Survey(ctx context.Context, t *table.Table, s *state.State, source *state.Source) (lakefmt.RepeatedSnapshot, error) {
	const shownKeys = 10
	snapshot := &source.Snapshot
	report := lakefmt.RepeatedSnapshot{Source: snapshot.Name, Began: snapshot.Began}
	behind, unnamed := slices.ContainsFunc(snapshot.Partitions, func(p state.Partition) bool { return !p.Through }), false
	err := stream.Each(SourceRows(ctx, t, s, source), func(row SourceRow) error {
		report.Rows++
		if !row.Lacking {
			return nil
		}
		report.Lacking++
		if len(report.Keys) < shownKeys {
			report.Keys = append(report.Keys, fmt.Sprintf("%.200s", row.Key))
		}
		behind = behind || row.Stream != 0 && len(snapshot.Partitions) > 0 && !snapshot.Partition(row.Stream).Through
		unnamed = unnamed || row.Origin.Table != source.ID && (row.Stream == 0 || len(s.Sources) > 1)
		return nil
	})
	note := func(list *[]string, holds bool, reason string) {
		if holds {
			*list = append(*list, reason)
		}
	}
	note(&report.Obstacles, !snapshot.Ended, "the snapshot's last row has not come: wait for it, or have the source send a whole snapshot")
	if report.Lacking == 0 || !snapshot.Ended {
		return report, err
	}
	since := min(snapshot.Began, lakefmt.Instant(snapshot.Time))
	note(&report.Obstacles, slices.ContainsFunc(s.Letters, func(f state.SideFile) bool { return f.Since >= since }),
		"records have been set aside since the snapshot began, and may be its rows: replay or discard the dead letters")
	note(&report.Obstacles, s.Waiting.Count > 0, "events wait for the other half of a change of key: let them apply first")
	note(&report.Obstacles, snapshot.Refused, "some of the snapshot's rows were dropped as replays: load it with op=insert_overwrite_table")
	note(&report.Doubts, behind, "a partition of the topic has had no change since the snapshot, so it may hold more of its rows: check that no partition has any lag")
	note(&report.Doubts, snapshot.AdHoc, "the snapshot was asked for by a signal: check that it had no filter")
	note(&report.Doubts, 2*report.Lacking > report.Rows, "the snapshot lacks most of the rows: check that it had no filter")
	note(&report.Doubts, source.Interleaved(), "several servers seem to send under this source table's name: check that the snapshot is of the only one")
	note(&report.Doubts, unnamed, "some rows do not say which source table they are from: check that no other feeds this table")
	return report, err
}
