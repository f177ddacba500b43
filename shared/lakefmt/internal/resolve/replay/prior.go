package replay

import (
	"cmp"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// Beside its own origin, a key remembers one other: the source table that it shares a moving row with, or else the server before a failover.

// follow gives a key the origin of an event that applies. If that is another, the key's positions start again.
func (j *Judge) follow(e *Event) {
	k := e.Key
	switch {
	case e.isOtherTable():
		j.followTable(e)
	case !e.isOtherServer():
		if k.Origin.Server == 0 && e.Origin.Server != 0 && k.Log != 0 {
			k.Flags |= index.Forgot
		}
		k.Origin = index.Origin{Table: cmp.Or(e.Origin.Table, k.Origin.Table), Server: cmp.Or(e.Origin.Server, k.Origin.Server)}
		return
	case k.hasPriorTable():
		k.Flags |= index.Forgot
	default:
		k.setPrior(k.Origin, k.ordinal(), k.latest(), e.Origin)
	}
	k.Origin = e.Origin
	k.forgetPositions()
}

// followTable makes the key's own source table its prior one.
func (j *Judge) followTable(e *Event) {
	k := e.Key
	copied := e.Action == lakefmt.Put && (e.mayInsert() || e.isPriorTable() && k.is(index.Copied))
	// A move within one server is one transaction, so there the old table's delete is sure to come.
	shadowed := copied && k.Live && (e.Fresh && e.isOtherServer() || k.is(index.Shadowed))
	if copied && k.Live && e.isOtherServer() && k.Row != nil && !e.equalsRow() {
		j.advise(e, sourcesOverlap)
	}
	j.setShadowed(k, false)
	k.setPrior(k.Origin, k.ordinal(), k.latest(), e.Origin)
	j.setShadowed(k, shadowed)
	k.Flags, k.Time, k.Read = k.Flags&^index.Copied, 0, 0
	if copied {
		k.Flags |= index.Copied
	}
}

// setPrior replaces the key's prior origin. That is forgotten, unless it is the key's next.
func (k *KeyState) setPrior(origin index.Origin, position uint64, time int64, next index.Origin) {
	if k.Prior != (index.Origin{}) && k.Prior != next {
		k.Flags |= index.Forgot
	}
	k.Prior, k.PriorPosition, k.PriorTime = origin, position, time
}

// noteOutranked remembers how far another source table has come with a key, and whether it has the row.
func (j *Judge) noteOutranked(e *Event) {
	k, put := e.Key, e.Action == lakefmt.Put
	if put && !k.Live || k.hasPriorTable() && !e.isPriorTable() {
		return
	}
	j.setShadowed(k, false)
	k.setPrior(e.Origin, e.ordinal(), e.Position.Time, e.Origin)
	j.setShadowed(k, put)
	k.Touched = index.Now
	if put {
		k.Flags |= index.Copied
	}
}

func (j *Judge) setShadowed(k *KeyState, shadowed bool) {
	if !k.Live {
		j.CountMissing(k, false)
	}
	k.Flags &^= index.Shadowed
	if shadowed {
		k.Flags |= index.Shadowed
	}
}

// CountMissing is told when a key loses its row or gets one. If the key's prior source table has that row, it is missing in between.
func (j *Judge) CountMissing(k *KeyState, lost bool) {
	if !k.is(index.Shadowed) || k.Prior.Table == 0 {
		return
	}
	switch s := j.source(k.Prior.Table); {
	case k.PriorTime < max(s.Watermark.Time, s.Snapshot.Time):
		// A truncate or a snapshot has since reset the count.
	case lost:
		s.Missing++
	default:
		s.Missing = max(s.Missing-1, 0)
	}
}
