package folder_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

func TestALongPathIsABadKey(t *testing.T) {
	store, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	key := strings.Repeat(strings.Repeat("k", 250)+"/", 20) + "file"
	_, getErr := store.Get(t.Context(), key)
	for _, err := range []error{getErr, store.Create(t.Context(), key, nil)} {
		if !errors.Is(err, storage.ErrBadKey) {
			t.Errorf("got %v", err)
		}
	}
}
