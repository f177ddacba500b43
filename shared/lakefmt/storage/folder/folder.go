// Package folder is a store in a local folder, which several processes may share.
//
// An object is written and synced under a temporary name, then hard-linked to its key.
// The link fails if the key is taken, so one Create wins, and nobody sees half an object.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Store implements [storage.Store]. It holds no file open between calls.
type Store struct {
	root    string
	sweptAt atomic.Int64 // Unix seconds
}

// Open returns the store in dir. The folder is made by the first Create.
func Open(dir string) (*Store, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("open folder %s: %w", dir, err)
	}
	if info, err := os.Stat(root); errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: name a folder, or a path where one can be made", dir)
	}
	return &Store{root: root}, nil
}

func (s *Store) path(key string) string { return filepath.Join(s.root, filepath.FromSlash(key)) }

// Get implements [storage.Store].
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	if err := storage.Admit(ctx, key); err != nil {
		return nil, err
	}
	file, err := os.Open(s.path(key))
	if err != nil {
		return nil, readError(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, readError(err)
	}
	// The spare byte makes a read even of an empty folder, which then fails.
	body := paging.Make(int(info.Size()) + 1)
	n, err := file.ReadAt(body, 0)
	if !errors.Is(err, io.EOF) {
		return nil, readError(cmp.Or(err, errors.New(file.Name()+" grew while it was read")))
	}
	return body[:n], nil
}

// GetRange implements [storage.Store].
func (s *Store) GetRange(ctx context.Context, key string, offset, length int64) (body []byte, err error) {
	err = s.gather(ctx, key, []storage.Range{{Offset: offset, Length: length}}, func(_ int, b []byte) error {
		body = b // No later range overwrites it.
		return nil
	})
	return body, err
}

// Gathering returns the store as a [storage.Gatherer], which finds rows faster. The store
// does not implement that itself, since reads would then bypass the GetRange of a type that embeds it.
func (s *Store) Gathering() storage.Gatherer { return gathering{s} }

type gathering struct{ *Store }

func (g gathering) Gather(ctx context.Context, key string, ranges []storage.Range, use func(int, []byte) error) error {
	return g.gather(ctx, key, ranges, use)
}

func (s *Store) gather(ctx context.Context, key string, ranges []storage.Range, use func(i int, b []byte) error) error {
	for _, r := range ranges {
		if err := storage.CheckRange(key, r.Offset, r.Length); err != nil {
			return err
		}
	}
	object, err := s.Stat(ctx, key)
	if err != nil {
		return err
	}
	file, err := os.Open(s.path(key))
	if err != nil {
		return readError(err)
	}
	defer file.Close()
	var longest int64
	length := func(r storage.Range) int64 { return max(0, min(r.Length, object.Size-r.Offset)) }
	for _, r := range ranges {
		longest = max(longest, length(r))
	}
	buffer := paging.Make(int(longest))
	for i, r := range ranges {
		n, err := file.ReadAt(buffer[:length(r)], r.Offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return readError(err)
		}
		if err := use(i, buffer[:n]); err != nil {
			return err
		}
	}
	return nil
}

// Stat implements [storage.Store].
func (s *Store) Stat(ctx context.Context, key string) (storage.Object, error) {
	if err := storage.Admit(ctx, key); err != nil {
		return storage.Object{}, err
	}
	info, err := os.Stat(s.path(key))
	if err != nil {
		return storage.Object{}, readError(err)
	}
	if info.IsDir() {
		return storage.Object{}, fmt.Errorf("%w: %s is a folder", storage.ErrNotFound, s.path(key))
	}
	return storage.Object{Key: key, Size: info.Size(), Modified: info.ModTime()}, nil
}

// Delete implements [storage.Store]. As in a bucket, a folder goes with its last object.
func (s *Store) Delete(ctx context.Context, key string) error {
	if _, err := s.Stat(ctx, key); err != nil {
		return unless(err, storage.ErrNotFound)
	}
	if err := os.Remove(s.path(key)); err != nil {
		return unless(explain(err), fs.ErrNotExist)
	}
	dir := path.Dir(key)
	for dir != "." && syscall.Rmdir(s.path(dir)) == nil {
		dir = path.Dir(dir)
	}
	return unless(explain(syncFolder(s.path(dir))), fs.ErrNotExist)
}

func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

func readError(err error) error {
	if absent(err) {
		return fmt.Errorf("%w: %w", storage.ErrNotFound, err)
	}
	return explain(err)
}

// explain gives an error of the file system its kind and its remedy.
func explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w: %w: free some space, then try again", storage.ErrFull, err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w: %w: the folder must be open to this user, on a file system with hard links", storage.ErrDenied, err)
	case errors.Is(err, syscall.ENAMETOOLONG):
		return fmt.Errorf("%w: %w", storage.ErrBadKey, err)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("%w: %w", storage.ErrUnavailable, err)
	}
	return err
}
