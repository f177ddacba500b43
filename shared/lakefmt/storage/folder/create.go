package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const (
	// Temporary files lie in the root, outside every partition and timeline,
	// under a name that is neither a base file's nor a log's.
	temporaryPrefix = ".cdclake-tmp-"
	// staleAfter is far longer than any write takes.
	staleAfter = time.Hour
	// folderAttempts bounds the race with deletes that remove a new folder while it is empty.
	folderAttempts = 100
)

// Create implements [storage.Store].
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	return s.create(ctx, key, func(file io.Writer) error {
		_, err := file.Write(body)
		return err
	})
}

// Streams implements [storage.Streamer].
func (s *Store) Streams(self storage.Store) bool { return self == s || self == gathering{s} }

// CreateFrom implements [storage.Streamer].
func (s *Store) CreateFrom(ctx context.Context, key string, body storage.Body) error {
	return s.create(ctx, key, func(file io.Writer) error {
		// The bare writer hides the file's ReadFrom, which would copy in far smaller steps.
		_, err := io.CopyBuffer(struct{ io.Writer }{file}, storage.Reader(body), make([]byte, min(body.Size()+1, 256<<10)))
		return err
	})
}

func (s *Store) create(ctx context.Context, key string, write func(io.Writer) error) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	s.sweep()
	temporary, name := s.path(temporaryPrefix+rand.Text()), s.path(key)
	defer os.Remove(temporary)
	if err := inFolder(ctx, s.root, func() error { return writeSynced(temporary, write) }); err != nil {
		return explain(err)
	}
	err := inFolder(ctx, filepath.Dir(name), func() error { return os.Link(temporary, name) })
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s: %w", name, storage.ErrExists)
	} else if err != nil {
		return explain(err)
	}
	// The loser syncs too: it will rely on the object, and the winner may have died before syncing.
	if failure := unless(syncFolder(filepath.Dir(name)), fs.ErrNotExist); failure != nil {
		return explain(failure)
	}
	return err
}

// inFolder runs a step that adds a file to dir, and makes dir if the step finds it missing.
func inFolder(ctx context.Context, dir string, step func() error) (err error) {
	for range folderAttempts {
		if err = ctx.Err(); err != nil {
			return err
		}
		if err = step(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := unless(makeFolder(dir), fs.ErrNotExist); err != nil {
			return err
		}
	}
	return err
}

// makeFolder is os.MkdirAll with each new folder made durable.
func makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeFolder(parent); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if err := unless(err, fs.ErrExist); err != nil {
		return err
	}
	return syncFolder(parent)
}

func writeSynced(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It has no way to sync a folder.
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// sweep removes, now and then, the temporary files of writers that died.
// What it fails to remove harms nobody and waits for the next sweep.
func (s *Store) sweep() {
	now, last := time.Now(), s.sweptAt.Load()
	if now.Sub(time.Unix(last, 0)) < staleAfter || !s.sweptAt.CompareAndSwap(last, now.Unix()) {
		return
	}
	entries, _ := os.ReadDir(s.root)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), temporaryPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > staleAfter {
			_ = os.Remove(s.path(entry.Name()))
		}
	}
}
