package publish

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Content is the changes of a range's commits, with all after images, and what they come to in each file group.
type Content struct {
	Commits [][]changeset.Change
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

// EncodeEarly starts on the base files of an entry that is to follow head and be published alone, so that the
// cores work while its uploads wait for the store. It writes nothing, and is wasted if the entry ends up with
// another instant. The content must stay valid until DropEarly has returned.
func (p *Publisher) EncodeEarly(head *state.State, entry *state.Entry, w *state.Write, c *Content) {
	isNew := func(w state.GroupWrite) bool { return w.Partition != nil }
	if len(head.Schemas) == 0 || !slices.ContainsFunc(w.Files, isNew) {
		return
	}
	p.table.Journal.Propose(head, entry)
	layout := datafile.Current(p.table.Blobs, head).Layout(entry.Instant)
	early := &earlyFiles{instant: entry.Instant, byGroup: map[uint64]func() ([]byte, error){}}
	for _, w := range w.Files {
		if isNew(w) {
			file := groupfile.DataFile{Partition: *w.Partition, FileID: head.Table.FileID(w.Group), Instant: entry.Instant}
			early.byGroup[w.Group] = sync.OnceValues(func() ([]byte, error) { return encodeBase(layout, file, c.Files[w.Group].Records) })
		}
	}
	c.early = early
	early.running.Go(func() {
		for _, encode := range early.byGroup {
			if !early.stopped.Load() {
				_, _ = encode() // It keeps its result for BaseFile.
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

// settle comes before BaseFile, once the publication's instant is known.
func (c *Content) settle(instant lakefmt.Instant) {
	if c.early != nil && c.early.instant != instant {
		c.DropEarly()
	}
}

// BaseFile returns the first base file of a group that the range created.
func (c *Content) BaseFile(layout *groupfile.Layout, group uint64, file groupfile.DataFile) ([]byte, error) {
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
