package publish

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Content is the changes of a range's commits, with all after images, and what they come to in each file group.
type Content struct {
	Commits [][]changeset.Change
	Files   map[uint64]*changeset.File
	early   *earlyFiles
}

// Abreast is how many of the content's files may be encoded at once, up to most. Each holds several copies of its largest row.
func (c *Content) Abreast(ctx context.Context, most int) int {
	const smallestWindow = 1 << 20
	largest := 1
	for _, changes := range c.Commits {
		for i := range changes {
			largest = max(largest, len(changes[i].After))
		}
	}
	return int(max(min(max(account.From(ctx).Window(), smallestWindow)/int64(largest), int64(most)), 1))
}

// earlyFiles is the base files that were begun before the commit, for a proposed instant.
type earlyFiles struct {
	instant lakefmt.Instant
	byGroup map[uint64]func() (*stream.Buffer, error)
	// files holds those that are done, so that they can be closed.
	files   sync.Map
	stopped atomic.Bool
	running sync.WaitGroup
}

// EncodeEarly starts on the base files of an entry that is to follow head and be published alone, so that the
// cores work while its uploads wait for the store. It writes nothing, and is wasted if the entry ends up with
// another instant. The content must stay valid until DropEarly has returned.
func (p *Publisher) EncodeEarly(ctx context.Context, head *state.State, entry *state.Entry, w *state.Write, c *Content) {
	isNew := func(w state.GroupWrite) bool { return w.Partition != nil }
	if len(head.Schemas) == 0 || head.CopyOnWrite() || !slices.ContainsFunc(w.Files, isNew) || c.Abreast(ctx, 2) < 2 {
		return
	}
	p.table.Journal.Propose(head, entry)
	layout := datafile.Current(p.table.Blobs, head).Layout(entry.Instant)
	early := &earlyFiles{instant: entry.Instant, byGroup: map[uint64]func() (*stream.Buffer, error){}}
	for _, w := range w.Files {
		if isNew(w) {
			file := groupfile.DataFile{Partition: *w.Partition, FileID: head.Table.FileID(w.Group), Instant: entry.Instant}
			early.byGroup[w.Group] = sync.OnceValues(func() (*stream.Buffer, error) {
				out := stream.NewBuffer(ctx)
				early.files.Store(w.Group, out)
				// The publication may outlast the request.
				return out, encodeBase(context.WithoutCancel(ctx), out, layout, file, c.Files[w.Group].Records)
			})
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
		for _, file := range c.early.files.Range {
			file.(*stream.Buffer).Close()
		}
		c.early = nil
	}
}

// settle comes before BaseFile, once the publication's instant is known.
func (c *Content) settle(instant lakefmt.Instant) {
	if c.early != nil && c.early.instant != instant {
		c.DropEarly()
	}
}

// BaseFile returns the first base file of a group that the range created. The caller closes it.
func (c *Content) BaseFile(ctx context.Context, layout *groupfile.Layout, group uint64, file groupfile.DataFile) (*stream.Buffer, error) {
	if c.early != nil {
		return c.early.byGroup[group]()
	}
	out := stream.NewBuffer(ctx)
	return out, encodeBase(ctx, out, layout, file, c.Files[group].Records)
}

func encodeBase(ctx context.Context, out *stream.Buffer, layout *groupfile.Layout, file groupfile.DataFile, records []groupfile.Record) error {
	records = slices.DeleteFunc(records, func(r groupfile.Record) bool { return r.Row == nil })
	slices.SortFunc(records, func(a, b groupfile.Record) int { return bytes.Compare(a.Key, b.Key) })
	for i := range records {
		records[i].Instant = file.Instant
	}
	return basefile.Encode(ctx, out, layout, file.Partition, file.Name(), records)
}
