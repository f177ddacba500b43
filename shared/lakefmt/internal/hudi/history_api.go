package hudi

import "github.com/cdclake/cdclake/shared/lakefmt"

// HistoryFile is one file of the archived timeline.
type HistoryFile struct {
	First lakefmt.Instant `json:"first"`
	Last  lakefmt.Instant `json:"last"`
	Size  int64           `json:"size"`
}

// Key is the file's place in the table's folder.
func (f HistoryFile) Key() string { panic("unbuilt") }

// ParseHistoryFile accepts exactly the keys that HistoryFile.Key gives. Size is zero.
func ParseHistoryFile(key string) (HistoryFile, bool) { panic("unbuilt") }

// Archived is a completed instant with its timeline files' bytes, which may be nil.
type Archived struct {
	TimelineFile
	Metadata, Plan []byte
}

// EncodeHistory returns a history file of instants in requested order.
func EncodeHistory(instants []Archived) ([]byte, error) { panic("unbuilt") }

// Manifest returns the manifest of a given number. Readers take the highest, as there is no _version_.
func Manifest(number uint64, files []HistoryFile) (key string, body []byte) { panic("unbuilt") }

// ParseManifest returns the number in a manifest's key.
func ParseManifest(key string) (uint64, bool) { panic("unbuilt") }
