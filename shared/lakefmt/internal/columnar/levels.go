package columnar

import "encoding/binary"

// runWriter encodes levels in Parquet's hybrid of runs and bit packing, using runs alone.
type runWriter struct {
	runs []byte
	// The open run, and the number of levels before it.
	level         byte
	length, count int
}

func (w *runWriter) add(level byte) {
	if level != w.level {
		w.endRun()
		w.level = level
	}
	w.length++
}

func (w *runWriter) addRun(level byte, length int) {
	if length > 0 {
		w.add(level)
		w.length += length - 1
	}
}

func (w *runWriter) endRun() {
	if w.length > 0 {
		w.runs = appendRun(w.runs, w.level, w.length)
		w.count, w.length = w.count+w.length, 0
	}
}

func appendRun(dst []byte, level byte, length int) []byte {
	return append(binary.AppendUvarint(dst, uint64(length)<<1), level)
}

// appendTo writes the levels as a page holds them.
func (w *runWriter) appendTo(dst []byte) []byte {
	w.endRun()
	return appendPlainBytes(dst, w.runs)
}

// levelEnd follows the last level.
const levelEnd = 0xff

// runReader undoes runWriter.
type runReader struct {
	runs  []byte
	level byte
	left  uint64
}

func (r *runReader) peek() byte {
	if r.left == 0 {
		r.load()
	}
	return r.level
}

func (r *runReader) next() byte {
	level := r.peek()
	r.left--
	return level
}

func (r *runReader) load() {
	header, n := binary.Uvarint(r.runs)
	if n <= 0 || n == len(r.runs) || header == 0 || header&1 != 0 {
		r.runs, r.level, r.left = nil, levelEnd, 1
		return
	}
	r.runs, r.level, r.left = r.runs[n+1:], r.runs[n], header>>1
}
