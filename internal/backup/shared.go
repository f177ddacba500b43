package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// The folders beside the tables that need care. All else there is copied as it is.
const (
	sharedFolder = ".cdclake/"
	// A list has one key a line, of the objects that copies have put there. Any other is the target's own.
	listFolder    = sharedFolder + "copied/"
	lagFolder     = sharedFolder + "lags/"
	sqlFolder     = sharedFolder + "sql/"
	sourcesFolder = sharedFolder + "sources/"
)

const objectsAtOnce = 16

// shared copies the objects that lie beside the tables. They are small, and never change.
type shared struct {
	source, target storage.Store
	// present is what the target has, and lists the keys of its lists.
	present map[string]bool
	lists   []string
	// wanted is what the source has. held has the content of those that must come after the tables.
	wanted []string
	held   map[string][]byte
}

func listShared(ctx context.Context, store storage.Store) (keys, lists []string, _ error) {
	objects, err := store.List(ctx, storage.Listing{Folder: sharedFolder})
	if err != nil {
		return nil, nil, fmt.Errorf("list %s: %w", sharedFolder, err)
	}
	for _, object := range objects {
		if strings.HasPrefix(object.Key, listFolder) {
			lists = append(lists, object.Key)
		} else if !strings.HasPrefix(object.Key, lagFolder) {
			keys = append(keys, object.Key)
		}
	}
	return keys, lists, nil
}

// check fails if the target has definitions, cursors or spooled records of its own.
func (s *shared) check(ctx context.Context) error {
	keys, lists, err := listShared(ctx, s.target)
	copied := map[string]bool{}
	for i := 0; err == nil && i < len(lists); i++ {
		var list []byte
		list, err = s.target.Get(ctx, lists[i])
		for key := range strings.SplitSeq(string(list), "\n") {
			copied[key] = true
		}
	}
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	s.present, s.lists = map[string]bool{}, lists
	for _, key := range keys {
		if !copied[key] {
			return lakefmt.Errorf(lakefmt.ErrConflict, "the target has been written to on its own, and a copy would destroy %s there: copy to another place", key)
		}
		s.present[key] = true
	}
	return nil
}

// fetch comes before the look at the tables. A spooled record that has gone by then is in those.
func (s *shared) fetch(ctx context.Context) error {
	keys, _, err := listShared(ctx, s.source)
	if err != nil {
		return err
	}
	// The first record of a source is its newest, and the copy has no use for older cuts.
	s.wanted = slices.CompactFunc(keys, func(a, b string) bool { return strings.HasPrefix(a, sourcesFolder) && path.Dir(a) == path.Dir(b) })
	if err := s.saveList(ctx); err != nil {
		return err
	}
	bodies := make([][]byte, len(s.wanted))
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(objectsAtOnce)
	for i, key := range s.wanted {
		group.Go(func() (err error) {
			bodies[i], err = s.fetchOne(fetching, key)
			return err
		})
	}
	err, s.held = group.Wait(), map[string][]byte{}
	for i, key := range s.wanted {
		if bodies[i] != nil {
			s.held[key] = bodies[i]
		} else if err == nil {
			s.present[key] = true
		}
	}
	return err
}

// fetchOne returns the content of an object that has to wait for the tables.
func (s *shared) fetchOne(ctx context.Context, key string) ([]byte, error) {
	waits := strings.HasPrefix(key, sqlFolder) || strings.HasPrefix(key, sourcesFolder)
	if s.present[key] && !waits {
		return nil, nil
	}
	body, err := s.source.Get(ctx, key)
	switch {
	case errors.Is(err, storage.ErrNotFound) && waits:
		return nil, lakefmt.Errorf(lakefmt.ErrStale, "%s has been removed", key)
	case errors.Is(err, storage.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", key, err)
	case waits:
		return body, nil
	}
	return nil, s.put(ctx, key, body)
}

// put replaces an object of other content, as when the source lake has been made anew.
func (s *shared) put(ctx context.Context, key string, body []byte) error {
	stored, err := s.target.Get(ctx, key)
	if err == nil && bytes.Equal(stored, body) {
		return nil
	}
	if err == nil {
		err = s.target.Delete(ctx, key)
	}
	if err == nil || errors.Is(err, storage.ErrNotFound) {
		err = s.target.Create(ctx, key, body)
	}
	if err != nil && !errors.Is(err, storage.ErrExists) {
		return fmt.Errorf("write %s: %w", key, err)
	}
	return nil
}

func (s *shared) saveList(ctx context.Context) error {
	if len(s.wanted) == 0 {
		return nil
	}
	list := []byte(strings.Join(s.wanted, "\n"))
	key := fmt.Sprintf("%s%.8x", listFolder, sha256.Sum256(list))
	s.lists = append(slices.DeleteFunc(s.lists, func(other string) bool { return other == key }), key)
	return s.put(ctx, key, list)
}

// commit writes what was held back, and deletes what the source no longer has. The lists that named those go last.
func (s *shared) commit(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(s.held)) {
		if err := s.put(ctx, key, s.held[key]); err != nil {
			return err
		}
	}
	for _, key := range s.wanted {
		delete(s.present, key)
	}
	oldLists := s.lists
	if len(s.wanted) > 0 {
		oldLists = s.lists[:len(s.lists)-1]
	}
	for _, key := range append(slices.Sorted(maps.Keys(s.present)), oldLists...) {
		if err := s.target.Delete(ctx, key); err != nil {
			return fmt.Errorf("delete %s: %w", key, err)
		}
	}
	return nil
}
