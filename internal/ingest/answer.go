package ingest

import (
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Answer says what became of a request's records.
type Answer struct {
	Received     int `json:"received"`
	DeadLettered int `json:"dead_lettered"`
	// Waiting counts the events that are held until the other event of their change of key arrives.
	Waiting int `json:"waiting,omitempty"`
	// Skipped counts the records that changed nothing, by reason.
	Skipped map[string]int `json:"skipped"`
	Commits []Commit       `json:"commits"`
	// FirstBad gives the place and reason of the first record that could not be decoded.
	FirstBad string `json:"-"`
	// Notes tells a person what was skipped or assumed in a file.
	Notes []string `json:"-"`
	// Immediate means that one of the tables has publish.every of zero, so its readers expect no delay.
	Immediate bool `json:"-"`
}

// ImmediateHeader carries [Answer.Immediate] over HTTP, with the value "true".
const ImmediateHeader = "X-Cdclake-Immediate"

// Commit is what a request changed in one table.
type Commit struct {
	Table   string          `json:"table"`
	Instant lakefmt.Instant `json:"instant"`
	lakefmt.Counts
}

// The reasons for skipping that both the decoder and the table can have.
const (
	skipTombstone = "tombstone"
	skipAbsent    = "absent"
)

func newAnswer() Answer { return Answer{Skipped: map[string]int{}, Commits: []Commit{}} }

func (a *Answer) skip(reason string, count int) {
	if count > 0 {
		a.Skipped[reason] += count
	}
}

func (a *Answer) addResult(table string, r lakefmt.Result) {
	a.DeadLettered += r.DeadLettered
	a.Waiting += r.Waiting
	a.skip("replay", r.Replays)
	a.skip("unchanged", r.Unchanged)
	a.skip(skipAbsent, r.Absent)
	a.skip(skipTombstone, r.Tombstones)
	a.skip("truncated", r.Truncated)
	if r.Instant != 0 {
		a.addCommit(Commit{Table: table, Instant: r.Instant, Counts: r.Counts})
	}
}

// addCommit keeps one commit per table: the sum of all, at the newest instant.
func (a *Answer) addCommit(c Commit) {
	i := slices.IndexFunc(a.Commits, func(have Commit) bool { return have.Table == c.Table })
	if i < 0 {
		a.Commits = append(a.Commits, c)
		return
	}
	a.Commits[i].Instant = c.Instant
	a.Commits[i].Add(c.Counts)
}

// Add adds the answer of a later batch to a.
func (a *Answer) Add(later Answer) {
	if a.Skipped == nil {
		*a = newAnswer()
	}
	a.Received += later.Received
	a.DeadLettered += later.DeadLettered
	a.Waiting += later.Waiting
	a.FirstBad = cmp.Or(a.FirstBad, later.FirstBad)
	a.Immediate = a.Immediate || later.Immediate
	for reason, count := range later.Skipped {
		a.skip(reason, count)
	}
	for _, c := range later.Commits {
		a.addCommit(c)
	}
}
