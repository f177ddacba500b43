// Package timeline encodes the metadata of a Hudi table, version 8: its timeline, history and properties.
// It does no I/O. Keys are relative to the table's folder.
package timeline

import (
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// The fixed places in a table's folder.
const (
	PropertiesKey  = metaFolder + "hoodie.properties"
	TimelineFolder = metaFolder + "timeline/"
	HistoryFolder  = TimelineFolder + "history/"

	metaFolder = ".hoodie/"
)

// Action is the last part of a timeline file's name.
type Action string

// The actions. A compaction is requested as ActionCompaction and completes as ActionCommit.
const (
	ActionDeltaCommit Action = "deltacommit"
	ActionReplace     Action = "replacecommit"
	ActionCompaction  Action = "compaction"
	ActionCommit      Action = "commit"
	ActionClean       Action = "clean"
)

// TimelineFile identifies a file of the active timeline. With Completed zero it is a requested one.
type TimelineFile struct {
	Action               Action
	Requested, Completed lakefmt.Instant
}

// Key is the file's place in the table's folder.
func (f TimelineFile) Key() string {
	key := f.Requested.Append(append(make([]byte, 0, 96), TimelineFolder...))
	if f.Completed == 0 {
		return string(key) + "." + string(f.Action) + ".requested"
	}
	return string(f.Completed.Append(append(key, '_'))) + "." + string(f.Action)
}

// ParseTimelineFile accepts exactly the keys that TimelineFile.Key gives.
func ParseTimelineFile(key string) (TimelineFile, bool) {
	times, action, _ := strings.Cut(strings.TrimPrefix(key, TimelineFolder), ".")
	requested, completed, _ := strings.Cut(times, "_")
	f := TimelineFile{Action: Action(strings.TrimSuffix(action, ".requested"))}
	f.Requested, _ = lakefmt.ParseInstant(requested)
	f.Completed, _ = lakefmt.ParseInstant(completed)
	switch f.Action {
	case ActionDeltaCommit, ActionReplace, ActionCompaction, ActionCommit, ActionClean:
		if f.Key() == key {
			return f, true
		}
	}
	return TimelineFile{}, false
}
