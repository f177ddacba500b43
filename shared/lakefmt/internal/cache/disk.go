package cache

import (
	"os"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/tempfile"
)

// disk is a queue of temporary files. It frees space by closing the oldest, so no bytes are ever overwritten.
type disk struct {
	folder       string
	budget, used int64
	files        []*spillFile
}

type spillFile struct {
	*os.File
	size   int64
	closed atomic.Bool
}

// filesPerDisk splits the budget, so that closing one file forgets only a small share.
const filesPerDisk = 16

// write appends a commit's buckets. The file is nil if they are too large or the disk fails.
func (d *disk) write(b *commitRows) (_ *spillFile, offset int64) {
	size := int64(len(b.buckets))
	if size > d.budget/2 {
		return nil, 0
	}
	d.shrink(d.budget - size)
	file, err := d.newest()
	if err != nil {
		return nil, 0
	}
	b.seal()
	offset, file.size, d.used = file.size, file.size+size, d.used+size
	if _, err := file.WriteAt(b.buckets, offset); err != nil {
		// The disk is probably full, and others need it more.
		d.shrink(d.used / 2)
		return nil, 0
	}
	return file, offset
}

func (d *disk) newest() (*spillFile, error) {
	if n := len(d.files); n > 0 && d.files[n-1].size < d.budget/filesPerDisk {
		return d.files[n-1], nil
	}
	file, err := tempfile.Create(d.folder, "cdclake-rows-")
	if err != nil {
		return nil, err
	}
	d.files = append(d.files, &spillFile{File: file})
	return d.files[len(d.files)-1], nil
}

func (d *disk) shrink(size int64) {
	for ; d.used > size; d.files = d.files[1:] {
		oldest := d.files[0]
		tempfile.Discard(oldest.File)
		oldest.closed.Store(true)
		d.used -= oldest.size
	}
}
