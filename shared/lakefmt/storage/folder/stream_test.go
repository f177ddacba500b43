package folder_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
)

type readOnly struct{ *folder.Store }

func (readOnly) Create(context.Context, string, []byte) error { return storage.ErrDenied }

func TestStreamingDoesNotBypassAnEmbeddersCreate(t *testing.T) {
	store, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := storage.CreateFrom(t.Context(), readOnly{store}, "a", strings.NewReader("a")); !errors.Is(err, storage.ErrDenied) {
		t.Errorf("got %v", err)
	}
	if !store.Streams(store) || !store.Streams(store.Gathering()) {
		t.Error("the store itself does not stream")
	}
}
