// Package mirror keeps local Parquet copies of file slices, for a query engine that can read only local files.
//
// Each section of a base file becomes a file with the columns that have been asked for so far, and a last one that masks
// the rows which have changed since. The newer rows, of logs and of the overlay, go in files of their own. So a commit
// costs the next query the masks and the newer rows of the groups that it touched, and no column is fetched twice.
//
// The copies are not byte for byte. A base file has small compressed pages, which suit lookups, and DuckDB took
// 1.9 times as long on them as on files of its own. On large plain pages it took 0.7 times as long (TPC-H at scale 0.1, CPU time).
package mirror

import (
	"container/list"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
)

// ErrNoRoom means that a file would pass the budget even with all unused ones gone, or that the disk refused it.
var ErrNoRoom = errors.New("no room for a local copy")

// Folder keeps the files that were used last, within a budget of bytes. It is safe for concurrent use.
type Folder struct {
	path string

	mu      sync.Mutex
	free    int64
	byName  map[name]*File
	recency list.List
}

// name says what a file is a copy of. A table that is duplicated or restored keeps its ID, and then goes its own way.
type name struct {
	folder       string
	table, group uint64
	base, schema lakefmt.Instant
	content      content
	number       int
	withheld     string
	// standIn tells a base file that a redaction has written anew from the one before.
	standIn string
}

type content byte

const (
	baseSection content = iota
	newerRows
	allRows
)

// File is one copy. It does not change while anybody has it pinned.
type File struct {
	// Path is never used for other bytes, since the engine may remember a file by it.
	Path         string
	Rows, Masked int64

	name name
	// through is the last commit that its mask or its rows take in.
	through lakefmt.Instant
	// more means that the rows go on in the file with the next number.
	more bool
	// columns lie in the bytes up to end. The mask and the footer follow.
	columns   []columnar.Placed
	extents   []*extent
	tail      *extent
	end, size int64
	written   time.Time

	// The folder's mutex guards the rest. place is nil once the file is not to be found again.
	pins  int
	place *list.Element
}

// NewFolder makes no file. The folder is the caller's to remove.
func NewFolder(path string, budget int64) *Folder {
	return &Folder{path: path, free: budget, byName: map[name]*File{}}
}

// pin returns the file of a name, or nil.
func (d *Folder) pin(n name) *File {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.byName[n]
	if f == nil {
		return nil
	}
	// Systems clean their temporary folders.
	if info, err := os.Stat(f.Path); err != nil || info.Size() != f.size || !info.ModTime().Equal(f.written) {
		d.forget(f)
		return nil
	}
	f.pins++
	d.recency.MoveToFront(f.place)
	return f
}

// Release unpins files. It skips nil ones.
func (d *Folder) Release(files ...*File) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range files {
		if f != nil {
			f.pins--
			d.removeIfDead(f)
		}
	}
}

// drop unpins a file, which is not to be found again.
func (d *Folder) drop(f *File) {
	d.mu.Lock()
	if f.place != nil {
		d.forget(f)
	}
	d.mu.Unlock()
	d.Release(f)
}

func (d *Folder) forget(f *File) {
	delete(d.byName, f.name)
	d.recency.Remove(f.place)
	f.place = nil
	d.removeIfDead(f)
}

func (d *Folder) removeIfDead(f *File) {
	if f.pins == 0 && f.place == nil {
		_ = os.Remove(f.Path)
		d.free += onDisk(f.size)
	}
}

func onDisk(size int64) int64 {
	const block = 4 << 10
	return (size + block - 1) / block * block
}

// allocate gives a new file its path and its room, and pins it. If only the caller has old pinned, that file
// is renamed to be the start of the new one, and moved is true.
func (d *Folder) allocate(f, old *File) (moved bool, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	need, movable := onDisk(f.size), old != nil && old.pins == 1
	if movable {
		need -= onDisk(old.size)
	}
	for place := d.recency.Back(); place != nil && d.free < need; {
		oldest := place.Value.(*File)
		place = place.Prev()
		if oldest.pins == 0 {
			d.forget(oldest)
		}
	}
	if d.free < need {
		return false, ErrNoRoom
	}
	f.Path = filepath.Join(d.path, rand.Text()+".parquet")
	if movable {
		if err := os.Rename(old.Path, f.Path); err != nil {
			return false, errors.Join(ErrNoRoom, err)
		}
		old.size = 0
		if old.place != nil {
			d.forget(old)
		}
	}
	d.free, f.pins = d.free-need, 1
	return movable, nil
}

// publish lets a written file be found, in place of any other of its name.
func (d *Folder) publish(f *File) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if other := d.byName[f.name]; other != nil {
		d.forget(other)
	}
	d.byName[f.name], f.place = f, d.recency.PushFront(f)
}
