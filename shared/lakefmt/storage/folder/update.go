package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Location implements [storage.Locator].
func (s *Store) Location() string { return strings.TrimSuffix(filepath.ToSlash(s.root), "/") }

var errOvertaken = fmt.Errorf("%w: other updates of the object keep coming between", storage.ErrUnavailable)

// Update implements [storage.Updater].
//
// It takes no lock, which a stalled process would hold for ever. An updater makes its temporary file, removes
// those of its rivals, and only then reads the object. Of two that overlap, one thus has nothing left to rename.
func (s *Store) Update(ctx context.Context, key string, change func(present []byte) []byte) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := s.tryUpdate(ctx, key, change)
		if err != nil && !errors.Is(err, errOvertaken) {
			err = backoff.Permanent(explain(err))
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

func (s *Store) tryUpdate(ctx context.Context, key string, change func([]byte) []byte) error {
	prefix := fmt.Sprintf("%s%016x-", temporaryPrefix, xxhash.Sum64String(key))
	temporary, name := s.path(prefix+rand.Text()), s.path(key)
	var file *os.File
	err := inFolder(ctx, s.root, func() (err error) {
		file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	defer file.Close()
	if err := s.removeRivals(prefix, temporary); err != nil {
		return err
	}
	present, err := s.Get(ctx, key)
	if err := unless(err, storage.ErrNotFound); err != nil {
		return err
	}
	next := change(present)
	if next == nil {
		return nil
	}
	_, err = file.Write(next)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	err = inFolder(ctx, filepath.Dir(name), func() error {
		if _, err := os.Stat(temporary); errors.Is(err, fs.ErrNotExist) {
			return errOvertaken
		}
		return os.Rename(temporary, name)
	})
	if err != nil {
		return err
	}
	return unless(syncFolder(filepath.Dir(name)), fs.ErrNotExist)
}

func (s *Store) removeRivals(prefix, own string) error {
	entries, err := os.ReadDir(s.root)
	for _, entry := range entries {
		if name := s.path(entry.Name()); err == nil && name != own && strings.HasPrefix(entry.Name(), prefix) {
			err = unless(os.Remove(name), fs.ErrNotExist)
		}
	}
	return err
}
