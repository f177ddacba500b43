package mirror

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// trusted is how long bytes that were written or checked are taken to stay sound. The engine checks nothing,
// and reading them once more for each of many statements would cost about as much as a simple scan.
const trusted = time.Minute

// extent is a column of a file, or its mask and footer. A file that takes over another's columns shares theirs.
type extent struct {
	offset, size int64
	sum          uint32
	// checked is in Unix nanoseconds.
	checked atomic.Int64
}

func newExtent(offset int64, pieces [][]byte, now time.Time) *extent {
	e := &extent{offset: offset}
	for _, piece := range pieces {
		e.size, e.sum = e.size+int64(len(piece)), frame.Checksum(e.sum, piece)
	}
	e.checked.Store(now.UnixNano())
	return e
}

// pin returns the file of a name, or nil. One that is damaged where the query reads it is dropped, and so made again.
func (q *Query) pin(n name) *File {
	f := q.Folder.pin(n)
	if f == nil {
		return nil
	}
	sound := f.sound(f.tail, q.Now)
	for _, i := range q.Columns {
		sound = sound && f.sound(f.extents[i], q.Now)
	}
	if !sound {
		q.Folder.drop(f)
		return nil
	}
	return f
}

// sound is true for a nil extent, which is a column that the file lacks.
func (f *File) sound(e *extent, now time.Time) bool {
	if e == nil || now.Sub(time.Unix(0, e.checked.Load())).Abs() < trusted {
		return true
	}
	in, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer in.Close()
	buffer, sum := make([]byte, min(e.size, 64<<10)), uint32(0)
	for at := int64(0); at < e.size; at += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), e.size-at)]
		if _, err := in.ReadAt(buffer, e.offset+at); err != nil {
			return false
		}
		sum = frame.Checksum(sum, buffer)
	}
	if sum == e.sum {
		e.checked.Store(now.UnixNano())
	}
	return sum == e.sum
}
