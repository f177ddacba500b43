package groupfile

import (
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

// EncodeLog returns a log file: a data block, a delete block, or both. Keys are distinct,
// and every record takes the file's instant.
func (l *Layout) EncodeLog(file DataFile, records []Record) []byte {
	log := l.encodeLog(file, records, l.checksummed)
	copy(log[checksumOffset:], checksumOf(log))
	return log
}

// EncodeFormat1Log is EncodeLog with no checksum, against which the headers of old logs are verified.
func (l *Layout) EncodeFormat1Log(file DataFile, records []Record) []byte {
	return l.encodeLog(file, records, l.stored)
}

// encodeLog gives the first block the schema header.
func (l *Layout) encodeLog(file DataFile, records []Record, header string) []byte {
	const metaSize = 64
	size, rows := 2*(blockOverhead+len(l.stored)), 0
	for i := range records {
		size += metaSize + len(records[i].Key) + len(file.Partition) + len(file.FileID) + len(records[i].Row)
		if records[i].Row != nil {
			rows++
		}
	}
	log := make(datum, 0, size)
	if rows > 0 || len(records) == 0 {
		b := openBlock(log, dataBlock, file.Instant, header)
		b.appendRows(file, records)
		log, header = b.close(rows), l.stored
	}
	if rows < len(records) {
		b := openBlock(log, deleteBlock, file.Instant, header)
		start := len(b.file)
		b.appendDeletes(file, records, len(records)-rows)
		log = b.close(len(b.file) - start)
	}
	return log
}

func (b *block) appendRows(file DataFile, records []Record) {
	var stamper Stamper
	for i := range records {
		if record := &records[i]; record.Row != nil {
			commitTime, seqno := stamper.Format(file.Instant, record.Seq)
			start := len(b.file)
			d := b.file.nulls(4).some().bytes(commitTime).some().bytes(seqno).some().bytes(record.Key)
			b.file = append(d.some().text(file.Partition).some().text(file.FileID), record.Row...)
			b.sizeRecord(start)
		}
	}
}

func (b *block) appendDeletes(file DataFile, records []Record, count int) {
	d := b.file.long(int64(count))
	for i := range records {
		if records[i].Row == nil {
			d = append(d.some().bytes(records[i].Key).some().text(file.Partition), unconditional...)
		}
	}
	b.file = d.long(0)
}

// DecodeLog appends the records of a log file that EncodeLog wrote: rows, then deletes, each in
// the order given. They point into data. It needs no schema, and checks every length, any checksum, and that
// the instants, partition and file id in the file are those of file.
func DecodeLog(into []Record, file DataFile, data []byte) ([]Record, error) {
	records, log := into, reader{rest: data}
	kind, content := log.block(file.Instant)
	if kind == dataBlock {
		records = content.rows(records, file)
		if content.done() && !log.done() {
			kind, content = log.block(file.Instant)
		}
	}
	if kind == deleteBlock {
		records = content.deletes(records, file)
	} else {
		content.check(kind == dataBlock)
	}
	if !content.done() || !log.done() || checksumFails(data) {
		return into, lakefmt.Errorf(lakefmt.ErrCorrupt, "log file %s is damaged", file.Key())
	}
	return records, nil
}

func (r *reader) rows(into []Record, file DataFile) []Record {
	var stamper Stamper
	commitTime := datum(nil).some().bytes(file.Instant.Append(nil))
	place := datum(nil).some().text(file.Partition).some().text(file.FileID)
	for count := r.bigEndian(4); count > 0 && !r.bad; count-- {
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

func (r *reader) deletes(into []Record, file DataFile) []Record {
	size := r.bigEndian(4)
	r.check(size == int64(len(r.rest)))
	tail := append(datum(nil).some().text(file.Partition), unconditional...)
	r.items(func() {
		key := r.optionalBytes()
		r.check(key != nil)
		r.expect(tail)
		into = append(into, Record{Key: key})
	})
	return into
}
