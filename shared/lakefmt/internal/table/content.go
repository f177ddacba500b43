package table

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Content is a write's changes, with all after images, and what they come to in each file group.
type Content struct {
	Changes []changeset.Change
	Files   map[uint64]*changeset.File
	early   *earlyFiles
}

// earlyFiles is the base files that were begun before the commit, for a proposed instant.
type earlyFiles struct {
	instant lakefmt.Instant
	byGroup map[uint64]func() ([]byte, error)
	stopped atomic.Bool
	running sync.WaitGroup
}

// EncodeEarly starts on the base files of an entry that is to follow head, so that the cores
// work while its uploads wait for the store. It writes nothing, and is wasted if the entry
// ends up with another instant. The content must stay valid until DropEarly has returned.
func (t *Table) EncodeEarly(head *state.State, entry *state.Entry, c *Content) {
	isNew := func(w state.GroupWrite) bool { return w.Partition != nil }
	if entry.Write == nil || entry.Schema != nil || len(head.Schemas) == 0 || !slices.ContainsFunc(entry.Write.Files, isNew) {
		return
	}
	t.Journal.Propose(head, entry)
	layout, early := t.Layout(head, entry.Instant), &earlyFiles{instant: entry.Instant, byGroup: map[uint64]func() ([]byte, error){}}
	for _, w := range entry.Write.Files {
		if isNew(w) {
			file := groupfile.DataFile{Partition: *w.Partition, FileID: head.Table.FileID(w.Group), Instant: entry.Instant}
			early.byGroup[w.Group] = sync.OnceValues(func() ([]byte, error) { return encodeBase(layout, file, c.Files[w.Group].Records) })
		}
	}
	c.early = early
	early.running.Go(func() {
		for _, encode := range early.byGroup {
			if !early.stopped.Load() {
				_, _ = encode() // It keeps its result for base.
			}
		}
	})
}

// DropEarly ends the work of EncodeEarly, and lets go of its results.
func (c *Content) DropEarly() {
	if c.early != nil {
		c.early.stopped.Store(true)
		c.early.running.Wait()
		c.early = nil
	}
}

// settle comes before base, once the commit's instant is known.
func (c *Content) settle(instant lakefmt.Instant) {
	if c != nil && c.early != nil && c.early.instant != instant {
		c.DropEarly()
	}
}

// base returns the base file of a new group.
func (c *Content) base(layout *groupfile.Layout, group uint64, file groupfile.DataFile) ([]byte, error) {
	if c.early != nil {
		return c.early.byGroup[group]()
	}
	return encodeBase(layout, file, c.Files[group].Records)
}

func encodeBase(layout *groupfile.Layout, file groupfile.DataFile, records []groupfile.Record) ([]byte, error) {
	records = slices.DeleteFunc(records, func(r groupfile.Record) bool { return r.Row == nil })
	slices.SortFunc(records, func(a, b groupfile.Record) int { return bytes.Compare(a.Key, b.Key) })
	for i := range records {
		records[i].Instant = file.Instant
	}
	return basefile.Encode(layout, file.Partition, file.Name(), records)
}
