package storage_test

import (
	"context"
	"errors"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// scripted answers each Create with the next of its errors.
type scripted struct {
	storage.Store
	answers []error
}

func (s *scripted) Create(context.Context, string, []byte) (err error) {
	err, s.answers = s.answers[0], s.answers[1:]
	return err
}

func TestProve(t *testing.T) {
	for name, c := range map[string]struct {
		answers []error
		want    error
	}{
		"a new lake":              {[]error{nil, storage.ErrExists}, nil},
		"a lake proved before":    {[]error{storage.ErrExists}, nil},
		"a store that overwrites": {[]error{nil, nil}, storage.ErrUnconditional},
		"a store that fails":      {[]error{nil, storage.ErrUnavailable}, storage.ErrUnavailable},
	} {
		store := &scripted{answers: c.answers}
		if err := storage.Prove(t.Context(), store, "proof"); !errors.Is(err, c.want) || len(store.answers) > 0 {
			t.Errorf("%s: error %v with %d requests unmade, want %v", name, err, len(store.answers), c.want)
		}
	}
}
