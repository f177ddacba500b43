package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Ingest is all that some batches did to a table. Any of its parts may be absent.
type Ingest struct {
	Create *Identity       `json:"create,omitempty"`
	Config *lakefmt.Config `json:"config,omitempty"`
	Schema *schema.Schema  `json:"schema,omitempty"`
	// Recode means that other engines cannot read the older files by Schema.
	Recode bool `json:"recode,omitempty"`
	// BeyondDouble lists the bigint columns in which this commit stored a value that a double would round,
	// so that they never widen to one.
	BeyondDouble []int `json:"exact,omitempty"`
	// Masking replaces the state's.
	Masking *Masking `json:"masking,omitempty"`

	Relocate *Relocation `json:"relocate,omitempty"`
	Write    *Write      `json:"write,omitempty"`
	// Keys is what the batches add to the index.
	Keys      *index.Shard `json:"keys,omitempty"`
	Tally     Tally        `json:"tally,omitzero"`
	Watermark *Watermark   `json:"watermark,omitempty"`
	// Sources holds those that the batches had events of.
	Sources []Source `json:"sources,omitempty"`

	Letters *LetterEdit       `json:"letters,omitempty"`
	Waiting *SideFile         `json:"waiting,omitempty"`
	Notices []lakefmt.Notice  `json:"notices,omitempty"`
	Marks   map[string]string `json:"marks,omitempty"`
	Pins    Holds             `json:"pins,omitempty"`
	Seal    *Seal             `json:"seal,omitempty"`
}

// Identity tells a table from any other, also from an earlier one in the same folder.
type Identity struct {
	Name string `json:"name"`
	ID   uint64 `json:"id"`
}

// Tally is what an entry adds to the table's figures.
type Tally struct {
	Replays   int64 `json:"replays,omitempty"`
	Truncated int64 `json:"truncated,omitempty"`
	// SourceTime and Log are the highest of the applied events.
	SourceTime int64  `json:"source_time,omitempty"`
	Log        uint64 `json:"log,omitempty"`
}

// SideFile is an upload of records that are not in the table: Count dead letters, or waiting events.
type SideFile struct {
	blob.Ref
	Count int `json:"count"`
	// Since is the instant of those records that have none of their own. Zero means the entry's.
	Since lakefmt.Instant `json:"since,omitempty"`
}

// LetterEdit replaces some files of dead letters, named by their objects, with one.
type LetterEdit struct {
	Remove []string `json:"remove,omitempty"`
	Add    SideFile `json:"add,omitzero"`
}

func (in *Ingest) apply(s *State) {
	if in.Schema != nil {
		// The commits of a range share one schema, so their rows can be netted as they are.
		s.closeRangeBefore()
	}
	in.applyMasking(s)
	in.applySettings(s)
	if in.Keys != nil {
		s.Runs = append(s.Runs, index.Run{From: s.Version, Through: s.Version, Instant: s.Instant, Shards: []index.Shard{*in.Keys}})
	}
	if in.Keys != nil || in.Write != nil {
		s.Reservation = nil
	}
	if in.Watermark != nil {
		s.Watermark, s.Reshaped = *in.Watermark, s.Version
	}
	if in.Waiting != nil {
		s.Waiting, s.Reshaped = *in.Waiting, s.Version
	}
	if in.Letters != nil {
		in.Letters.apply(s)
	}
	for name, value := range in.Marks {
		s.Marks = with(s.Marks, name, value, value != "")
	}
	s.Pins = in.Pins.over(s.Pins)
	if in.Seal != nil {
		s.Seal, s.Reshaped = in.Seal, s.Version
	}
	s.mergeSources(in.Sources)
	if in.Write != nil && strings.EqualFold(in.Write.Operation, string(lakefmt.OpInsertOverwriteTable)) {
		s.clearWarnings()
	}
	for _, notice := range in.Notices {
		s.raise(notice)
	}
	in.Tally.apply(s)
	if in.Relocate != nil {
		in.Relocate.apply(s)
	}
	if in.Write != nil {
		in.Write.apply(s, in.Pins != nil)
	}
}

func (in *Ingest) applySettings(s *State) {
	if in.Config != nil || in.Schema != nil {
		defer s.forgetOrder(new(*s))
	}
	if in.Create != nil {
		s.Table = *in.Create
	}
	if in.Config != nil {
		s.configureViews(in.Config.Publish)
		// New settings are the remedy that notices ask for. Those that still hold come back.
		s.Config, s.Notices, s.Reshaped = in.Config, nil, s.Version
	}
	if in.Schema != nil {
		s.Schemas = append(s.Schemas, lakefmt.SchemaVersion{Version: s.Version, Instant: s.Instant, Schema: in.Schema})
		s.Reshaped = s.Version
	}
	if in.Recode {
		s.Recoded = s.Instant
	}
	if in.BeyondDouble != nil {
		s.BeyondDouble, s.Reshaped = append(s.BeyondDouble, in.BeyondDouble...), s.Version
	}
}

func (t Tally) apply(s *State) {
	s.Figures.Replays += t.Replays
	s.Figures.Truncated += t.Truncated
	s.Figures.Log = max(s.Figures.Log, t.Log)
	if t.SourceTime != 0 {
		s.Figures.SourceTime, s.Figures.SourceCommit = t.SourceTime, s.Instant
	}
}

func (e *LetterEdit) apply(s *State) {
	removed := func(f SideFile) bool { return slices.Contains(e.Remove, f.Object) }
	at := slices.IndexFunc(s.Letters, removed)
	if at < 0 {
		at = len(s.Letters)
	} else {
		s.Reshaped = s.Version
	}
	s.Letters = without(s.Letters, removed)
	if added := e.Add; added.Count > 0 {
		added.Since = s.Instant
		s.Letters = slices.Insert(s.Letters, at, added)
	}
}

// Holds sets readers' claims on the feed or, as pins, on a moment's rows too. A nil releases one.
type Holds map[string]*lakefmt.Instant

func (h Holds) apply(s *State) { s.Holds = h.over(s.Holds) }

func (h Holds) over(held map[string]lakefmt.Instant) map[string]lakefmt.Instant {
	for name, at := range h {
		if at == nil {
			held = with(held, name, 0, false)
		} else {
			held = with(held, name, *at, true)
		}
	}
	return held
}

// Reservation asks other writers to hold back, for a bounded time, for one that keeps losing.
type Reservation struct {
	Holder uint64 `json:"holder"`
	Millis int64  `json:"millis"`
}

func (r *Reservation) apply(s *State) { s.Reservation = r }

// with returns a copy of m in which name has a value, or is absent.
func with[K comparable, V any](m map[K]V, name K, value V, present bool) map[K]V {
	edited := map[K]V{}
	maps.Copy(edited, m)
	if present {
		edited[name] = value
	} else {
		delete(edited, name)
	}
	return edited
}

// without is slices.DeleteFunc on a copy.
func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}
