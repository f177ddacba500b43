package ingest

import (
	"cmp"
	"context"
	"slices"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest/tables"
)

// checkTargets refuses the whole request if its caller may not write one of the tables that it has records for.
// The lake would refuse that table alone, after the others had committed.
func (j *job) checkTargets(ctx context.Context) error {
	caller := access.From(ctx)
	for _, t := range j.targets {
		if slices.ContainsFunc(j.decoders, func(d *decoder) bool { return d.batches[t] != nil }) {
			if err := caller.CheckWrite(t.handle.Name()); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckTopic fails unless the caller may write the table of a topic's records, or the one that their request names.
// Where several source tables share the topic, the others are checked once the records are decoded.
func (s *Service) CheckTopic(ctx context.Context, topic, table string) error {
	return access.From(ctx).CheckWrite(cmp.Or(table, s.tables.Route(topic), tables.NameAfter(topic)))
}
