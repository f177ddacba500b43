package table

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Content is a write's changes, with all after images, and what they come to in each file group.
type Content struct {
	Changes []changeset.Change
	Files   map[uint64]*changeset.File
	// early holds the base files that were begun before the commit, by group.
	early map[uint64]earlyFile
}

type earlyFile struct {
	file hudi.DataFile
	body func() ([]byte, error)
}

// EncodeEarly starts on the base files of an entry that is to follow head, so that the cores work while
// its uploads wait for the store. It writes nothing, and if the entry ends up with another instant
// the work is done again. The content must stay valid until stop has returned.
func (t *Table) EncodeEarly(head *state.State, entry *state.Entry, c *Content) (stop func()) {
	if entry.Write == nil || entry.Schema != nil || len(head.Schemas) == 0 {
		return func() {}
	}
	t.Journal.Propose(head, entry)
	layout := t.Layout(head, entry.Instant)
	var running sync.WaitGroup
	c.early = map[uint64]earlyFile{}
	for _, w := range entry.Write.Files {
		if w.Partition == nil {
			continue
		}
		file := hudi.DataFile{Partition: *w.Partition, FileID: head.Table.FileID(w.Group), Instant: entry.Instant}
		c.early[w.Group] = earlyFile{file, sync.OnceValues(func() ([]byte, error) { return encodeBase(layout, file, c.Files[w.Group].Records) })}
	}
	var stopped atomic.Bool
	running.Go(func() {
		for _, early := range c.early {
			if !stopped.Load() {
				_, _ = early.body() // It keeps its result for base.
			}
		}
	})
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

// base returns the base file of a new group.
func (c *Content) base(layout *hudi.Layout, group uint64, file hudi.DataFile) ([]byte, error) {
	if early, ok := c.early[group]; ok {
		// Even one that is no use has to end first, since it reorders the records.
		if body, err := early.body(); early.file == file {
			return body, err
		}
	}
	return encodeBase(layout, file, c.Files[group].Records)
}

func encodeBase(layout *hudi.Layout, file hudi.DataFile, records []hudi.Record) ([]byte, error) {
	records = slices.DeleteFunc(records, func(r hudi.Record) bool { return r.Row == nil })
	slices.SortFunc(records, func(a, b hudi.Record) int { return bytes.Compare(a.Key, b.Key) })
	for i := range records {
		records[i].Instant = file.Instant
	}
	return basefile.Encode(layout, file.Partition, file.Name(), records)
}
