package cache

import (
	"iter"
	"math"
	"runtime"
)

// places finds the records of a log by their hashes, in a third of the time and memory that a map takes.
// It probes linearly. Entries below the floor are never removed one by one: they go when it is rebuilt.
type places struct {
	// An entry is the high half of a hash, then a position above the base, in units of alignment, plus 1. Zero is empty.
	entries []uint64
	used    int
	// base is the floor at the last rebuild, from which an entry's position is counted.
	base, floor uint64
}

const (
	// alignment divides every position.
	alignment = 4
	// maxSpan is how far a position may lie above the base.
	maxSpan = math.MaxUint32 * alignment
)

type placing struct{ hash, position uint64 }

func (p *places) size() int64 { return 8 * int64(len(p.entries)) }

func (p *places) entry(at placing) uint64 {
	return at.hash&^math.MaxUint32 | (at.position-p.base)/alignment + 1
}

func (p *places) position(entry uint64) uint64 { return p.base + uint64(uint32(entry)-1)*alignment }

// home keeps the hashes in order, so that a rebuild writes from one end to the other.
func (p *places) home(hash uint64) int { return int(hash >> 32 * uint64(len(p.entries)) >> 32) }

func (p *places) after(i int) int {
	if i++; i == len(p.entries) {
		return 0
	}
	return i
}

// of yields the positions at which a record may have the hash.
func (p *places) of(hash uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := p.home(hash); p.used > 0 && p.entries[i] != 0; i = p.after(i) {
			if e := p.entries[i]; e>>32 == hash>>32 && p.position(e) >= p.floor && !yield(p.position(e)) {
				return
			}
		}
	}
}

// set adds records in rising positions. Each replaces the one that same says it does.
func (p *places) set(added []placing, same func(a, b uint64) bool) {
	if len(added) == 0 {
		return
	}
	if p.used+len(added) > len(p.entries)/4*3 || added[len(added)-1].position-p.base >= maxSpan {
		p.rebuild(len(added))
	}
	var warmed uint64
	for _, at := range added {
		warmed |= p.entries[p.home(at.hash)]
	}
	runtime.KeepAlive(warmed)
	for _, at := range added {
		i := p.home(at.hash)
		for ; p.entries[i] != 0; i = p.after(i) {
			if e := p.entries[i]; e>>32 == at.hash>>32 && (p.position(e) < p.floor || same(p.position(e), at.position)) {
				p.used--
				break
			}
		}
		p.entries[i], p.used = p.entry(at), p.used+1
	}
}

// rebuild keeps the entries from the floor on, and makes room for as many again.
func (p *places) rebuild(more int) {
	old := *p
	live := 0
	for _, e := range old.entries {
		if e != 0 && old.position(e) >= old.floor {
			live++
		}
	}
	*p = places{entries: make([]uint64, (live+more)*8/3+4), used: live, base: old.floor, floor: old.floor}
	for _, e := range old.entries {
		if e != 0 && old.position(e) >= old.floor {
			i := p.home(e)
			for p.entries[i] != 0 {
				i = p.after(i)
			}
			p.entries[i] = p.entry(placing{e, old.position(e)})
		}
	}
}
