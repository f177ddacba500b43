package sim

import (
	"fmt"
	"math/rand/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

const maxShards = 2

// logs makes a source one of several shards and servers, that sends tombstones and changes keys.
// An event's number stays its place in the true order, and is its database time. Its position is its server's own.
type logs struct {
	// rng is not the world's, so that a source with no logs draws what it would without them.
	rng    *rand.Rand
	shards int
	// failovers lets a shard go on to another server. numbered gives transactions numbers, as GTIDs do,
	// and lets the source go on to a replica, which has the same transactions at other positions.
	failovers, numbered bool
	binlogs             [maxShards]binlog
	counts              map[string]int
}

// binlog is the server that makes a shard's changes, and the position before the first in the log that is read.
type binlog struct {
	server int
	base   uint64
}

// drawLogs returns nil for a source with one log and none of the rest.
func drawLogs(seed uint64, s *source) *logs {
	rng := rand.New(rand.NewPCG(seed, 2))
	if s.operations || s.ordering != byPosition && s.ordering != byOffset || rng.IntN(4) == 0 {
		return nil
	}
	l := &logs{rng: rng, shards: 1, counts: map[string]int{}}
	if s.ordering == byPosition {
		l.shards, l.failovers = 1+rng.IntN(maxShards), rng.IntN(3) > 0
		l.numbered = l.failovers && rng.IntN(2) == 0
	}
	for i := range l.binlogs {
		l.binlogs[i].base = l.drawBase()
	}
	return l
}

func (l *logs) drawBase() uint64 { return uint64(l.rng.IntN(1000)) * 10_000 }

// place puts a new event in the log of its key's shard.
func (l *logs) place(e *event, id int) {
	e.shard = id % l.shards
	current := &l.binlogs[e.shard]
	switch {
	case !l.failovers || l.rng.IntN(6) > 0:
	case l.numbered && l.rng.IntN(2) == 0:
		current.base = l.drawBase()
		l.counts["source: a switch to a replica"]++
	default:
		current.server, current.base = current.server+1, l.drawBase()
		l.counts["source: a failover"]++
	}
	e.binlog, e.otherBinlog = *current, l.binlogs[(e.shard+1)%maxShards]
}

// vary adds tombstones and changes of key to a new request.
func (l *logs) vary(r *request) {
	r.logs = l
	for i := range r.events {
		switch e := &r.events[i]; {
		case e.kind == lakefmt.Truncate && l.shards > 1:
			l.counts["source: a truncate of one shard"]++
		case e.snapshot:
			// A snapshot's row does not name its server, so a model would have to know the breaks between logs.
			e.snapshot = !l.failovers
		case l.rng.IntN(2) == 0:
		case e.kind == lakefmt.Delete && r.ordering == byOffset:
			e.kind = lakefmt.Tombstone
			l.counts["source: a tombstone that is the delete"]++
		case e.kind == lakefmt.Delete:
			e.buried = true
			l.counts["source: a tombstone after its delete"]++
		case e.kind == lakefmt.Put && r.ordering == byPosition && !l.numbered && !e.toast && l.rng.IntN(2) == 0:
			e.rekeyed, e.insertFirst = true, l.rng.IntN(2) == 0
			l.counts["source: a change of key"]++
		case e.kind == lakefmt.Put && l.shards > 1 && !e.toast:
			e.moved, e.insertFirst = true, l.rng.IntN(2) == 0
			l.counts["source: a row that moves between shards"]++
		}
	}
}

// reread gives events the positions that they have in the log which is read by now.
func (l *logs) reread(events []event) {
	for i := range events {
		if e := &events[i]; l.numbered {
			e.base = l.binlogs[e.shard].base
		}
	}
}

// parts returns the events that one stands for, in the order in which they take effect.
// A change of key comes with the insert of its old key, which no other event has, so that it never waits past its request.
func (e event) parts() []event {
	switch {
	case e.buried:
		return []event{e, {number: e.number, kind: lakefmt.Tombstone, shape: e.shape, record: e.record}}
	case e.rekeyed:
		created := e
		created.id, created.rekeyed, created.oldKey = fmt.Sprint(1000+e.number), false, true
		deleted := created
		deleted.kind = lakefmt.Delete
		return []event{created, deleted, e}
	case e.moved:
		return e.move()
	}
	return []event{e}
}

// move returns the life of a row that is made in another shard and then moves to the event's. No other event has its key,
// so the model needs no rules for clocks. Those are tested with whole histories, in the package that reads Debezium's events.
func (e event) move() []event {
	e.id, e.moved = fmt.Sprint(1000+e.number), false
	created := e
	created.shard, created.binlog, created.oldShard = (e.shard+1)%maxShards, e.otherBinlog, true
	deleted := created
	deleted.kind, e.arrives = lakefmt.Delete, true
	if e.insertFirst {
		return []event{created, e, deleted}
	}
	return []event{created, deleted, e}
}

// locate gives an event its position in its own log.
func (l *logs) locate(out *lakefmt.Event, e *event) {
	p := &out.Position
	p.Log, p.Time = e.base+2*uint64(e.number), int64(e.number)
	p.Origin = &lakefmt.Origin{Table: fmt.Sprint("shard ", e.shard), Server: fmt.Sprint("server ", e.shard, ".", e.server)}
	if l.numbered && e.kind != lakefmt.Truncate {
		p.Digest = lakefmt.NewDigest(0, 2, uint64(e.number)<<32)
	}
	if l.numbered {
		p.Transaction = uint64(e.number)
	}
	switch {
	case e.kind == lakefmt.Tombstone:
		*p = lakefmt.Position{}
	case (e.oldKey || e.oldShard) && e.kind == lakefmt.Put:
		p.Log--
	case e.oldShard && l.numbered:
		p.Digest++
	case e.arrives:
		out.Fresh = true
	case e.oldKey:
		out.Rekey = true
	}
}
