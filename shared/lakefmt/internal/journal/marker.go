package journal

import "github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"

// Marker is the last object that publishing a step creates. Once it exists, this step and all
// before it are published. It is empty for a step that Hudi's readers do not see.
func (s Step) Marker() string {
	switch actions := s.After.Timeline; {
	case s.Entry.Plan != nil:
		return timeline.TimelineFile{Action: timeline.ActionCompaction, Requested: s.Entry.Instant}.Key()
	case s.Entry.Archive != nil:
		key, _ := timeline.Manifest(s.After.Manifest, nil)
		return key
	case len(actions) > len(s.Before.Timeline):
		return actions[len(actions)-1].File().Key()
	}
	return ""
}
