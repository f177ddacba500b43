package state

import (
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Rebuilt is a finished rebuild.
type Rebuilt struct {
	Began   lakefmt.Instant `json:"began"`
	Instant lakefmt.Instant `json:"instant"`
	// Rekeyed and Repartitioned mean that record keys and partition paths are spelled anew. Key and Partition were the table's before.
	Rekeyed       bool                     `json:"rekeyed,omitempty"`
	Repartitioned bool                     `json:"repartitioned,omitempty"`
	Key           []string                 `json:"key,omitempty"`
	Partition     []lakefmt.PartitionField `json:"partition,omitempty"`
	// Deeper and Shallower mean that the new partition folders lie inside the old ones, or around them.
	Deeper    bool `json:"deeper,omitempty"`
	Shallower bool `json:"shallower,omitempty"`
	// OtherType means that the table has gone from merge-on-read to copy-on-write, or back.
	OtherType bool `json:"other_type,omitempty"`
	// Masked means that masks have changed what identifies or places a row. Older keys and paths cannot be masked, so history ends.
	Masked bool `json:"masked,omitempty"`
}

// Switches reports whether other engines must learn of a new key, partitioning or table type. A nil Rebuilt does not.
func (r *Rebuilt) Switches() bool { return r != nil && (r.Rekeyed || r.Repartitioned || r.OtherType) }

// LastRebuilt returns the instant of the last rebuild that passes a test, or zero.
func (s *State) LastRebuilt(test func(*Rebuilt) bool) lakefmt.Instant {
	for i := range slices.Backward(s.Rebuilt) {
		if test(&s.Rebuilt[i]) {
			return s.Rebuilt[i].Instant
		}
	}
	return 0
}

// Rekeyed is the instant since which the table has its record keys, or zero.
func (s *State) Rekeyed() lakefmt.Instant {
	return s.LastRebuilt(func(r *Rebuilt) bool { return r.Rekeyed })
}

// Repartitioned is the instant since which the table has its partition paths, or zero.
func (s *State) Repartitioned() lakefmt.Instant {
	return s.LastRebuilt(func(r *Rebuilt) bool { return r.Repartitioned })
}

// Reconcile edits a writer's settings that are from before a rebuild, or ahead of one, so that it can carry on.
// They take the table's partitioning, type and declarations. A key cannot be mended so, since the writer has decoded by it.
func (s *State) Reconcile(config *lakefmt.Config) {
	if s.Rebuild == nil && s.Rebuilt == nil {
		return
	}
	was := func(r Rebuilt) bool { return slices.Equal(r.Partition, config.Partition) }
	if slices.ContainsFunc(s.Rebuilt, was) || s.Rebuild != nil && slices.Equal(s.Rebuild.Target.Partition, config.Partition) {
		config.Partition = slices.Clone(s.Config.Partition)
	}
	changesType := s.LastRebuilt(func(r *Rebuilt) bool { return r.OtherType }) != 0 || s.Rebuild != nil && s.Rebuild.Effect(s).OtherType
	if changesType && cmp.Or(config.Type, lakefmt.MergeOnRead) != cmp.Or(s.Config.Type, lakefmt.MergeOnRead) {
		config.Type = s.Config.Type
	}
	if changesType && s.CopyOnWrite() {
		config.Logging = s.Config.Logging
	}
	for _, column := range s.Schema().Columns {
		asked, declared := config.Columns[column.Name]
		t, _ := schema.ParseType(asked.Type)
		behind := column.From != "" && column.Encoding != schema.Canonical && (!declared || t.String() == column.From)
		ahead := declared && s.Rebuild != nil && s.Rebuild.Types[column.Name].Type.Equal(t)
		if stored, ok := s.Config.Columns[column.Name]; (behind || ahead) && asked != stored {
			config.Columns = with(config.Columns, column.Name, stored, ok)
		}
	}
	if len(config.Columns) == 0 {
		config.Columns = nil
	}
}

// CopyOnWriteAt reports whether that was the table's type when an instant was published.
func (s *State) CopyOnWriteAt(instant lakefmt.Instant) bool {
	copies := s.CopyOnWrite()
	for i := range s.Rebuilt {
		if r := &s.Rebuilt[i]; r.OtherType && r.Instant > instant {
			copies = !copies
		}
	}
	return copies
}

// Forgotten is the instant before which the table's history is to go, whatever the retention, or zero.
func (s *State) Forgotten() lakefmt.Instant { return s.LastRebuilt(s.forgets) }

// forgets reports a rebuild before which rows cannot be redacted. An erasure knows only the present keys.
func (s *State) forgets(r *Rebuilt) bool {
	return r.Masked || r.Rekeyed && slices.ContainsFunc(s.Redactions, func(e Redaction) bool { return e.Keys > 0 && e.ID > r.Instant })
}

// Hurried returns the instant of a rebuild whose old files must leave the partition folders at once and have not yet, or zero.
func (s *State) Hurried() lakefmt.Instant {
	return s.LastRebuilt(func(r *Rebuilt) bool { return (s.forgets(r) || r.Shallower) && r.Instant > s.Bounds.Timeline })
}

// nests reports whether the folders of one partitioning lie inside those of another.
func nests(inner, outer []lakefmt.PartitionField) bool {
	sameName := func(a, b lakefmt.PartitionField) bool { return a.Name == b.Name }
	return len(outer) > 0 && len(inner) > len(outer) && slices.EqualFunc(inner[:len(outer)], outer, sameName)
}
