package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// rewriteEvery keeps most seeds to one form of the table. It shares no factor with the other shares.
const rewriteEvery = 7

// drawRewrites gives some worlds an operator who runs apply --rewrite.
func (s *scenario) drawRewrites(seed uint64) {
	s.rewrites = seed%rewriteEvery < 2 && s.format1Share == 0
}

// drawForm returns a rewrite under which each row keeps its text, so that the ledger and the model still hold.
// As JSON an id has the same digits too, but the engine takes that for a new key.
func (s *scenario) drawForm(config *lakefmt.Config, columns *schema.Schema) (kind string, _ lake.Rewrite) {
	form := lake.Rewrite{Config: config, Types: map[string]lake.Retype{}}
	retype := func(name string, other schema.Kind) {
		if columns.Columns[columns.Index(name)].Type.Kind != schema.Int64 {
			other = schema.Int64
		}
		form.Types[name] = lake.Retype{Type: schema.Type{Kind: other}}
	}
	byID := lakefmt.PartitionField{Name: "id"}
	kind = pick(s.rng, "type", "partition", "partition", "key", "key", "table type")
	switch last := len(config.Partition) - 1; {
	case kind == "table type" && config.Type == lakefmt.CopyOnWrite:
		config.Type = lakefmt.MergeOnRead
	case kind == "table type":
		config.Type, config.Logging = lakefmt.CopyOnWrite, lakefmt.DataBeforeAfter
	case kind == "key" && !slices.Contains(config.Partition, byID):
		retype("id", schema.Object)
	// What an overwrite replaces depends on the partitioning.
	case kind == "partition" && !s.source.operations && last >= 0 && config.Partition[last] == byID:
		config.Partition = config.Partition[:last]
	case kind == "partition" && !s.source.operations && columns.Columns[columns.Index("id")].Type.Kind == schema.Int64:
		config.Partition = append(config.Partition, byID)
	case s.source.ordering != byPrecombine:
		kind = "type"
		retype("at", schema.String)
	default:
		kind = "nothing"
	}
	return kind, form
}

// rewrite often stops short, and leaves the rest to compactors.
func (s *scenario) rewrite(a *actor) {
	r := s.replica()
	view := s.view(r, s.config.Retain)
	if view == nil || len(view.Schema().Columns) == 0 {
		return
	}
	kind, form := s.drawForm(view.Config(), view.Schema())
	report, err := r.table.Rewrite(r.ctx, form, lakefmt.RunOptions{Budget: pick(s.rng, 0, 0, time.Nanosecond, 50*time.Millisecond)})
	s.tolerateSettings(describe(err, "rewrite"))
	if err == nil && !report.More {
		s.count("rewrite: " + kind)
	}
	for runs := pick(s.rng, 0, 2, 6); report.More && runs > 0 && a.waitUntil(time.Now().Add(s.jitter())); runs-- {
		_ = s.upkeep(s.replica(), (*lake.Table).Compact, lakefmt.RunOptions{Force: true, Budget: pick(s.rng, 0, 50*time.Millisecond)})
	}
}

// overtaken reports the refusal of a call that was made for a form which the table no longer has.
func (w *world) overtaken(err error) bool {
	return w.rewrites && err != nil && (strings.Contains(err.Error(), "apply --rewrite") || strings.Contains(err.Error(), "in a copy_on_write table"))
}

// endedByNewKey reports a refusal to read across a new key.
func (w *world) endedByNewKey(err error) bool {
	return w.ledger.rekeyed != 0 && errors.Is(err, lakefmt.ErrConflict) && strings.Contains(err.Error(), "new keys")
}

// followNewKey takes down the commit with no changes that starts the feed again.
func (l *ledger) followNewKey(view *lake.View) {
	if first, _ := view.Earliest(); first > l.newest().instant {
		l.commits, l.rekeyed = append(l.commits, commit{instant: first, rows: l.newest().rows}), first
		l.views.folder.Rekeyed = true
	}
}
