package groupfile

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Record is one row of a data file, or with a nil Row the delete of one.
type Record struct {
	Key []byte
	Row schema.Row
	// Instant and Seq name the change that wrote the row: _hoodie_commit_time, and
	// _hoodie_commit_seqno as Instant_0_Seq. A delete stores neither.
	Instant lakefmt.Instant
	Seq     int64
}

// unconditional is the ordering value that deletes whatever came before: IntWrapper 0.
const unconditional = "\x04\x00"

// DecodeLog appends the records of a log file that WriteLog wrote: rows, then deletes.
// They point into data. It needs no schema, and checks every length, any checksum, and that
// the instants, partition and file id in the file are those of file.
func DecodeLog(into []Record, file DataFile, data []byte) ([]Record, error) {
	records, log := into, reader{rest: data}
	kind, _, content := log.block(file.Instant)
	if kind == dataBlock {
		count := content.bigEndian(4)
		// A damaged count gets no more memory than the file could fill.
		records = content.rows(slices.Grow(records, int(min(count, int64(len(data)/instantLength)))), file)
		content.check(int64(len(records)-len(into)) == count)
		if content.done() && !log.done() {
			kind, _, content = log.block(file.Instant)
		}
	}
	if kind == deleteBlock {
		size := content.bigEndian(4)
		content.check(size == int64(len(content.rest)))
		tail := deleteTail(file)
		content.items(func() { records = content.delete(records, tail) })
	} else {
		content.check(kind == dataBlock)
	}
	if !content.done() || !log.done() || checksumFails(data) {
		return into, damaged(file)
	}
	return records, nil
}

func (r *reader) rows(into []Record, file DataFile) []Record {
	var stamper Stamper
	commitTime := datum(nil).some().bytes(file.Instant.Append(nil))
	place := placeOf(file)
	for len(r.rest) > 0 {
		row := reader{rest: r.take(r.bigEndian(4))}
		row.expect(commitTime)
		instant, seq, ok := stamper.Parse(row.optionalBytes())
		key := row.optionalBytes()
		row.expect(place)
		r.check(ok && !row.bad && key != nil && instant == file.Instant)
		into = append(into, Record{Key: key, Row: row.rest, Instant: instant, Seq: seq})
	}
	return into
}

func (r *reader) delete(into []Record, tail datum) []Record {
	key := r.optionalBytes()
	r.check(key != nil)
	r.expect(tail)
	return append(into, Record{Key: key})
}

// placeOf is what follows the key of a row, and deleteTail that of a delete.
func placeOf(file DataFile) datum {
	return datum(nil).some().text(file.Partition).some().text(file.FileID)
}

func deleteTail(file DataFile) datum {
	return append(datum(nil).some().text(file.Partition), unconditional...)
}

func damaged(file DataFile) error {
	return lakefmt.Errorf(lakefmt.ErrCorrupt, "log file %s is damaged", file.Key())
}

// StatesSchema reports whether each block of a log has the layout's schema, which only other engines read.
func (l *Layout) StatesSchema(file DataFile, data []byte) bool {
	log := reader{rest: data}
	for len(log.rest) > 0 {
		_, schema, _ := log.block(file.Instant)
		if _, rest, ok := cutDoc(schema); ok {
			schema = append([]byte("{"), rest...)
		}
		log.check(string(schema) == l.stored)
	}
	return log.done()
}
