package hudi

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Objects lists what a state has published, beside its data files.
type Objects struct {
	// Markers make the table and its instants visible. Files are what those refer to.
	Markers, Files []string
	// Possible may not exist.
	Possible []string
	// Properties is the content of PropertiesKey, or nil. It comes from the state, since a later rewrite replaces the stored one.
	Properties []byte
}

// PropertiesKey names the object by which Hudi's readers know a table.
const PropertiesKey = timeline.PropertiesKey

// ObjectsOf leaves out the markers of the publications that are pending.
func ObjectsOf(r datafile.Reader) (o Objects) {
	s, switching := r.State, false
	if len(s.Schemas) == 0 {
		return o
	}
	pending := map[string]bool{}
	for _, p := range s.Pending {
		pending[p.Action] = true
	}
	if s.Schemas[0].Instant <= s.PublishedThrough() {
		o.Properties, o.Files = Properties(r), []string{EmptyCDC}
	}
	if i := slices.IndexFunc(s.Pending, func(p *state.Publication) bool { return p.Rebuilt.Switches() }); i >= 0 && o.Properties != nil {
		o.Properties, switching = closedProperties(s.Pending[i].Instant), true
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
		if g.Retired == 0 && g.Created <= s.PublishedThrough() && !switching && s.PendingAt(g.Created) == nil {
			o.Files = append(o.Files, key)
		} else {
			o.Possible = append(o.Possible, key)
		}
	}
	return o
}
