package changeset

import (
	"cmp"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// File is what a commit writes to one file group: the net effect, one record per key.
type File struct {
	// Records lack their Instant, and Seq is their change's number. Rows come first, then deletes, as in a log file.
	Records []groupfile.Record
	// Counts are as the group sees them, so a row that moves is a delete and an insert.
	lakefmt.Counts
}

var recordPool spare.Pool[groupfile.Record]

// Files sorts the net effect of changes into file groups. The records are part of the loan.
func Files(changes []Change, loan *spare.Loan) map[uint64]*File {
	files := map[uint64]*File{}
	var last *File
	var lastID uint64
	file := func(id uint64) *File {
		if id != lastID {
			lastID, last = id, files[id]
			if last == nil {
				last = &File{}
				files[id] = last
			}
		}
		return last
	}
	var deletes []int
	for i := range changes {
		c := &changes[i]
		if c.Superseded {
			continue
		}
		if c.To != 0 {
			Count(&file(c.To).Counts, OpOf(c.Origin == c.To, true))
		}
		if c.Origin != 0 && c.Origin != c.To {
			file(c.Origin).Deleted++
		}
		if c.To == 0 || c.Origin != 0 && c.Origin != c.To {
			deletes = append(deletes, i)
		}
	}
	var total int64
	for _, f := range files {
		total += f.Total()
	}
	unused := recordPool.Make(loan, int(total))
	for _, f := range files {
		f.Records, unused = unused[:0:f.Total()], unused[f.Total():]
	}
	for i := range changes {
		if c := &changes[i]; !c.Superseded && c.To != 0 {
			f := file(c.To)
			f.Records = append(f.Records, groupfile.Record{Key: c.Key, Row: c.After, Seq: int64(i)})
		}
	}
	for _, i := range deletes {
		c := &changes[i]
		// A row that came and went is deleted too, since other engines look for changes only in commits that write some file.
		f := file(cmp.Or(c.Origin, c.From))
		f.Records = append(f.Records, groupfile.Record{Key: c.Key, Seq: int64(i)})
	}
	return files
}

// Checksum covers the content of a log of format 1, which has no checksum of its own.
func Checksum(records []groupfile.Record) uint32 {
	var crc uint32
	chunk := make([]byte, 0, min(256*len(records), 32<<10))
	for i := range records {
		if chunk = frame.AppendBytes(frame.AppendBytes(chunk, records[i].Key), records[i].Row); len(chunk) > 16<<10 {
			crc, chunk = frame.Checksum(crc, chunk), chunk[:0]
		}
	}
	return frame.Checksum(crc, chunk)
}
