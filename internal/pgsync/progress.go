package pgsync

import (
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// place orders changes: by their transaction's commit, and then from 1 within it.
// A change's own position would not do, since transactions interleave and the rows of a COPY share one.
type place struct {
	Commit  postgres.LSN `json:"commit"`
	Ordinal uint64       `json:"ordinal"`
}

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.Commit, q.Commit), cmp.Compare(p.Ordinal, q.Ordinal))
}

// progress is what a table holds of its source. It is stored as the table's mark, in the same commit as the rows.
type progress struct {
	// Epoch names the slot that the places are from.
	Epoch int `json:"epoch"`
	// At is the last change that the table has. It has all before that, but for the transactions in Held, of which it has only so much.
	// Those were in the log before a copy's snapshot saw them.
	At   place   `json:"at"`
	Held []place `json:"held,omitempty"`
	// Layout is the source's table as the rows have it.
	Layout  *postgres.Table  `json:"layout,omitempty"`
	Choices postgres.Choices `json:"choices,omitzero"`
	// Dropped names the columns that have gone since the last copy, whose values older rows keep.
	Dropped []string `json:"dropped,omitempty"`
	// Copy is set until the table is copied. Stopped means that changes are being skipped, so that it needs a new copy.
	Copy    *copying `json:"copy,omitempty"`
	Stopped bool     `json:"stopped,omitempty"`
	Pinned  bool     `json:"pinned,omitempty"`
}

// copying is how far a copy has come. A stored one is never changed.
type copying struct {
	// Horizon is a transaction ID. Up to it, transactions may have changes that were not published, so a snapshot must follow them.
	Horizon uint64 `json:"horizon"`
	// After is the last key that was read, and Read means that there is no other.
	After postgres.Key `json:"after,omitempty"`
	Read  bool         `json:"read,omitempty"`
	Rows  int64        `json:"rows,omitempty"`
	// Wanted lists keys to read again. Rows moved to them, perhaps from keys not yet copied, and the stream left out their large values.
	Wanted []postgres.Key `json:"wanted,omitempty"`
	// Sweep is set while the table may have rows that the source has not.
	Sweep *sweeping `json:"sweep,omitempty"`
}

// sweeping is how far the lake's keys have been looked up in the source.
type sweeping struct {
	AsOf  lakefmt.Instant  `json:"as_of,omitzero"`
	Place lakefmt.RowPlace `json:"place,omitzero"`
}

func (p *progress) held(commit postgres.LSN) int {
	return slices.IndexFunc(p.Held, func(h place) bool { return h.Commit == commit })
}

func (p *progress) has(change place) bool {
	if i := p.held(change.Commit); i >= 0 {
		return change.Ordinal <= p.Held[i].Ordinal
	}
	return change.compare(p.At) <= 0
}

// advance records a change. Held must not be shared.
func (p *progress) advance(change place) {
	if i := p.held(change.Commit); i >= 0 {
		p.Held[i] = change
	}
	if change.compare(p.At) > 0 {
		p.At = change
	}
}

// hold records that a change and the rest of its transaction wait, while later ones are taken.
func (p *progress) hold(change place) {
	if p.held(change.Commit) < 0 {
		p.Held = append(slices.Clip(p.Held), place{change.Commit, change.Ordinal - 1})
	}
}

// isWithin reports whether the table has nothing from a position on.
func (p *progress) isWithin(position postgres.LSN) bool {
	return p.At.compare(place{Commit: position}) <= 0
}
