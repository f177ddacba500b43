package state

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Views is what the formats beside the primary one publish: a short history of snapshots, which they share.
type Views struct {
	// Sequence is the newest snapshot's number. It keeps rising when formats are turned off and on, so no number is used twice.
	Sequence int64 `json:"sequence,omitempty"`
	// Snapshots holds those that some format keeps, oldest first. Parts holds all that they list.
	Snapshots []*Snapshot               `json:"snapshots,omitempty"`
	Parts     []*Part                   `json:"parts,omitempty"`
	Series    map[lakefmt.Format]Series `json:"series,omitempty"`
}

// Snapshot is the table as its closed ranges and finished services left it after one entry.
type Snapshot struct {
	// Version and Time are those of the snapshot's own entry, and are not stored in it. Basis is the entry that it was taken after.
	Sequence int64           `json:"sequence"`
	Version  lakefmt.Version `json:"version,omitempty"`
	Time     lakefmt.Instant `json:"time,omitempty"`
	Basis    lakefmt.Version `json:"basis"`
	// Instant is the newest commit in it. Floor is the highest Bounds.Timeline that leaves its base files in place.
	Instant lakefmt.Instant `json:"instant"`
	Floor   lakefmt.Instant `json:"floor"`
	// Schema is a position in State.Schemas.
	Schema   int    `json:"schema"`
	Rows     int64  `json:"rows"`
	Location string `json:"location"`
	NoHints  bool   `json:"no_hints,omitempty"`
	Feed     bool   `json:"feed,omitempty"`
}

// Part is a file group's slice, as the snapshots from From up to Until list it. Until is zero while the newest does.
type Part struct {
	Group uint64 `json:"group"`
	// Base and Log are the instants of the slice's base file and of its last log, if it has any.
	Base lakefmt.Instant `json:"base"`
	Log  lakefmt.Instant `json:"log,omitempty"`
	// Patched means that it has a patch file, which Schema wrote.
	Patched bool `json:"patched,omitempty"`
	Schema  int  `json:"schema,omitempty"`

	From  int64 `json:"from,omitempty"`
	Until int64 `json:"until,omitempty"`
	// Details is the frame that describes its files. Masks follow that.
	Details blob.Ref `json:"details,omitzero"`
}

// PatchFolder holds the patch files. Each name starts with the snapshot that it was written for.
const PatchFolder = blob.Private + "patches/"

// PatchKey follows from all that fixes the file's rows, so that publishers who race or follow each other share the file.
func (t Identity) PatchKey(p *Part) string {
	content, _ := binary.Append(nil, binary.LittleEndian, []uint64{t.ID, p.Group, uint64(p.Base), uint64(p.Log), uint64(p.Schema)})
	return patchKey(p.From, xxhash.Sum64(content))
}

func patchKey(sequence int64, hash uint64) string {
	return fmt.Sprintf("%s%d-%016x.parquet", PatchFolder, sequence, hash)
}

// ParsePatchKey returns the snapshot that a patch file was written for.
func ParsePatchKey(key string) (sequence int64, ok bool) {
	var hash uint64
	_, err := fmt.Sscanf(key, PatchFolder+"%d-%16x.parquet", &sequence, &hash)
	return sequence, err == nil && key == patchKey(sequence, hash)
}

// Snapshot returns one that is kept, or nil.
func (v *Views) Snapshot(sequence int64) *Snapshot {
	i, ok := slices.BinarySearchFunc(v.Snapshots, sequence, func(s *Snapshot, n int64) int { return cmp.Compare(s.Sequence, n) })
	if !ok {
		return nil
	}
	return v.Snapshots[i]
}

// PartsOf returns what a snapshot lists, by group.
func (v *Views) PartsOf(sequence int64) []*Part {
	parts := without(v.Parts, func(p *Part) bool { return !p.in(sequence) })
	slices.SortFunc(parts, func(a, b *Part) int { return cmp.Compare(a.Group, b.Group) })
	return parts
}

func (p *Part) in(sequence int64) bool {
	return p.From <= sequence && (p.Until == 0 || sequence < p.Until)
}

// NewSnapshot commits the next snapshot, and decides a version of it for each of Formats.
type NewSnapshot struct {
	Snapshot
	// Formats have all published their last version.
	Formats []lakefmt.Format `json:"formats"`
	// Parts replace those of the same groups in the snapshot before, and the groups in Gone leave.
	Parts   []Part   `json:"parts,omitempty"`
	Gone    []uint64 `json:"gone,omitempty"`
	Details blob.Ref `json:"details,omitzero"`
}

func (n *NewSnapshot) apply(s *State) {
	v, snapshot := &s.Views, n.Snapshot
	snapshot.Version, snapshot.Time = s.Version, s.Instant
	v.Sequence, v.Snapshots = n.Sequence, append(slices.Clip(v.Snapshots), &snapshot)
	ends := map[uint64]bool{}
	for _, id := range n.Gone {
		ends[id] = true
	}
	for _, p := range n.Parts {
		ends[p.Group] = true
	}
	v.Parts = slices.Clone(v.Parts)
	for i, p := range v.Parts {
		if p.Until == 0 && ends[p.Group] {
			v.Parts[i] = new(*p)
			v.Parts[i].Until = n.Sequence
		}
	}
	for _, p := range n.Parts {
		p.From, p.Details = n.Sequence, n.Details
		v.Parts = append(v.Parts, &p)
	}
	for _, format := range n.Formats {
		v.Series = with(v.Series, format, v.Series[format].extended(v, s.Instant-s.viewWindow()), true)
	}
	v.prune()
}

// prune forgets what no format keeps. While any is on, the newest snapshot stays, since the next is built from it.
func (v *Views) prune() {
	kept := map[int64]bool{}
	for _, series := range v.Series {
		kept[v.Sequence] = kept[v.Sequence] || series.On()
		for _, sequence := range series.Sequences {
			kept[sequence] = true
		}
	}
	v.Snapshots = without(v.Snapshots, func(s *Snapshot) bool { return !kept[s.Sequence] })
	v.Parts = without(v.Parts, func(p *Part) bool {
		return !slices.ContainsFunc(v.Snapshots, func(s *Snapshot) bool { return p.in(s.Sequence) })
	})
}

// addViewNeeds adds the objects that the kept snapshots need, beside base files.
func (s *State) addViewNeeds(needed map[string]bool) {
	for _, p := range s.Views.Parts {
		needed[p.Details.Object] = true
		if p.Patched {
			needed[s.Table.PatchKey(p)] = true
		}
	}
}

// LimitForViews lowers bounds, so that they keep the base files of every snapshot, and the changes that Delta's feed has yet to publish.
func (s *State) LimitForViews(b Bounds) Bounds {
	for _, snapshot := range s.Views.Snapshots {
		b.Timeline = min(b.Timeline, snapshot.Floor)
	}
	for _, sequence := range s.Views.Series[lakefmt.Delta].Sequences {
		if s.Config.Publish.HasDeltaFeed() || s.Newest(lakefmt.Delta).Feed {
			b.Changes = min(b.Changes, s.Views.Snapshot(sequence).Instant)
		}
	}
	return b
}

// SameTypes reports whether the files of one schema hold their columns as a later one declares them.
// Outside a rebuild a type only widens and a field is renamed only once, so the schemas between them do not matter.
func (s *State) SameTypes(from, to int) bool {
	rebuilt := func(r *Rebuilt) bool {
		return s.Schemas[from].Instant < r.Instant && r.Instant <= s.Schemas[to].Instant
	}
	return from >= to || s.LastRebuilt(rebuilt) == 0 && Extends(s.Schemas[to].Schema, s.Schemas[from].Schema)
}

// Extends reports whether a later schema only adds columns to an earlier one, or gives a type to one that had none.
func Extends(later, earlier *schema.Schema) bool {
	for i := range earlier.Columns {
		was, now := &earlier.Columns[i], &later.Columns[i]
		if was.Type.Kind != schema.Unknown && (!was.Type.Equal(now.Type) || was.Field != now.Field) {
			return false
		}
	}
	return true
}

// Unlisted reports whether Iceberg or Delta needs a copy of a slice's base file, because that has older column types than the table.
func (s *State) Unlisted(slice Slice) bool {
	return s.Views.On() && slice.Base.Instant != 0 && !s.SameTypes(s.SchemaIndex(slice.Base.Instant), len(s.Schemas)-1)
}
