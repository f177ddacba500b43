package folder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// List implements [storage.Store].
func (s *Store) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	if err := q.Admit(ctx); err != nil {
		return nil, err
	}
	return s.list(ctx, q, q.Folder, nil)
}

// list appends what q selects in one folder to answer.
func (s *Store) list(ctx context.Context, q storage.Listing, folder string, answer []storage.Object) ([]storage.Object, error) {
	keys, err := s.children(folder, q.After)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		switch {
		case q.Full(answer):
			return answer, nil
		case !strings.HasSuffix(key, "/"):
			var object storage.Object
			if object, err = s.Stat(ctx, key); err == nil {
				answer = append(answer, object)
			}
		case !q.Shallow:
			answer, err = s.list(ctx, q, key, answer)
		case key > q.After:
			answer = append(answer, storage.Object{Key: key})
		}
		// A file may be deleted meanwhile, or be another program's, with a name that is not a valid key.
		if err != nil && !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrBadKey) {
			return nil, err
		}
		err = nil
	}
	return answer, nil
}

// children returns the sorted keys in a folder that are past after or lead to keys past it.
// A subfolder's key ends in a slash.
func (s *Store) children(folder, after string) ([]string, error) {
	entries, err := os.ReadDir(s.path(folder))
	if absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, explain(err)
	}
	var keys []string
	for _, entry := range entries {
		key := folder + entry.Name()
		isFolder := s.isFolder(key, entry)
		if isFolder {
			key += "/"
		}
		if (key > after || isFolder && strings.HasPrefix(after, key)) && !strings.HasPrefix(entry.Name(), temporaryPrefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

func (s *Store) isFolder(key string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(s.path(key))
	return err == nil && info.IsDir()
}
