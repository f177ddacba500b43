package groupfile

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// CDCWriter builds the cdc file of one commit.
type CDCWriter struct {
	records recordWriter
	schema  string
	instant lakefmt.Instant
	// lead starts each record: its operation, at opAt, and the instant.
	lead  datum
	count int
}

const opAt = 2

// NewCDCWriter starts a DATA_BEFORE_AFTER file in an empty buffer.
func (l *Layout) NewCDCWriter(out *stream.Buffer, instant lakefmt.Instant) *CDCWriter {
	lead := datum(nil).some().text("?").some().bytes(instant.Append(nil))
	return &CDCWriter{records: recordWriter{out: out}, schema: l.change, instant: instant, lead: lead}
}

// Add appends a change. A missing image is nil.
func (w *CDCWriter) Add(op lakefmt.ChangeOp, before, after schema.Row) {
	w.lead[opAt] = byte(op)
	w.records.addSized(w.lead, imageTag(before), before, imageTag(after), after)
	w.count++
}

var nullTag, someTag = datum(nil).nulls(1), datum(nil).some()

func imageTag(row schema.Row) datum {
	if row == nil {
		return nullTag
	}
	return someTag
}

// Finish finishes the buffer.
func (w *CDCWriter) Finish() error {
	head, tail := frameBlock(cdcBlock, w.instant, w.schema, w.count, w.records.size())
	w.records.add(tail)
	w.records.flush()
	return w.records.out.Finish(head)
}
