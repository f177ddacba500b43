package groupfile

import (
	"bytes"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// chunkedFrom is from how many chunks' worth of records on a log is sorted, and gets a directory.
const chunkedFrom = 8

// MetaBytes is about what a log adds to each key and row.
const MetaBytes = 100

// WriteLog writes a log file to an empty buffer, and finishes that: a data block, a delete block, or both.
// Keys are distinct, and every record takes the file's instant. It may reorder the records.
func (l *Layout) WriteLog(out *stream.Buffer, file DataFile, records []Record, chunkBytes int) error {
	size, rows := 0, 0
	for i := range records {
		size += len(records[i].Key) + len(records[i].Row)
		if records[i].Row != nil {
			rows++
		}
	}
	w := logWriter{recordWriter: recordWriter{out: out}, file: file, place: placeOf(file), deleteTail: deleteTail(file)}
	if size+MetaBytes*len(records) >= chunkedFrom*chunkBytes {
		w.chunkBytes = int64(chunkBytes)
		slices.SortFunc(records, func(a, b Record) int { return bytes.Compare(a.Key, b.Key) })
	}
	w.pending = make(datum, 0, min(2*size+blockOverhead*len(records), gatherBytes))
	// The first block's head holds the directory, and a block's tail depends on the head's length.
	// So the deletes, which are only keys, wait in a buffer of their own.
	deletes := w
	deletes.recordWriter = recordWriter{out: out.Sibling()}
	defer deletes.out.Close()
	deletes.pending = deletes.pending.long(int64(len(records) - rows))
	for i := range records {
		if records[i].Row != nil {
			w.addRow(&records[i])
		} else {
			deletes.addDelete(&records[i])
		}
	}
	w.endChunk()
	deletes.endChunk()
	deletes.out.Add(datum(nil).long(0))
	if err := deletes.out.Finish(nil); err != nil {
		return err
	}
	return l.finishLog(&w, &deletes, rows, len(records)-rows)
}

func (l *Layout) finishLog(w, deletes *logWriter, rowCount, deleteCount int) error {
	instant, rowsSize, deletesSize := w.file.Instant, w.size(), deletes.size()
	head, tail := frameBlock(deleteBlock, instant, l.stored, int(deletesSize), deletesSize)
	hasRows := rowCount > 0 || deleteCount == 0
	for i := 0; hasRows && i < len(deletes.chunks); i++ {
		deletes.chunks[i].Offset += rowsSize + int64(len(tail)+len(head))
	}
	schema := withDoc(l.stored, encodeDirectory(w.chunks, deletes.chunks))
	var first, between datum
	if hasRows {
		first, between = frameBlock(dataBlock, instant, schema, rowCount, rowsSize)
		w.out.Add(between)
	} else {
		first, tail = frameBlock(deleteBlock, instant, schema, int(deletesSize), deletesSize)
		head = nil
	}
	if deleteCount > 0 {
		w.out.Add(head)
		w.out.Append(deletes.out)
		w.out.Add(tail)
	}
	if err := w.out.Finish(first); err != nil {
		return err
	}
	return seal(first, w.out)
}

// logWriter writes the records of one block.
type logWriter struct {
	recordWriter
	file              DataFile
	place, deleteTail datum
	stamper           Stamper
	meta              datum
	// chunkBytes is zero if the log gets no directory. The last chunk is open until it has a length.
	chunkBytes int64
	chunks     []Chunk
}

func (w *logWriter) addRow(record *Record) {
	w.startRecord(record)
	commitTime, seqno := w.stamper.Format(w.file.Instant, record.Seq)
	w.meta = append(w.meta[:0].some().bytes(commitTime).some().bytes(seqno).some().bytes(record.Key), w.place...)
	w.addSized(w.meta, record.Row)
}

func (w *logWriter) addDelete(record *Record) {
	w.startRecord(record)
	w.meta = w.meta[:0].some().bytes(record.Key)
	w.add(w.meta, w.deleteTail)
}

// startRecord opens a new chunk if the record would overfill the open one, so that a large row is a chunk by itself.
func (w *logWriter) startRecord(record *Record) {
	n := len(w.chunks)
	if w.chunkBytes == 0 || n > 0 && w.size()+int64(len(record.Row))-w.chunks[n-1].Offset < w.chunkBytes {
		return
	}
	w.endChunk()
	w.chunks = append(w.chunks, Chunk{First: record.Key, Offset: w.size()})
}

func (w *logWriter) endChunk() {
	w.flush()
	if n := len(w.chunks); n > 0 {
		w.chunks[n-1].Length, w.chunks[n-1].sum = w.size()-w.chunks[n-1].Offset, w.sum
	}
	w.sum = 0
}
