// Package tuning holds the sizes at which the engine changes course. They are not
// settings: tests shrink them so that a table of a few rows reaches every path.
package tuning

import (
	"cmp"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// Limits may differ between the replicas of a table. A zero field means its default.
type Limits struct {
	// CheckpointEvery is the number of journal entries between checkpoints.
	CheckpointEvery int
	// InlineBytes is how much of a commit's content sits in its entry. The rest is uploaded first.
	InlineBytes int
	// ShardKeys and BlockBytes cut an index run into objects, and those into units of reading.
	ShardKeys, BlockBytes int
	// SortBytes is the account's window: what one sort or file holds before it spills to disk, and one stream reads ahead.
	SortBytes int
	// ChunkBytes is the unit in which a large log is read.
	ChunkBytes int
	// BulkRows is how many snapshot rows per partition deserve file groups of their own.
	BulkRows int
	// TruncateRows is the most rows that one commit of a truncate deletes one by one.
	TruncateRows int
	// RestoreRows is the most rows that one commit of a restore changes.
	RestoreRows int
	// PackBytes caps a pack of change sets, before compression.
	PackBytes int
	// RangeWrites and RangeBytes close the open range early, since readers hold it in memory.
	// Writers are refused once twice as much is unpublished.
	RangeWrites, RangeBytes int
	// ImageBytes sizes the commits that the engine cuts for itself, by their rows before and after.
	// MaxImageBytes is where a request is refused, if those rows also far outweigh its input.
	ImageBytes, MaxImageBytes int64
	// NeglectedBytes of logs have a writer compact their group itself, unless the table's groups are very large.
	NeglectedBytes int64
	// Format is the one to write. The simulation sets it to 1, to have tables to upgrade.
	Format int
}

// FrameBytes is about the most that a frame of a change set holds.
func (l Limits) FrameBytes() int { return 32 * l.ChunkBytes }

// OrDefaults fills the zero fields for a replica with the given memory budget.
func (l Limits) OrDefaults(memory int64) Limits {
	return Limits{
		CheckpointEvery: cmp.Or(l.CheckpointEvery, 64),
		InlineBytes:     cmp.Or(l.InlineBytes, 512<<10),
		ShardKeys:       cmp.Or(l.ShardKeys, 128<<10),
		BlockBytes:      cmp.Or(l.BlockBytes, 4<<10),
		SortBytes:       cmp.Or(l.SortBytes, int(min(memory/32, 64<<20))),
		ChunkBytes:      cmp.Or(l.ChunkBytes, 32<<10),
		BulkRows:        cmp.Or(l.BulkRows, 1000),
		TruncateRows:    cmp.Or(l.TruncateRows, 100_000),
		RestoreRows:     cmp.Or(l.RestoreRows, int(max(memory>>12, 1))),
		PackBytes:       cmp.Or(l.PackBytes, int(min(memory/8, 64<<20))),
		RangeWrites:     cmp.Or(l.RangeWrites, 512),
		RangeBytes:      cmp.Or(l.RangeBytes, int(min(memory/32, 32<<20))),
		ImageBytes:      cmp.Or(l.ImageBytes, max(memory/12, 4<<20)),
		MaxImageBytes:   cmp.Or(l.MaxImageBytes, max(memory/2, 4<<20)),
		NeglectedBytes:  cmp.Or(l.NeglectedBytes, 256<<20),
		Format:          cmp.Or(l.Format, frame.Version),
	}
}
