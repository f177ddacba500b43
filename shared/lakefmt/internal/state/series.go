package state

import (
	"cmp"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// ViewFormats lists the formats that publish snapshots.
var ViewFormats = []lakefmt.Format{lakefmt.Iceberg, lakefmt.Delta}

// maxVersions caps a format's history, since Iceberg repeats all of that in each version.
const maxVersions = 100

// Series is one format's versions. It gets the next only once it has published the last,
// so one that fails holds back no other, and takes in all that it missed with one version.
type Series struct {
	// Configured is when the format was turned on, or its feed on or off. It is zero while the format is off.
	Configured lakefmt.Instant `json:"configured,omitempty"`
	// Last is the number of the newest version, and Since that of the first since the format was turned on.
	Since int64 `json:"since,omitempty"`
	Last  int64 `json:"last,omitempty"`
	// Sequences has the snapshot of each version that is kept. It ends with that of Last.
	Sequences []int64 `json:"sequences,omitempty"`
}

// On reports whether the table's settings name the format.
func (r Series) On() bool { return r.Configured != 0 }

// On reports whether any format is.
func (v *Views) On() bool {
	return slices.ContainsFunc(ViewFormats, func(format lakefmt.Format) bool { return v.Series[format].On() })
}

// Number returns the version of the ith of Sequences.
func (r Series) Number(i int) int64 { return r.Last - int64(len(r.Sequences)-1-i) }

// extended adds a version for the newest snapshot, and drops those that were replaced by a cutoff.
// The one before always stays: readers see it until the new one is published.
func (r Series) extended(v *Views, cutoff lakefmt.Instant) Series {
	if len(r.Sequences) == 0 && r.Last > 0 {
		r.Last++ // The gap keeps a reader from taking the new version for a change to the old.
	}
	r.Last++
	r.Since, r.Sequences = cmp.Or(r.Since, r.Last), append(slices.Clip(r.Sequences), v.Sequence)
	for len(r.Sequences) > maxVersions || len(r.Sequences) > 2 && v.Snapshot(r.Sequences[1]).Time <= cutoff {
		r.Sequences = r.Sequences[1:]
	}
	return r
}

// viewWindow is how long a version stays readable once it is replaced, in the unit of instants.
func (s *State) viewWindow() lakefmt.Instant {
	if s.Hurried() != 0 {
		return 0
	}
	return lakefmt.Instant(min(s.Config.Retain.Timeline, s.Config.Retain.Snapshots).Milliseconds())
}

// configureViews comes before the state takes new settings.
func (s *State) configureViews(next lakefmt.PublishPolicy) {
	v, wasOn := &s.Views, s.Views.On()
	for _, format := range ViewFormats {
		switch series, wanted := v.Series[format], slices.Contains(next.Formats, format); {
		case wanted && (!series.On() || format == lakefmt.Delta && next.HasDeltaFeed() != s.Config.Publish.HasDeltaFeed()):
			series.Configured = s.Instant
			v.Series = with(v.Series, format, series, true)
		case !wanted && series.On():
			v.Series = with(v.Series, format, Series{Last: series.Last}, true)
		}
	}
	v.prune()
	if wasOn && !v.On() {
		v.Sequence++ // A snapshot that is being built must not commit, and its patch files become garbage.
	}
}

// Newest returns the snapshot of a format's last version, or nil.
func (s *State) Newest(format lakefmt.Format) *Snapshot {
	sequences := s.Views.Series[format].Sequences
	if len(sequences) == 0 {
		return nil
	}
	return s.Views.Snapshot(sequences[len(sequences)-1])
}

// Unfinished reports whether a format's last version is not known to be published.
func (s *State) Unfinished(format lakefmt.Format) bool {
	newest := s.Newest(format)
	return newest != nil && s.Cursors[format] < newest.Version
}

// Shown returns the snapshot that a format's readers are known to see, or nil.
func (s *State) Shown(format lakefmt.Format) *Snapshot {
	sequences := s.Views.Series[format].Sequences
	if s.Unfinished(format) {
		sequences = sequences[:len(sequences)-1]
	}
	if len(sequences) == 0 {
		return nil
	}
	return s.Views.Snapshot(sequences[len(sequences)-1])
}

// Closed returns an instant through which no write is in the open range, and the newest commit up to then.
func (s *State) Closed() (through, commit lakefmt.Instant) {
	if s.Open.Empty() {
		return s.Instant, s.LastWrite
	}
	return s.Open.First - 1, s.Open.After
}

// Lack is the oldest change that a format's last version does not have.
type Lack struct {
	Since lakefmt.Instant
	// Write is the entry that closed a range, if it is one.
	Write lakefmt.Version
}

// Lacks reports whether a snapshot would give a format anything new. No snapshot holds the open range.
// It is false while every file is being rewritten for a new schema, when a snapshot would only copy them all once more.
func (s *State) Lacks(format lakefmt.Format) (Lack, bool) {
	series, newest := s.Views.Series[format], s.Newest(format)
	through, _ := s.Closed()
	if !series.On() || len(s.Schemas) == 0 || s.Schemas[0].Instant > through || s.Recoding() {
		return Lack{}, false
	}
	if newest == nil {
		lack, _ := s.lackAfter(0)
		lack.Since = max(series.Configured, s.Schemas[0].Instant)
		return lack, true
	}
	lack, found := s.lackAfter(newest.Basis)
	if format == lakefmt.Delta && newest.Feed != s.Config.Publish.HasDeltaFeed() && (!found || series.Configured < lack.Since) {
		return Lack{Since: series.Configured}, true
	}
	return lack, found
}

// lackAfter describes the first action after an entry that changed any file group or the schema.
func (s *State) lackAfter(basis lakefmt.Version) (Lack, bool) {
	for _, a := range s.Timeline[sort.Search(len(s.Timeline), func(i int) bool { return s.Timeline[i].Version > basis }):] {
		switch a.Action {
		case ActionWrite, ActionReplace:
			return Lack{Since: cmp.Or(a.First, a.Instant), Write: a.Version}, true
		case ActionCompaction:
			return Lack{Since: a.Completed}, true
		}
	}
	return Lack{}, false
}

// Expiries looks at a format's old versions that may list files which the table no longer needs, and says
// when the first and the last of them leave the retention. Even then, only a new version drops them.
func (s *State) Expiries(format lakefmt.Format) (first, last lakefmt.Instant, ok bool) {
	sequences := s.Views.Series[format].Sequences
	for i := 1; i < len(sequences); i++ {
		if _, outdated := s.lackAfter(s.Views.Snapshot(sequences[i-1]).Basis); outdated {
			last = s.Views.Snapshot(sequences[i]).Time + s.viewWindow()
			first = cmp.Or(first, last)
		}
	}
	return first, last, first != 0
}
