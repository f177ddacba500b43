package journal

import "github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"

// Marker is the last object that publishing a step creates. Once it exists, this step and all
// before it are published. It is empty for a step that Hudi's readers do not see.
func (s Step) Marker() string {
	switch timeline := s.After.Timeline; {
	case s.Entry.Plan != nil:
		return hudi.TimelineFile{Action: hudi.ActionCompaction, Requested: s.Entry.Instant}.Key()
	case s.Entry.Archive != nil:
		key, _ := hudi.Manifest(s.After.Manifest, nil)
		return key
	case len(timeline) > len(s.Before.Timeline):
		return timeline[len(timeline)-1].File().Key()
	}
	return ""
}
