package hudi

import (
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Objects lists what a state has published, beside its data files.
type Objects struct {
	// Markers make the table and its instants visible. Files are what those refer to.
	Markers, Files []string
	// Possible may not exist.
	Possible []string
}

// PropertiesKey names the object by which Hudi's readers know a table.
const PropertiesKey = timeline.PropertiesKey

// ObjectsOf leaves out the markers of the publications that are pending.
func ObjectsOf(s *state.State) (o Objects) {
	if len(s.Schemas) == 0 {
		return o
	}
	pending := map[string]bool{}
	for _, p := range s.Pending {
		pending[p.Action] = true
	}
	if s.Schemas[0].Instant <= s.PublishedThrough() {
		o.Markers, o.Files = []string{PropertiesKey}, []string{EmptyCDC}
	}
	for _, action := range s.Finished() {
		for _, file := range TimelineFiles(s, action) {
			o.Markers = append(o.Markers, file.Key())
		}
		o.Possible = append(o.Possible, CDCKey(action.Instant))
	}
	for _, p := range s.Pending {
		// Until a clean is published, readers may still ask for what it removes.
		for _, file := range p.Removed {
			o.Possible = append(o.Possible, file.Key())
		}
		if p.Action == state.ActionCompaction && !pending[state.ActionPlan] {
			o.Markers = append(o.Markers, PlanFile(s, p.Instant).Key())
		}
	}
	if s.Plan != nil && !pending[state.ActionPlan] {
		o.Markers = append(o.Markers, PlanFile(s, s.Plan.Instant).Key())
	}
	for _, archive := range s.History {
		o.Files = append(o.Files, timeline.HistoryFile(archive).Key())
	}
	if manifest, _ := Manifest(s); s.Manifest > 0 && !pending[state.ActionArchive] {
		o.Markers = append(o.Markers, manifest)
	}
	for _, g := range s.Groups {
		key, _ := timeline.PartitionMeta(g.Partition, 0)
		o.Possible = append(o.Possible, key)
	}
	return o
}
