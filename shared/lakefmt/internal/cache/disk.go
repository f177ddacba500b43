package cache

import "os"

// disk is a queue of temporary files. It makes room by closing the oldest, so no bytes are ever overwritten.
type disk struct {
	folder       string
	budget, used int64
	files        []*spillFile
}

type spillFile struct {
	*os.File
	size   int64
	closed bool
}

// filesPerDisk is in how many steps the budget is freed.
const filesPerDisk = 16

func (d *disk) takes(size int) bool { return int64(size) <= d.budget/2 }

// write appends bytes that the disk takes. A failure may mean that the disk is
// full, and others need it more, so the budget falls to half of what was in use.
func (d *disk) write(b []byte) (file *spillFile, offset int64, err error) {
	d.shrink(d.budget - int64(len(b)))
	if file, err = d.newest(); err == nil {
		offset = file.size
		file.size, d.used = file.size+int64(len(b)), d.used+int64(len(b))
		_, err = file.WriteAt(b, offset)
	}
	if err != nil {
		d.budget = d.used / 2
		d.shrink(d.budget)
	}
	return file, offset, err
}

func (d *disk) newest() (*spillFile, error) {
	if n := len(d.files); n > 0 && d.files[n-1].size < d.budget/filesPerDisk {
		return d.files[n-1], nil
	}
	file, err := os.CreateTemp(d.folder, "cdclake-rows-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, a killed process then leaves nothing behind.
	_ = os.Remove(file.Name())
	d.files = append(d.files, &spillFile{File: file})
	return d.files[len(d.files)-1], nil
}

func (d *disk) shrink(size int64) {
	for ; d.used > size; d.files = d.files[1:] {
		oldest := d.files[0]
		_ = oldest.Close()
		_ = os.Remove(oldest.Name())
		oldest.closed, d.used = true, d.used-oldest.size
	}
}
