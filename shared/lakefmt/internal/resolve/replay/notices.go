package replay

import "github.com/cdclake/cdclake/shared/lakefmt"

// notice is something that the status says of a source table.
type notice uint8

const (
	sourceChanged notice = iota
	sourceRestored
	topicRemade
	sourcesOverlap
	truncateOfOne
	lowerButLater
	belowFloor
	earlierOnOtherServer
	offsetsRestarted
	neverSent
	interleaved
	unplacedSnapshot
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
	sourcesOverlap: {"sources-overlap", "source tables have different rows under one key, and the later one was kept. That is right where " +
		"rows move between them and their clocks agree. If their keys overlap instead, write to a table whose key tells them apart"},
	truncateOfOne: {"truncate-of-one-source", "a truncate removed only the rows of its own source table, since others feed this table too: " +
		"if those are the same table under another name, load a snapshot with op=insert_overwrite_table"},
	lowerButLater: {droppedCode, dropped + "their log positions are lower than those applied, and their database times are later" + reload},
	belowFloor:    {droppedCode, dropped + "their log positions are far below those applied, as in a new log, and no later source.ts_ms confirms that" + reload},
	earlierOnOtherServer: {droppedCode, dropped + "they are from another server, with earlier times than the changes before them, " +
		"as when its clock is behind" + reload},
	neverSent: {droppedCode, dropped + "the source has not sent them before, yet their log positions and database times are no later " +
		"than those applied, as in a new log whose clock is behind" + reload},
	interleaved: {"logs-interleaved", "the source's log positions keep falling back, as when several servers send under one name. A truncate or a " +
		"snapshot of one then counts for all: give each connector a topic.prefix of its own, and have each send a snapshot"},
	unplacedSnapshot: {"snapshot-repeated", "the source sent a snapshot again, with no log position. Rows that it lacks remain, " +
		"and a table with no key now has the others twice" + reload},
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
