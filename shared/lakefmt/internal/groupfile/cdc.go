package groupfile

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// CDCWriter builds the cdc file of one commit.
type CDCWriter struct {
	block   block
	instant datum
	count   int
}

// NewCDCWriter starts a DATA_BEFORE_AFTER file whose images will total about size bytes.
func (l *Layout) NewCDCWriter(instant lakefmt.Instant, size int) *CDCWriter {
	// Each record adds some thirty bytes to its images.
	file := make(datum, 0, blockOverhead+len(l.change)+size+size/4)
	return &CDCWriter{
		block:   openBlock(file, cdcBlock, instant, l.change),
		instant: datum(nil).some().bytes(instant.Append(nil)),
	}
}

// Add appends a change. A missing image is nil.
func (w *CDCWriter) Add(op lakefmt.ChangeOp, before, after schema.Row) {
	start := len(w.block.file)
	d := append(w.block.file.nulls(4).some().bytes([]byte{byte(op)}), w.instant...)
	w.block.file = d.image(before).image(after)
	w.block.sizeRecord(start)
	w.count++
}

func (d datum) image(row schema.Row) datum {
	if row == nil {
		return d.nulls(1)
	}
	return append(d.some(), row...)
}

// Finish returns the file.
func (w *CDCWriter) Finish() []byte { return w.block.close(w.count) }
