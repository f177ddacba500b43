package changeset

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"
)

// File is what a commit writes to one file group: the net effect, one record per key.
type File struct {
	// Records lack their Instant. Rows come first, then deletes, as in a log file.
	Records []hudi.Record
	// Counts are as the group sees them, so a row that moves is a delete and an insert.
	lakefmt.Counts
}

// Files sorts the net effect of changes into file groups.
func Files(changes []Change) map[uint64]*File {
	files := map[uint64]*File{}
	var last *File
	var lastID uint64
	file := func(id uint64) *File {
		if id != lastID {
			if lastID, last = id, files[id]; last == nil {
				last = &File{}
				files[id] = last
			}
		}
		return last
	}
	for i := range changes {
		if c := &changes[i]; !c.Superseded && c.To != 0 {
			f := file(c.To)
			f.Records = append(f.Records, hudi.Record{Key: c.Key, Row: c.After, Seq: int64(i)})
			Count(&f.Counts, OpOf(c.Origin == c.To, true))
		}
	}
	for i := range changes {
		switch c := &changes[i]; {
		case c.Superseded:
		case c.Origin != 0 && c.Origin != c.To:
			f := file(c.Origin)
			f.Records, f.Deleted = append(f.Records, hudi.Record{Key: c.Key}), f.Deleted+1
		case c.Origin == 0 && c.To == 0:
			// The row came and went. Hudi's CDC query sees only commits that write some file.
			f := file(c.From)
			f.Records = append(f.Records, hudi.Record{Key: c.Key})
		}
	}
	return files
}

// Checksum covers the content of a log file, which has no checksum of its own.
func Checksum(records []hudi.Record) uint32 {
	var crc uint32
	chunk := make([]byte, 0, min(256*len(records), 32<<10))
	for i := range records {
		if chunk = frame.AppendBytes(frame.AppendBytes(chunk, records[i].Key), records[i].Row); len(chunk) > 16<<10 {
			crc, chunk = frame.Checksum(crc, chunk), chunk[:0]
		}
	}
	return frame.Checksum(crc, chunk)
}
