package state

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Entry is one step of a table's history. Its author checks it against the state that
// it follows, so that applying and publishing it cannot fail on its content.
type Entry struct {
	// The journal fills in these five. ID is random, and lets an author recognise its own entry.
	// Follows is the ID of the entry before. All entries up to Published were known to be published.
	ID        uint64          `json:"id"`
	Follows   uint64          `json:"follows,omitempty"`
	Version   lakefmt.Version `json:"version"`
	Instant   lakefmt.Instant `json:"instant"`
	Published lakefmt.Version `json:"published"`

	// Written by ingest.
	Create    *Identity        `json:"create,omitempty"`
	Config    *lakefmt.Config  `json:"config,omitempty"`
	Schema    *schema.Schema   `json:"schema,omitempty"`
	Write     *Write           `json:"write,omitempty"`
	Keys      *index.Shard     `json:"keys,omitempty"`
	Tally     Tally            `json:"tally,omitzero"`
	Watermark *Watermark       `json:"watermark,omitempty"`
	Letters   *LetterEdit      `json:"letters,omitempty"`
	Waiting   *Parcel          `json:"waiting,omitempty"`
	Notices   []lakefmt.Notice `json:"notices,omitempty"`
	// Exact adds to the state's.
	Exact   []int             `json:"exact,omitempty"`
	Marks   map[string]string `json:"marks,omitempty"`
	Reserve *Reservation      `json:"reserve,omitempty"`
	// Holds sets readers' claims on the feed. A nil releases one.
	Holds map[string]*lakefmt.Instant `json:"holds,omitempty"`

	// Written by the table services, one at a time.
	Plan      []PlannedGroup        `json:"plan,omitempty"`
	Compacted *Compacted            `json:"compacted,omitempty"`
	Cluster   *Cluster              `json:"cluster,omitempty"`
	Merge     *Merge                `json:"merge,omitempty"`
	Pack      *Pack                 `json:"pack,omitempty"`
	Clean     *Bounds               `json:"clean,omitempty"`
	Archive   *timeline.HistoryFile `json:"archive,omitempty"`
	Fence     lakefmt.Version       `json:"fence,omitempty"`
}

// Identity tells a table from any other, also from an earlier one in the same folder.
type Identity struct {
	Name string `json:"name"`
	ID   uint64 `json:"id"`
}

// Content is what the feed needs of a write.
type Content struct {
	// Operation is Hudi's name for it.
	Operation string `json:"operation"`
	// Counts covers the change set alone.
	lakefmt.Counts
	Changes blob.Ref `json:"changes,omitzero"`
	changeset.Images
	// Bulk means that every change is an insert into a new file group, whose base file is the only copy.
	Bulk bool `json:"bulk,omitempty"`
	// Dropped lists the file groups whose rows are all deleted, before the change set applies.
	Dropped []uint64 `json:"dropped,omitempty"`
}

// Write is a Hudi deltacommit or replacecommit.
type Write struct {
	Content
	// Replace makes it a replacecommit.
	Replace bool `json:"replace,omitempty"`
	// Staged holds the omitted after images until the data files do.
	Staged blob.Ref     `json:"staged,omitzero"`
	Files  []GroupWrite `json:"files,omitempty"`
}

// GroupWrite is a write's one data file in a file group.
type GroupWrite struct {
	Group uint64 `json:"group"`
	// Partition is set if the group is new. The file is then a base file, and else a log.
	Partition *string `json:"partition,omitempty"`
	// Rows and Bytes are by how much the group grows.
	Rows  int64 `json:"rows,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
	// LogBytes and Checksum describe a log's records.
	LogBytes int64  `json:"log_bytes,omitempty"`
	Checksum uint32 `json:"checksum,omitempty"`
}

// Tally is what an entry adds to the table's figures.
type Tally struct {
	Replays   int64 `json:"replays,omitempty"`
	Truncated int64 `json:"truncated,omitempty"`
	// SourceTime and Log are the highest of the applied events.
	SourceTime int64  `json:"source_time,omitempty"`
	Log        uint64 `json:"log,omitempty"`
}

// Watermark is the place of the last truncate.
type Watermark struct {
	Log    uint64 `json:"log,omitempty"`
	Time   int64  `json:"time,omitempty"`
	Stream uint64 `json:"stream,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Unfinished marks a truncate that takes several commits, and whose replay must carry on.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Parcel is an upload of Count dead letters or waiting events.
type Parcel struct {
	blob.Ref
	Count int `json:"count"`
	// Since is the instant of those items that have none of their own. Zero means the entry's.
	Since lakefmt.Instant `json:"since,omitempty"`
}

// LetterEdit replaces some parcels of dead letters, named by their objects, with one.
type LetterEdit struct {
	Remove []string `json:"remove,omitempty"`
	Add    Parcel   `json:"add,omitzero"`
}

// Reservation asks other writers to hold back, for a bounded time, for one that keeps losing.
type Reservation struct {
	Holder uint64 `json:"holder"`
	Millis int64  `json:"millis"`
}

// PlannedGroup is a file group as it stood when its compaction was planned.
type PlannedGroup struct {
	Group uint64 `json:"group"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// Compacted completes the pending plan. Sizes holds those of its base files, in the plan's order.
type Compacted struct {
	Sizes []int64 `json:"sizes"`
}

// Cluster replaces file groups of one partition with one, whose base file waits in Staged.
type Cluster struct {
	Inputs []uint64 `json:"inputs"`
	Output uint64   `json:"output"`
	Staged blob.Ref `json:"staged"`
}

// Merge replaces the index runs that Run covers.
type Merge struct {
	Run index.Run `json:"run"`
	// Settled, if set, says that no key names a file group any longer that was clustered at or before it.
	Settled lakefmt.Instant `json:"settled,omitempty"`
}

// Refs returns the references that may point into the entry's own object.
func (e *Entry) Refs() (refs []*blob.Ref) {
	if e.Keys != nil {
		refs = append(refs, &e.Keys.Ref)
	}
	if e.Write != nil {
		refs = append(refs, &e.Write.Changes, &e.Write.Staged)
	}
	return refs
}
