package state

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// Redaction is an erasure, or the masking of history. The state keeps it until it is finished, and then its receipt.
type Redaction struct {
	lakefmt.Receipt
	// List is an upload with an erasure's keys.
	List     blob.Ref `json:"list,omitzero"`
	KeepRows bool     `json:"keep_rows,omitempty"`
	// Masks are those that the table had when the masking of its history began.
	Masks lakefmt.Masks `json:"masks,omitempty"`
	// Changed is the newest commit once the present rows had been changed. All writes through Through were published by then.
	Changed lakefmt.Instant `json:"changed,omitempty"`
	Through lakefmt.Instant `json:"through,omitempty"`
	// Cut is a published instant from which on no current slice holds the values.
	Cut lakefmt.Instant `json:"cut,omitempty"`
	// Entered is the entry that began the stage. Saved and Version are those of the last progress.
	Entered lakefmt.Version `json:"entered,omitempty"`
	Saved   lakefmt.Instant `json:"saved,omitempty"`
	Version lakefmt.Version `json:"version,omitempty"`
	Cursor  RedactionCursor `json:"cursor,omitzero"`
}

// Awaits reports whether a hold has yet to pass the redaction's commits. A materialized view must also
// hear of an erasure whose rows were deleted long ago, and says that it has by moving its hold to the erasure's ID.
func (r *Redaction) Awaits(name string, hold lakefmt.Instant) bool {
	isView := strings.HasPrefix(name, lakefmt.ViewMark+" ")
	return r.Stage == lakefmt.Compacting && (hold < r.Changed || isView && r.Keys > 0 && hold < r.ID)
}

// RedactionCursor is the last commit, file group and object that a stage is done with.
type RedactionCursor struct {
	Commit lakefmt.Instant `json:"commit,omitempty"`
	Group  uint64          `json:"group,omitempty"`
	Object string          `json:"object,omitempty"`
}

// MaxRedactions is how many may be under way at once, and how many receipts are kept.
const MaxRedactions = 100

// Redaction returns one by its ID, or nil.
func (s *State) Redaction(id lakefmt.Instant) *Redaction {
	if i := slices.IndexFunc(s.Redactions, func(r Redaction) bool { return r.ID == id }); i >= 0 {
		return &s.Redactions[i]
	}
	return nil
}

// Redacting returns those that are not finished, oldest first.
func (s *State) Redacting() []Redaction {
	return without(s.Redactions, func(r Redaction) bool { return r.Stage == lakefmt.Finished })
}

// Revising reports whether history is partly written anew, so that the feed and the rows may not agree.
func (s *State) Revising() bool {
	return slices.ContainsFunc(s.Redactions, func(r Redaction) bool { return r.Stage == lakefmt.Revising })
}

// Revision is a step of a redaction, which begins with one that has no ID. Any of its other parts may be absent.
type Revision struct {
	Redaction
	// Secret is for a table that has none yet.
	Secret []byte `json:"secret,omitempty"`
	// Restart makes the cut.
	Restart *Restart `json:"restart,omitempty"`
	// Shard, Pack, File and Letters each replace an object. A pack that replaces none takes the oldest commits.
	Shard   *RevisedShard `json:"shard,omitempty"`
	Pack    *Pack         `json:"pack,omitempty"`
	File    *RevisedFile  `json:"file,omitempty"`
	Letters *LetterEdit   `json:"letters,omitempty"`
	// Notices and Successors replace the state's, since either may name a key.
	Notices    []lakefmt.Notice `json:"notices,omitempty"`
	Successors []Succession     `json:"successors,omitempty"`
}

// Restart has Iceberg and Delta begin again, as if they had been turned off and on. Their old versions list old files, and their bounds.
type Restart struct {
	// Details describes all parts of the snapshot Sequence, and no others.
	Sequence int64    `json:"sequence,omitempty"`
	Details  blob.Ref `json:"details,omitzero"`
}

// RevisedShard replaces a shard of the index with another, or with none.
type RevisedShard struct {
	Old blob.Ref      `json:"old"`
	New []index.Shard `json:"new,omitempty"`
}

// RevisedFile replaces a base file that only our own history reads. If that is a retired group's last slice, it takes in the logs too.
type RevisedFile struct {
	Group uint64 `json:"group"`
	StandIn
	Gaps []int64 `json:"gaps,omitempty"`
}

// StandIn is an upload that is read in place of a group's base file of an instant.
type StandIn struct {
	Instant lakefmt.Instant `json:"instant"`
	Object  string          `json:"object"`
}

func (v *Revision) apply(s *State) {
	// Work that was prepared before might bring the values back, or act on a stage that has passed.
	s.Fence, s.Reshaped = s.Version, s.Version
	s.Rebuild = s.Rebuild.Restarted()
	s.keepRedaction(v.Redaction)
	if s.Secret == nil {
		s.Secret = v.Secret
	}
	if v.Restart != nil {
		s.Redacted, s.Rewrite = max(s.Redacted, v.Cut), nil
		v.Restart.apply(s)
	}
	if v.Shard != nil {
		v.Shard.apply(s)
	}
	if v.Pack != nil {
		v.Pack.replace(s)
	}
	if v.File != nil {
		v.File.apply(s)
	}
	if v.Letters != nil {
		v.Letters.apply(s)
	}
	if v.Notices != nil {
		s.Notices = v.Notices
	}
	if v.Successors != nil {
		s.Successors = v.Successors
	}
}

func (s *State) keepRedaction(r Redaction) {
	r.ID, r.Saved, r.Version = cmp.Or(r.ID, s.Instant), s.Instant, s.Version
	s.Redactions = slices.Clone(s.Redactions)
	kept := s.Redaction(r.ID)
	if kept == nil || kept.Stage != r.Stage {
		r.Entered, r.Cursor = s.Version, RedactionCursor{}
	}
	if r.Stage == lakefmt.Finished {
		s.Masking.Clear = without(s.Masking.Clear, func(column string) bool { return r.Masks.Of(column) == s.Config.Mask.Of(column) })
		r = Redaction{Receipt: r.Receipt}
		r.Completed = s.Instant
	}
	if kept != nil {
		*kept = r
		return
	}
	if len(s.Redactions)-len(s.Redacting()) >= MaxRedactions {
		oldest := slices.IndexFunc(s.Redactions, func(r Redaction) bool { return r.Stage == lakefmt.Finished })
		s.Redactions = slices.Delete(s.Redactions, oldest, oldest+1)
	}
	s.Redactions = append(s.Redactions, r)
}

func (r *Restart) apply(s *State) {
	v := &s.Views
	for format, series := range v.Series {
		if series.On() {
			v.Series = with(v.Series, format, Series{Configured: s.Instant, Last: series.Last}, true)
		}
	}
	v.prune()
	for i, p := range v.Parts {
		if p.From <= r.Sequence {
			v.Parts[i] = new(*p)
			v.Parts[i].Details = r.Details
		}
	}
}

// HasShard reports whether the index has a shard.
func (s *State) HasShard(ref blob.Ref) bool {
	return slices.ContainsFunc(s.Runs, func(run index.Run) bool {
		return slices.ContainsFunc(run.Shards, func(shard index.Shard) bool { return shard.Ref == ref })
	})
}

func (r *RevisedShard) apply(s *State) {
	s.Runs = slices.Clone(s.Runs)
	for i := range s.Runs {
		run := &s.Runs[i]
		if at := slices.IndexFunc(run.Shards, func(shard index.Shard) bool { return shard.Ref == r.Old }); at >= 0 {
			run.Shards = slices.Concat(run.Shards[:at], r.New, run.Shards[at+1:])
		}
	}
	s.Runs = without(s.Runs, func(run index.Run) bool { return len(run.Shards) == 0 })
}

func (p *Pack) replace(s *State) {
	at := slices.IndexFunc(s.Packs, func(old Pack) bool { return old.First == p.First })
	if at < 0 {
		p.apply(s)
		return
	}
	s.Packs = slices.Clone(s.Packs)
	s.Packs[at] = *p
}

func (f *RevisedFile) apply(s *State) {
	s.Groups = slices.Clone(s.Groups)
	g := s.edit(f.Group)
	if n := len(g.Logs); g.Retired != 0 && n > 0 && g.Logs[n-1].Instant == f.Instant {
		g.Bases, g.Logs = []Base{{Instant: f.Instant, Done: f.Instant, Bytes: g.Bytes}}, nil
	}
	g.StandIns = append(without(g.StandIns, func(in StandIn) bool { return in.Instant == f.Instant }), f.StandIn)
	if f.Gaps != nil {
		g.Gaps = f.Gaps
	}
}

// standIn returns the upload that is read in place of a base file, or "".
func (g *Group) standIn(instant lakefmt.Instant) string {
	for _, in := range g.StandIns {
		if in.Instant == instant {
			return in.Object
		}
	}
	return ""
}

// Places returns a function that gives, call by call, the place that each row of the group's last slice had before any erasure.
// The feed numbers the deletes of a dropped group by them, so its cursors stay good.
func (g *Group) Places() func() int64 {
	place, gaps := int64(-1), g.Gaps
	return func() int64 {
		for place++; len(gaps) > 0 && gaps[0] == place; gaps = gaps[1:] {
			place++
		}
		return place
	}
}

// Equal reports whether two successions are the same.
func (e Succession) Equal(other Succession) bool {
	return e.From == other.From && e.To == other.To && bytes.Equal(e.Last, other.Last)
}
