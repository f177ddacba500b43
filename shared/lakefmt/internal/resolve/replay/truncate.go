package replay

import (
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// Cutoff returns the position below which a truncate removes rows, or zero if it is a replay.
func (j *Judge) Cutoff(e *lakefmt.Event) uint64 {
	p, mark := e.Position, j.Watermark
	switch stream := new(Streams).Of(&e.Place); {
	case p.Log == 0 && stream != 0 && stream == mark.Stream && e.Place.Offset <= mark.Offset:
		return 0
	case p.Log == 0, p.Log < mark.Log && j.longAfter(p.Time, mark.Time):
		return math.MaxUint64
	case p.Log > mark.Log, p.Log == mark.Log && mark.Unfinished:
		return p.Log
	}
	return 0
}

// Survives reports whether a row was last written at or after a truncate's cutoff, and not before a restore.
func (j *Judge) Survives(k *index.State, cutoff uint64, time int64) bool {
	written := k.Log
	if k.Flags&index.Snapshotted != 0 {
		written = k.Snapshot
	}
	return written >= cutoff && !j.longAfter(time, k.Time)
}

// Truncate leaves a watermark that refuses older events, and the truncate's own replay unless it is unfinished.
func (j *Judge) Truncate(e *Event, unfinished bool) {
	if p := e.Position; p.Log != 0 {
		j.Watermark.Log, j.Watermark.Time = p.Log, p.Time
	}
	j.Watermark.Stream, j.Watermark.Offset, j.Watermark.Unfinished = e.Stream, e.Place.Offset, unfinished
}
