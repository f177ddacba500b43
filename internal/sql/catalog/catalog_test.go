package catalog_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// add defines a stream from one table to another that also looks rows up in some more.
func add(name, from, to string, lookups ...string) func(*catalog.Catalog) error {
	return func(c *catalog.Catalog) error {
		feed := catalog.Scan{Name: name + "_feed", Table: from, Streaming: true}
		return errors.Join(c.AddScan(feed),
			c.AddStream(catalog.Stream{Name: name, ID: name, Feed: feed, Target: to, Scans: []string{feed.Name}, Tables: append(lookups, from, to)}))
	}
}

func TestStreamsFollowThoseThatTheyRead(t *testing.T) {
	c := &catalog.Catalog{}
	if err := errors.Join(add("last", "c", "d", "e")(c), add("second", "b", "c")(c), add("first", "a", "b")(c), add("lookup", "a", "e")(c)); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, s := range c.Streams {
		names = append(names, s.Name)
	}
	if want := []string{"first", "second", "lookup", "last"}; !slices.Equal(names, want) {
		t.Errorf("order %v, want %v", names, want)
	}
	if err := add("back", "d", "a")(c); !errors.Is(err, lakefmt.ErrConflict) || !strings.Contains(err.Error(), "first reads from back reads from last") {
		t.Errorf("a cycle: %v", err)
	}
}

func TestTwoWritersCannotMakeACycleBetweenThem(t *testing.T) {
	store, raced := memory.New(nil), false
	err := catalog.Update(t.Context(), store, func(c *catalog.Catalog) error {
		if !raced {
			raced = true
			if err := catalog.Update(t.Context(), store, add("there", "a", "b")); err != nil {
				t.Fatal(err)
			}
		}
		return add("back", "b", "a")(c)
	})
	if !errors.Is(err, lakefmt.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

// retrying is a store whose client sent each write twice, because the first response was lost.
type retrying struct{ storage.Store }

func (s retrying) Create(ctx context.Context, key string, body []byte) error {
	return errors.Join(s.Store.Create(ctx, key, body), s.Store.Create(ctx, key, body))
}

func TestAWriterKnowsItsOwnObject(t *testing.T) {
	if err := catalog.Update(t.Context(), retrying{memory.New(nil)}, add("s", "a", "b")); err != nil {
		t.Error(err)
	}
}

func TestAnObjectThatCannotBeTrustedIsRefused(t *testing.T) {
	for want, change := range map[string][2]string{"damaged": {`"target":"b"`, `"target":"c"`}, "upgrade": {`"format":1`, `"format":3`}} {
		ctx, store := t.Context(), memory.New(nil)
		updateErr := catalog.Update(ctx, store, add("s", "a", "b"))
		body, getErr := store.Get(ctx, ".cdclake/sql/0000000001")
		createErr := store.Create(ctx, ".cdclake/sql/0000000002", bytes.Replace(body, []byte(change[0]), []byte(change[1]), 1))
		if err := errors.Join(updateErr, getErr, createErr); err != nil {
			t.Fatal(err)
		}
		if _, err := catalog.Load(ctx, store); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFormat1StaysReadable(t *testing.T) {
	store := memory.New(nil)
	body, err := os.ReadFile("testdata/format1.json")
	if err := errors.Join(err, store.Create(t.Context(), ".cdclake/sql/0000000007", body)); err != nil {
		t.Fatal(err)
	}
	feed := catalog.Scan{Name: "feed", Table: "a", Streaming: true, Net: true}
	want := &catalog.Catalog{Scans: []catalog.Scan{feed}, Streams: []catalog.Stream{{
		Name: "copy", ID: "ZIBX7VHY62FI", Created: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), SQL: "INSERT INTO b SELECT k FROM feed",
		Feed: feed, Target: "b", Scans: []string{"feed"}, Tables: []string{"b", "a"},
	}}}
	if got, err := catalog.Load(t.Context(), store); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

type lists struct{ int }

func (l *lists) Count(kind storage.Request) {
	if kind == storage.List {
		l.int++
	}
}

func TestAReaderListsOnlyWhenTheCatalogChanges(t *testing.T) {
	var listed lists
	store := memory.New(nil)
	reader := catalog.NewReader(storage.Counted(store, &listed))
	expect := func(streams, listings int) {
		t.Helper()
		for range 3 {
			if c, err := reader.Load(t.Context()); err != nil || len(c.Streams) != streams || listed.int != listings {
				t.Fatalf("got %+v, %v after %d listings; want %d streams after %d", c, err, listed.int, streams, listings)
			}
		}
	}
	expect(0, 1)
	if err := catalog.Update(t.Context(), store, add("s", "a", "b")); err != nil {
		t.Fatal(err)
	}
	expect(1, 2)
	if err := store.Delete(t.Context(), ".cdclake/sql/0000000001"); err != nil {
		t.Fatal(err)
	}
	expect(0, 3)
}
