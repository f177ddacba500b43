package state

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// SourceSnapshot is the last snapshot that a source table has sent, other than an incremental one.
type SourceSnapshot struct {
	Log    uint64 `json:"log,omitempty"`
	Time   int64  `json:"time,omitempty"`
	Server uint32 `json:"server,omitempty"`
	// Repeated means that the table had rows of the source already, and those that it lacks have yet to be removed.
	// The rest is kept only until then.
	Repeated bool   `json:"repeated,omitempty"`
	Name     string `json:"name,omitempty"`
	// Began is the entry that had its first row. Zero means this one.
	Began lakefmt.Instant `json:"began,omitempty"`
	// Ended means that its last row has come, and AdHoc that it was taken amid the stream. Refused means that a row was not applied.
	Ended      bool        `json:"ended,omitempty"`
	AdHoc      bool        `json:"ad_hoc,omitempty"`
	Refused    bool        `json:"refused,omitempty"`
	Partitions []Partition `json:"partitions,omitempty"`
	// Unmet counts the table's earlier rows, of any source, that have had no event since. An entry adds to it.
	Unmet int64 `json:"unmet,omitempty"`
}

// Partition is a snapshot's way through one partition of a topic.
type Partition struct {
	Stream uint64 `json:"stream"`
	// Start is one more than the offset of its first row there, or zero. Through means that no more rows will come there.
	Start   int64 `json:"start,omitempty"`
	Through bool  `json:"through,omitempty"`
}

// Partition returns what is known of a stream, which may be nothing.
func (s *SourceSnapshot) Partition(stream uint64) Partition {
	if i := slices.IndexFunc(s.Partitions, func(p Partition) bool { return p.Stream == stream }); i >= 0 {
		return s.Partitions[i]
	}
	return Partition{Stream: stream}
}

// SetPartition changes no memory that other states share.
func (s *SourceSnapshot) SetPartition(p Partition) {
	s.Partitions = append(without(s.Partitions, func(old Partition) bool { return old.Stream == p.Stream }), p)
}

func (s SourceSnapshot) differs(other SourceSnapshot) bool {
	s.Unmet = other.Unmet
	return !reflect.DeepEqual(s, other)
}

// follow completes an entry's snapshot from the state's.
func (s *SourceSnapshot) follow(old *SourceSnapshot, now lakefmt.Instant) {
	if !s.Repeated {
		return
	}
	if s.Began != 0 {
		s.Unmet += old.Unmet
	}
	s.Began = cmp.Or(s.Began, now)
}
