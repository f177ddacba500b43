package resolve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// SameConfig compares settings as they are stored.
func SameConfig(a, b *lakefmt.Config) bool {
	if a == b {
		return true
	}
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// Successor checks that a table can take new settings, and returns them as it would store them.
func Successor(s *state.State, wanted *lakefmt.Config) (*lakefmt.Config, error) {
	if wanted == nil {
		return nil, wanted.Validate()
	}
	next := *wanted
	if s.Config != nil {
		next.Source = cmp.Or(next.Source, s.Config.Source)
	}
	inherit(&next, s)
	// A table that has had only dead letters or deletes is not yet bound to a key.
	if len(s.Schemas) == 0 {
		return &next, next.Validate()
	}
	// The partitioning stays, so it is not held to rules that are newer than the table.
	changeable, asked := next, next
	changeable.Partition, asked.Type = nil, wanted.Type
	return &next, cmp.Or(keys.CheckTransforms(s.Config), s.Config.CheckSuccessor(&asked), changeable.Validate(), next.ValidateMasks(), mask.CheckChange(s, next.Mask))
}

// CheckClusterBy refuses a new cluster_by that the table's columns do not allow. A write is
// not held to this: its rows matter more than their order, and the column may yet come.
func CheckClusterBy(s *state.State, next *lakefmt.Config) error {
	if len(s.Schemas) == 0 || slices.Equal(next.ClusterBy, s.Config.ClusterBy) {
		return nil
	}
	if err := s.CheckClusterBy(next.ClusterBy); err != nil {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%w", err)
	}
	return nil
}

// inherit fills in the settings that keep their stored values when they are left out.
func inherit(next *lakefmt.Config, s *state.State) {
	stored := cmp.Or(s.Config, &lakefmt.Config{})
	next.Publish, next.Type = next.Publish.Or(stored.Publish), cmp.Or(next.Type, stored.Type)
	if next.Mask == nil {
		next.Mask = stored.Mask
	} else if len(next.Mask) == 0 {
		next.Mask = nil
	}
	// The usual type has one stored form, so that naming it is no change of settings.
	if next.Type == lakefmt.MergeOnRead {
		next.Type = ""
	}
}

// configure settles the operation and the settings that the batches run under.
func (r *resolver) configure(context.Context) (err error) {
	s, first := r.state, r.requests[0]
	removes := r.op == lakefmt.OpDelete || r.op == lakefmt.OpDeletePartition
	switch {
	case !removes && !r.overwrites() && !slices.Contains([]lakefmt.Operation{lakefmt.OpUpsert, lakefmt.OpInsert, lakefmt.OpBulkInsert}, r.op):
		return lakefmt.Errorf(lakefmt.ErrInvalid, "op %q: use upsert, insert, bulk_insert, delete, insert_overwrite, insert_overwrite_table or delete_partition", r.op)
	case (r.op == lakefmt.OpDeletePartition) != (len(first.Partitions) > 0), len(first.Partitions) > 0 && len(first.Events) > 0:
		return lakefmt.Errorf(lakefmt.ErrInvalid, "op delete_partition takes a partition and no records, and no other op takes a partition")
	case s.Version == 0 && (first.Config == nil || removes):
		_, err := r.table.Existing(s, nil)
		return err
	}
	r.config = s.Config
	if first.Config != nil {
		if r.config, err = r.batchConfig(first.Config); err != nil {
			return err
		}
	}
	if err := keys.CheckTransforms(r.config); err != nil {
		return err
	}
	if !SameConfig(r.config, s.Config) {
		r.draft.Ingest.Config = r.config
	}
	r.draft.Later = r.config.Publish.Interval() > 0 && !slices.ContainsFunc(r.requests, func(q *request) bool { return !q.PublishLater })
	// Spark cannot infer changes from the logs of a replacecommit, so that keeps both images.
	if !r.overwrites() {
		r.images = changeset.ImagesOf(r.config.Logging)
	}
	return nil
}

func (r *resolver) batchConfig(wanted *lakefmt.Config) (*lakefmt.Config, error) {
	config := *wanted
	r.state.Reconcile(&config)
	if stored := r.state.Config; stored != nil {
		config.Mask = stored.Mask.Tightened(config.Mask)
		config.Retain = lakefmt.Retention{
			Changes:   max(config.Retain.Changes, stored.Retain.Changes),
			Snapshots: max(config.Retain.Snapshots, stored.Retain.Snapshots),
			Timeline:  max(config.Retain.Timeline, stored.Retain.Timeline),
		}
	}
	hasRows := func(q *request) bool { return len(q.Events) > 0 || q.Declare != nil }
	if config.LacksKey() && len(r.state.Schemas) == 0 && !slices.ContainsFunc(r.requests, hasRows) {
		inherit(&config, r.state)
		// Records that could not be decoded do not show their key, so the other settings are checked with a stand-in.
		keyed := config
		keyed.Key = []string{"\x00"}
		return &config, keyed.Validate()
	}
	return Successor(r.state, &config)
}
