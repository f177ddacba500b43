package resolve

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/aside"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Draft is a commit that has been worked out against Basis.
type Draft struct {
	Basis *state.State
	// Ingest lacks its references to the content below.
	Ingest state.Ingest
	Audit  *lakefmt.Audit
	// Changes has all images that were read, and Files is what they come to in each file group.
	Changes []changeset.Change
	Files   map[uint64]*changeset.File
	// Keys is sorted.
	Keys    []*index.Item
	Letters []lakefmt.DeadLetter
	Waiting *aside.Waiting

	Outcomes []Outcome
	// Later means that no caller waits for the commit to be published.
	Later bool
	// NeedsCompaction means that the new schema must not be committed while a current slice has a log.
	NeedsCompaction bool
	// NeedsRecoding means that the new schema must be committed first, and all files be written again.
	NeedsRecoding bool

	// Loan holds the draft's memory. Once it is returned, only Ingest and Outcomes are valid.
	Loan spare.Loan

	keys    keySet
	dropped []uint64
	// droppedBy is the Source of the truncate that dropped those groups.
	droppedBy []byte
	hasEvents bool
	// exclusive means that the draft depends on all rows, and not only on its own keys'.
	exclusive bool
	mark      *lakefmt.Mark
	// checked is the newest state that the draft is known to hold for.
	checked *state.State
}

func (r *resolver) finish() *Draft {
	d, entry := r.draft, &r.draft.Ingest
	d.Changes, d.keys, d.NeedsCompaction = r.changes, r.keys, r.schema.NeedsCompaction
	d.exclusive, d.NeedsRecoding = d.exclusive || d.NeedsCompaction, r.schema.NeedsRecoding
	for _, notice := range r.schema.Notices {
		// They tell of what events cannot show, which an exact writer knows.
		if !r.requests[0].Exact {
			r.notify(notice)
		}
	}
	d.Audit = r.audit()
	entry.Tally, entry.Sources = r.judge.Tally, r.judge.Sources()
	r.seal()
	d.Keys = make([]*index.Item, 0, len(r.keys.sorted))
	for _, item := range r.keys.sorted {
		if item.Touched == index.Now {
			d.Keys = append(d.Keys, item)
		}
	}
	for _, q := range r.requests {
		d.Outcomes, d.hasEvents = append(d.Outcomes, q.Outcome), d.hasEvents || len(q.Events) > 0
		entry.Tally.Replays += int64(q.Replays)
		entry.Tally.Truncated += int64(q.Truncated)
	}
	if r.judge.Watermark != r.state.Watermark {
		entry.Watermark = &r.judge.Watermark
	}
	// Other engines take the schema from the newest commit, so a new one needs a commit even with no rows.
	entry.Schema = r.schema.Result(r.table.Now())
	if entry.Schema != nil || len(r.changes) > 0 || len(d.dropped) > 0 {
		entry.Write = r.describeWrite()
	}
	return d
}

func (r *resolver) describeWrite() *state.Write {
	w := &state.Write{Replace: r.overwrites() || len(r.draft.dropped) > 0}
	w.Operation, w.Images, w.Dropped = strings.ToUpper(string(r.op)), r.images, r.draft.dropped
	w.Counts = r.counts
	if len(w.Dropped) > 0 {
		w.DroppedBy = string(r.draft.droppedBy)
	}
	w.Bulk = r.placer.NewGroupsOnly && w.Inserted > 0 && w.Inserted == w.Total()
	if w.Bulk {
		w.Images = changeset.Images{OmitAfter: true}
	}
	switch {
	case r.overwrites() || r.op == lakefmt.OpDeletePartition:
	case w.Replace:
		w.Operation = strings.ToUpper(string(lakefmt.OpInsertOverwrite))
	case w.Bulk:
		w.Operation = strings.ToUpper(string(lakefmt.OpBulkInsert))
	}
	if r.draft.Later && w.OmitAfter && !w.Bulk {
		// Netting would lose the after image of a key that changes again, and until then no file has any.
		w.OmitAfter, w.NoCDC = false, true
	}
	w.Size = int64(changeset.Size(r.changes, changeset.Images{}))
	files := changeset.Files(r.changes, &r.draft.Loan)
	r.draft.Files = files
	for _, id := range slices.Sorted(maps.Keys(files)) {
		w.Files = append(w.Files, r.describeFile(r.placer.Group(id), files[id]))
	}
	return w
}

func (r *resolver) describeFile(g *placement.Group, file *changeset.File) state.GroupWrite {
	w := state.GroupWrite{Group: g.ID, Rows: file.Inserted - file.Deleted, Bytes: g.Grown}
	if g.Stored == nil {
		w.Partition = &g.Partition.Path
		return w
	}
	for _, record := range file.Records {
		// A key that the open range has already will be netted. Counted again, a hot one would bring on needless compactions.
		if open := r.state.Open; open.Empty() || r.changes[record.Seq].Previous < open.First {
			w.LogBytes += int64(len(record.Key) + len(record.Row))
			w.LogRecords++
		}
	}
	return w
}

// Empty reports whether there is nothing to commit. Settings and notices alone create no table.
func (d *Draft) Empty() bool {
	e := &d.Ingest
	if e.Write != nil || e.Watermark != nil || d.Basis.IsReshapedBy(e.Sources) || e.Letters != nil || e.Waiting != nil || e.Marks != nil || e.Pins != nil {
		return false
	}
	if d.Basis.Version == 0 {
		// Even deletes of nothing need their Idempotency-Key kept, or a retry would delete later rows.
		return len(d.Keys) == 0 || !d.hasEvents
	}
	return len(d.Keys) == 0 && e.Config == nil && e.Notices == nil
}

// HoldsFor reports whether resolving against a later state would give the same draft, so that it can be committed as it is.
func (d *Draft) HoldsFor(ctx context.Context, blobs *blob.Store, head *state.State) (bool, error) {
	basis := d.Basis
	switch {
	case head.EntryID == d.checked.EntryID:
		return true, nil
	case head.Table != basis.Table, head.Reshaped > basis.Version, head.Fence > basis.Version,
		d.exclusive && (head.LastWrite != basis.LastWrite || head.Figures.Log != basis.Figures.Log || !reflect.DeepEqual(head.Sources, basis.Sources)),
		d.mark != nil && head.Marks[d.mark.Name] != d.mark.From,
		d.newGroupsClash(head):
		return false, nil
	}
	recent := slices.DeleteFunc(slices.Clone(head.Runs), func(run index.Run) bool { return run.Through <= d.checked.Version })
	if len(recent) > 0 {
		probes, items := make([]index.Item, len(d.keys.sorted)), make([]*index.Item, len(d.keys.sorted))
		for i, read := range d.keys.sorted {
			probes[i].Key, probes[i].Hash, items[i] = read.Key, read.Hash, &probes[i]
		}
		_, err := index.Lookup(ctx, blobs, recent, items)
		if err != nil || slices.ContainsFunc(items, func(item *index.Item) bool { return item.Touched > basis.Instant }) {
			return false, err
		}
	}
	d.checked = head
	return true, nil
}

// newGroupsClash reports whether another writer has taken a new group's ID, or has opened a group that would do instead.
func (d *Draft) newGroupsClash(head *state.State) bool {
	if d.Ingest.Write == nil {
		return false
	}
	opened := map[string]bool{}
	for g := range head.Live() {
		if g.Created > d.Basis.Instant {
			opened[g.Partition] = true
		}
	}
	return slices.ContainsFunc(d.Ingest.Write.Files, func(file state.GroupWrite) bool {
		return file.Partition != nil && (head.Group(file.Group) != nil || opened[*file.Partition] && !d.Ingest.Write.Bulk)
	})
}

// Remember caches the rows that the draft wrote, once it is the last entry of s.
func (d *Draft) Remember(t *table.Table, s *state.State, instant lakefmt.Instant) {
	commit := cache.Commit{Name: t.Name, Table: s.Table.ID, Instant: int64(instant)}
	t.Rows.Put(commit, s.SchemaIndex(instant), len(d.Changes), func(yield func(cache.Row) bool) {
		for _, s := range d.keys.all {
			if s.LastChange > 0 && s.group != nil && !yield(cache.Row{Hash: s.Hash, Key: s.Key, Row: s.Row}) {
				return
			}
		}
	})
}
