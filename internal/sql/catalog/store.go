package catalog

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Each change creates the next numbered object, which holds the whole catalog. Only one writer can
// create it, so two definitions that are valid alone cannot form a cycle together. No object is ever deleted.
const (
	folder = ".cdclake/sql/"
	// format 2 adds views, materialized or not. A catalog with none is still written as 1, and a build that knows only that cannot drop them unawares.
	format = 2
)

type envelope struct {
	Format int `json:"format"`
	// Nonce lets a writer know its own object after a lost response.
	Nonce    string          `json:"nonce"`
	Checksum uint32          `json:"crc32"`
	Catalog  json.RawMessage `json:"catalog"`
}

// Load returns the current catalog, which the caller owns. For a named token it has only what that may see.
func Load(ctx context.Context, store storage.Store) (*Catalog, error) {
	c, _, err := load(ctx, store)
	return c.granted(ctx), err
}

func load(ctx context.Context, store storage.Store) (c *Catalog, number int, err error) {
	objects, err := store.List(ctx, storage.Listing{Folder: folder})
	if err != nil {
		return nil, 0, fmt.Errorf("list the scans and streams: %w", err)
	}
	for _, object := range objects {
		if n, err := strconv.Atoi(strings.TrimPrefix(object.Key, folder)); err == nil {
			number = max(number, n)
		}
	}
	c, err = read(ctx, store, number)
	return c, number, err
}

// read returns the catalog of a number. That of zero is empty.
func read(ctx context.Context, store storage.Store, number int) (c *Catalog, err error) {
	if number == 0 {
		return &Catalog{}, nil
	}
	body, err := store.Get(ctx, key(number))
	if err == nil {
		c, err = decode(body)
	}
	if err != nil {
		return nil, fmt.Errorf("read the scans and streams in %s: %w", key(number), err)
	}
	return c, nil
}

// Update stores the catalog as change leaves it. It calls change again whenever another writer was first.
func Update(ctx context.Context, store storage.Store, change func(*Catalog) error) error {
	for {
		c, number, err := load(ctx, store)
		if err != nil {
			return err
		}
		if err := change(c); err != nil {
			return err
		}
		body := encode(c)
		if err := store.Create(ctx, key(number+1), body); !errors.Is(err, storage.ErrExists) {
			return err
		}
		if winner, err := store.Get(ctx, key(number+1)); err != nil || bytes.Equal(winner, body) {
			return err
		}
	}
}

func key(number int) string { return fmt.Sprintf("%s%010d", folder, number) }

func encode(c *Catalog) []byte {
	content, _ := json.Marshal(c) // plain data always marshals
	needed := 1
	if len(c.Views)+len(c.Materialized) > 0 {
		needed = format
	}
	body, _ := json.Marshal(envelope{Format: needed, Nonce: rand.Text(), Checksum: crc32.ChecksumIEEE(content), Catalog: content})
	return body
}

func decode(body []byte) (*Catalog, error) {
	var e envelope
	err := json.Unmarshal(body, &e)
	if err == nil && e.Format > format {
		return nil, fmt.Errorf("it has format %d, and this build reads %d: upgrade cdclake", e.Format, format)
	}
	if err != nil || crc32.ChecksumIEEE(e.Catalog) != e.Checksum {
		return nil, errors.New("it is damaged: restore it, or delete it to go back to the definitions before it")
	}
	c := &Catalog{}
	return c, json.Unmarshal(e.Catalog, c)
}
