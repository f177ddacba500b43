package cut

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const (
	folder = ".cdclake/sources/"
	format = 1
	// Kept is how many of a source's records stay, so that a client can name one cut in several requests.
	Kept = 2048
)

// ErrRace means that another process has stored the source's next record.
var ErrRace = lakefmt.Errorf(lakefmt.ErrStale, "another sync of this source has moved on")

// Keys count down, so that the first of a listing is the newest.
func key(name string, number uint64) string {
	return fmt.Sprintf("%s%s/%020d", folder, name, math.MaxUint64-number)
}

// Names lists the lake's sources.
func Names(ctx context.Context, store storage.Store) (names []string, _ error) {
	folders, err := store.List(ctx, storage.Listing{Folder: folder, Shallow: true})
	if err != nil {
		return nil, fmt.Errorf("list the sources: %w", err)
	}
	for _, object := range folders {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(object.Key, folder), "/"); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

// Load returns a source's newest record. Its Number is zero if there is none.
func Load(ctx context.Context, store storage.Store, name string) (*Source, error) {
	newest, err := store.List(ctx, storage.Listing{Folder: folder + name + "/", Limit: 1})
	if err != nil {
		return nil, fmt.Errorf("list the cuts of source %s: %w", name, err)
	}
	if len(newest) == 0 {
		return &Source{Name: name}, nil
	}
	return read(ctx, store, newest[0].Key)
}

func header(content []byte) []byte {
	return fmt.Appendf(nil, "cdclake source %d %08x", format, crc32.ChecksumIEEE(content))
}

func read(ctx context.Context, store storage.Store, key string) (*Source, error) {
	body, err := store.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	first, content, _ := bytes.Cut(body, []byte("\n"))
	s := &Source{}
	if !bytes.Equal(first, header(content)) || json.Unmarshal(content, s) != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "%s is damaged, or of a newer release: upgrade cdclake, or else delete that object", key)
	}
	return s, nil
}

// Save stores s under its next Number, or fails with ErrRace.
func Save(ctx context.Context, store storage.Store, s *Source) error {
	next := *s
	next.Number++
	content, err := json.Marshal(&next)
	if err != nil {
		return err
	}
	body := bytes.Join([][]byte{header(content), content}, []byte("\n"))
	err = store.Create(ctx, key(s.Name, next.Number), body)
	if errors.Is(err, storage.ErrExists) {
		var winner []byte
		if winner, err = store.Get(ctx, key(s.Name, next.Number)); err == nil && !bytes.Equal(winner, body) {
			return ErrRace
		}
	}
	if err != nil {
		return fmt.Errorf("store the cursor of source %s: %w", s.Name, err)
	}
	s.Number = next.Number
	if s.Number > Kept {
		_ = store.Delete(ctx, key(s.Name, s.Number-Kept)) // One that stays does no harm.
	}
	return nil
}
