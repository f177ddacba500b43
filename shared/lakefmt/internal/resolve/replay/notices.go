package replay

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// notice is something that the status says of a source table.
type notice uint8

const (
	sourceChanged notice = iota
	sourceRestored
	topicRemade
	outOfOrder
	truncateOfOne
	lowerButLater
	belowFloor
	earlierOnOtherServer
	offsetsRestarted
	deletedWhileShadowed
	notices
)

const (
	droppedCode = "events-dropped"
	dropped     = "events were dropped as replays, but they do not look like a resend: "
	reload      = ". Load a snapshot with op=insert_overwrite_table"
)

var noticeTexts = [notices]struct{ code, message string }{
	sourceChanged: {"source-changed", "the source's changes come from another server or binlog, as after a failover, and are applied from there: " +
		"if the old server had changes that the new one lacks, they remain until a snapshot is loaded with op=insert_overwrite_table"},
	sourceRestored: {"source-restored", "the source's log positions fell back, as after a restore or a move to a new cluster, and its changes " +
		"are applied from there: rows that the restore removed remain until a snapshot is loaded with op=insert_overwrite_table"},
	topicRemade: {"topic-remade", "the topic was made anew, and its records are applied from its start: " +
		"if the old one had records that were never read, load a snapshot with op=insert_overwrite_table"},
	outOfOrder: {"sources-overlap", "rows were left out because another source table has a later change of the same key. That is right where " +
		"rows move between them and their clocks agree. If their keys overlap instead, write to a table whose key tells them apart"},
	truncateOfOne: {"truncate-of-one-source", "a truncate removed only the rows of its own source table, since others feed this table too: " +
		"if those are the same table under another name, load a snapshot with op=insert_overwrite_table"},
	lowerButLater: {droppedCode, dropped + "their log positions are lower than those applied, and their database times are later" + reload},
	belowFloor:    {droppedCode, dropped + "their log positions are far below those applied, as in a new log, and no later source.ts_ms confirms that" + reload},
	earlierOnOtherServer: {droppedCode, dropped + "they are from another server, with earlier times than the changes before them, " +
		"as when its clock is behind" + reload},
	deletedWhileShadowed: {droppedCode, dropped + "they put a row into another source table, at an earlier time than this one's last change of it. " +
		"This one has deleted the row since, and the other may still have it" + reload},
	offsetsRestarted: {droppedCode, dropped + "their offsets have started again, as in a topic that was made anew, and no timestamp or topic_id " +
		"of the records confirms that" + reload},
}

// advise raises a notice about an event's source table, once in a commit.
func (j *Judge) advise(e *Event, n notice) { j.raise(e, n, false) }

// doubt is advise for an event that is dropped, though it may be new.
func (j *Judge) doubt(e *Event, n notice) { j.raise(e, n, true) }

func (j *Judge) raise(e *Event, n notice, urgent bool) {
	s := j.sourceOf(e)
	if s.told[n] {
		return
	}
	s.told[n] = true
	subject := e.Place.Topic
	if e.Origin.Table != 0 && n != topicRemade {
		subject = e.Position.Origin.Table
	}
	j.Notify(lakefmt.Notice{Code: noticeTexts[n].code, Subject: subject, Message: noticeTexts[n].message, Urgent: urgent})
}

// checkFloor doubts a dropped change that lies far below all that its source has sent, or, with no times to go by, far below its key.
func (j *Judge) checkFloor(e *Event) {
	p, k := &e.Position, e.Key
	if e.SetAside != 0 || e.Stream != k.Stream || e.SeenOffset() || p.Transaction != 0 && p.Transaction == k.Commit {
		return
	}
	unknown := !j.Untracked && p.Transaction == 0 && farBelow(p.Log, j.sourceOf(e).Floor)
	if unknown || p.Time == 0 && p.Digest == 0 && halved(p.Log, k.Log) {
		j.doubt(e, belowFloor)
	}
}

// checkSeenOffset doubts a record that is dropped for its offset alone, if it cannot be the one that had that offset.
func (j *Judge) checkSeenOffset(e *Event) {
	// Single records may overtake each other by a few.
	const overtaking = 100
	k, offset := e.Key, e.Place.Offset
	if e.SetAside != 0 || e.Life != 0 && k.Life != 0 {
		return
	}
	timed := e.Place.Time != 0 && k.Sent != 0
	otherRow := offset == k.Offset && e.Action == lakefmt.Put && len(e.Unavailable) == 0 && k.Row != nil && !k.is(index.Edited) && !e.equalsRow()
	unknown := !j.Untracked && uint64(offset)+overtaking < j.sourceOf(e).OffsetFloor
	if timed && e.Place.Time > k.Sent || !timed && (otherRow || unknown) {
		j.doubt(e, offsetsRestarted)
	}
}
