// Package scratch is a process's own temporary folder, for files that need a name because a child process opens them.
package scratch

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	prefix = "cdclake-scratch-"
	// lockName is the file that a folder's owner keeps locked. The system frees that lock however the owner ends.
	lockName = "lock"
)

// Folder is safe for concurrent use.
type Folder struct {
	// Path is the same however often the folder is made.
	Path string

	mu   sync.Mutex
	lock *flock.Flock
}

// New chooses a name in a parent folder, and makes nothing.
func New(parent string) *Folder {
	if absolute, err := filepath.Abs(parent); err == nil {
		parent = absolute
	}
	return &Folder{Path: filepath.Join(parent, prefix+rand.Text())}
}

// Make creates the folder unless it is there, and then removes those of processes that were killed.
func (f *Folder) Make() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock != nil {
		if _, err := os.Stat(f.lock.Path()); err == nil {
			return nil
		}
		f.remove()
	}
	if err := os.Mkdir(f.Path, 0o700); err != nil {
		return err
	}
	f.lock = flock.New(filepath.Join(f.Path, lockName))
	if err := f.lock.Lock(); err != nil {
		f.remove()
		return err
	}
	sweep(filepath.Dir(f.Path))
	return nil
}

// Remove deletes the folder and all in it.
func (f *Folder) Remove() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove()
}

func (f *Folder) remove() {
	if f.lock != nil {
		_, _ = f.lock.Close(), os.RemoveAll(f.Path)
		f.lock = nil
	}
}

// settling is ample for an owner to lock the file that it has just created.
const settling = time.Second

func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		folder := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(folder, lockName))
		if info, err := os.Stat(lock.Path()); err != nil || time.Since(info.ModTime()) < settling {
			continue
		}
		if abandoned, _ := lock.TryLock(); abandoned {
			_, _ = lock.Close(), os.RemoveAll(folder)
		}
	}
}
