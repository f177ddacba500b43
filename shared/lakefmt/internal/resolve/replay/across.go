package replay

import (
	"cmp"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// differ reports whether two hashes are known, and not the same.
func differ(a, b uint32) bool { return a != 0 && b != 0 && a != b }

// isOtherTable reports an event of another source table than its key's, as when a row moves between shards.
// Where the key names none, its topic stands in.
func (e *Event) isOtherTable() bool {
	k := e.Key
	return differ(e.Origin.Table, k.Origin.Table) || e.Origin.Table != 0 && k.Origin.Table == 0 && topicsDiffer(e.Stream, k.Stream)
}

func (e *Event) isOtherServer() bool { return differ(e.Origin.Server, e.Key.Origin.Server) }

// isPriorTable reports an event of the source table that its key was in before.
func (e *Event) isPriorTable() bool {
	k := e.Key
	if k.Prior.Table == 0 {
		return sameTopic(e.Stream, k.Left)
	}
	return e.Origin.Table == k.Prior.Table
}

// ordinal is an event's place in its own log, as a key keeps it of its prior one.
func (e *Event) ordinal() uint64 {
	return cmp.Or(e.Position.Transaction, e.Position.Log, uint64(e.Place.Offset))
}

func (k *KeyState) ordinal() uint64 {
	if k.is(index.Numbered) {
		return k.Commit
	}
	return cmp.Or(max(k.Log, k.Snapshot), uint64(k.Offset))
}

// judgeAcross judges an event of another server or source table than its key's.
func (j *Judge) judgeAcross(e *Event) Verdict {
	p, k := &e.Position, e.Key
	otherTable := e.isOtherTable()
	prior := otherTable && e.isPriorTable() || !otherTable && e.Origin.Server == k.Prior.Server && !k.hasPriorTable()
	switch {
	case prior && j.isResendOfPrior(e), e.SeenOffset() && p.Time <= max(k.latest(), k.PriorTime):
		return Replayed
	case otherTable && prior && e.Action == lakefmt.Delete && k.is(index.Copied):
		// This is the other half of a move, which may come before the insert or after it.
		e.outranked = true
		return Replayed
	}
	if v := j.orderAcross(e, otherTable, prior); v != Replayed {
		return v
	}
	// An event that was never applied is no resend. It may yet be the newer one, since clocks differ.
	unseen := prior || !k.is(index.Forgot) || e.isUnseen()
	switch {
	case !unseen:
	case otherTable && e.Action != lakefmt.Put:
		e.outranked = prior
	case otherTable && !k.Live && (e.mayInsert() || prior && k.is(index.Shadowed)):
		// The row was copied to this table, and then deleted from the other.
		return New
	case otherTable && (!p.Snapshot || !e.isSameServer()):
		e.outranked = true
		j.advise(e, sourcesOverlap)
	case otherTable || e.Stream != k.Stream:
	case e.followsKey():
		return New
	case e.Stream != 0 && e.SetAside == 0 && e.isUnseen():
		j.doubt(e, earlierOnOtherServer)
	}
	return Replayed
}

// hasPriorTable reports whether the key's prior origin is another source table, and not just another server.
func (k *KeyState) hasPriorTable() bool { return differ(k.Prior.Table, k.Origin.Table) }

// isResendOfPrior reports whether an event of the key's prior origin is no later than the last that it has sent.
func (j *Judge) isResendOfPrior(e *Event) bool {
	p, k := &e.Position, e.Key
	sameLog := e.Origin.Server == k.Prior.Server && (p.Log != 0 || e.Stream != 0 && e.Stream == k.Left)
	switch {
	case p.Time > k.PriorTime:
		return false
	case sameLog && e.ordinal() <= k.PriorPosition, p.Snapshot && p.Time != 0:
		return true
	}
	return older(p.Time, k.PriorTime) && (differ(e.Origin.Server, k.Prior.Server) || j.sourceOf(e).breaksBetween(p.Time, k.PriorTime))
}

func (e *Event) isSameServer() bool {
	return e.Origin.Server != 0 && e.Origin.Server == e.Key.Origin.Server
}

// orderAcross orders an event against its key's last: by position within a log, else by time and then by arrival.
func (j *Judge) orderAcross(e *Event, otherTable, prior bool) Verdict {
	p, k := &e.Position, e.Key
	last := k.latest()
	switch {
	case !otherTable:
		// A change beats an earlier snapshot row of its own table.
		last = k.Time
	case !prior:
		last = max(last, k.PriorTime)
	}
	timed := p.Time != 0 && last != 0
	switch {
	case p.Log == 0 && (!timed || e.Precombine != nil || e.Stream != 0 && e.Stream == k.Stream):
		return j.judgeWithoutPosition(e)
	case p.Log != 0 && !e.isOtherServer() && (e.isSameServer() || !timed || p.Time == last):
		return j.judgePosition(e)
	case !timed || p.Time > last:
		return New
	case p.Time < last, otherTable && e.Action == lakefmt.Delete:
		// A delete in one table and a row in another at the same moment are a move.
		return Replayed
	}
	return New
}

// mayInsert reports a row that its source table may not have had before. Rows with no position or time may not say so.
// A snapshot row of the same server is no insert: a partitioned table gives each row for the parent and for a leaf.
func (e *Event) mayInsert() bool {
	p := &e.Position
	return e.Fresh || p.Log == 0 || p.Time == 0 || p.Snapshot && !e.isSameServer()
}
