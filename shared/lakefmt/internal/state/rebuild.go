package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Rebuild writes all of a table's rows again, with other column types, another key or another partitioning.
// They are staged beside live writers, and nothing changes until the entry that is Done.
// Until then the state keeps the rebuild, so that anybody can resume it.
type Rebuild struct {
	// Target gives the key, the partitioning, the table type, the declared columns and any further masks. The other settings stay the table's.
	Target *lakefmt.Config   `json:"target,omitempty"`
	Types  map[string]Retype `json:"types,omitempty"`
	// MaskKey is the fingerprint of the key with which rows are masked on the way.
	MaskKey string        `json:"mask_key,omitempty"`
	Audit   lakefmt.Audit `json:"audit,omitzero"`
	// Began identifies the rebuild, and Saved is its last entry. The state sets both. Attended means that its author wrote that.
	Began    lakefmt.Instant `json:"began,omitempty"`
	Saved    lakefmt.Instant `json:"saved,omitempty"`
	Attended bool            `json:"attended,omitempty"`
	Staging

	// Done is the schema that the table now takes, with the outputs as its only groups.
	Done *schema.Schema `json:"done,omitempty"`
	// Abandoned ends the rebuild with nothing changed. Failure says why, if its author was not there to hear.
	Abandoned bool   `json:"abandoned,omitempty"`
	Failure   string `json:"failure,omitempty"`
}

// Retype is a column's new type, and the encoding by which its values convert.
type Retype struct {
	Type     schema.Type `json:"type"`
	Encoding string      `json:"encoding,omitempty"`
}

// Staging is how far a rebuild has got. An entry with no Basis starts it afresh.
type Staging struct {
	// The rows as of Basis are staged for the groups through Scanned, and then the changes through Through.
	Basis   lakefmt.Instant `json:"basis,omitempty"`
	Scanned uint64          `json:"scanned,omitempty"`
	Through lakefmt.Instant `json:"through,omitempty"`
	// Masks are the table's at the basis.
	Masks lakefmt.Masks `json:"masks,omitempty"`
	// Indexed is the entry through which the old index is carried over. Only a new key needs that.
	Indexed lakefmt.Instant `json:"indexed,omitempty"`
	Outputs []Output        `json:"outputs,omitempty"`
	// Shards become one run. They hold moves, or with a new key the whole index.
	Shards []index.Shard `json:"shards,omitempty"`
}

// FailedRebuild is the code of the notice that holds a Failure.
const FailedRebuild = "rewrite-failed"

// Settings returns those that a table has once it is rebuilt.
func (b *Rebuild) Settings(stored *lakefmt.Config) *lakefmt.Config {
	next := *stored
	next.Key, next.Keyless, next.Partition, next.Columns = b.Target.Key, b.Target.Keyless, b.Target.Partition, b.Target.Columns
	next.Mask = stored.Mask.Tightened(b.Target.Mask)
	switch b.Target.Type {
	case lakefmt.MergeOnRead:
		next.Type = ""
	case lakefmt.CopyOnWrite:
		next.Type, next.Logging = lakefmt.CopyOnWrite, b.Target.Logging
	}
	return &next
}

// Effect describes what the rebuild does to a state.
func (b *Rebuild) Effect(s *State) Rebuilt {
	stored, next := s.Config, b.Settings(s.Config)
	respelled := func(name string) bool {
		retype, ok := b.Types[name]
		return ok && (!plainText(s.Schema().Columns[s.Schema().Index(name)].Type) || !plainText(retype.Type))
	}
	retyped := func(f lakefmt.PartitionField) bool {
		_, ok := b.Types[f.Name]
		return ok
	}
	newlyMasked := func(name string) bool {
		stillClear := slices.ContainsFunc(s.Masking.Clear, func(column string) bool { return strings.EqualFold(column, name) })
		return next.Mask.Of(name).Hides() && (stillClear || !stored.Mask.Of(name).Covers(next.Mask.Of(name)))
	}
	maskedAll := stored.Keyless && slices.ContainsFunc(s.Schema().Columns, func(c schema.Column) bool { return newlyMasked(c.Name) })
	maskedPath := slices.ContainsFunc(slices.Concat(stored.PartitionColumns(), next.PartitionColumns()), newlyMasked)
	masked := maskedAll || maskedPath || slices.ContainsFunc(slices.Concat(stored.Key, next.Key), newlyMasked)
	return Rebuilt{
		Began: b.Began, Key: stored.Key, Partition: stored.Partition, Masked: masked, OtherType: next.Type != stored.Type,
		Rekeyed:       masked || !slices.Equal(stored.Key, next.Key) || slices.ContainsFunc(stored.Key, respelled),
		Repartitioned: maskedPath || !slices.Equal(stored.Partition, next.Partition) || slices.ContainsFunc(stored.Partition, retyped),
		Deeper:        nests(next.Partition, stored.Partition), Shallower: nests(stored.Partition, next.Partition),
	}
}

// plainText reports the types among which a key keeps its spelling.
func plainText(t schema.Type) bool {
	return t.Kind == schema.String || t.IsInteger() || t.Kind == schema.Decimal && t.Scale == 0
}

// Restarted returns the rebuild without its progress. A nil one stays nil.
func (b *Rebuild) Restarted() *Rebuild {
	if b == nil {
		return nil
	}
	fresh := *b
	fresh.Staging = Staging{}
	return &fresh
}

// Stale reports whether what is staged cannot be brought up to a state: rows are encoded or
// masked otherwise by now, or whole groups were dropped, or a writer has taken the ID of an output.
func (b *Rebuild) Stale(s *State) bool {
	sameEncoding := func(x, y schema.Column) bool { return x.Field == y.Field && x.Type.Equal(y.Type) }
	return b.Basis == 0 || !maps.Equal(b.Masks, s.Config.Mask) ||
		!slices.EqualFunc(s.SchemaAt(b.Basis).Columns, s.Schema().Columns, sameEncoding) ||
		slices.ContainsFunc(s.Groups, func(g *Group) bool { return g.Dropped && g.Retired > b.Basis }) ||
		slices.ContainsFunc(b.Outputs, func(o Output) bool { return s.Heir(o.Group, nil) != nil })
}

func (b *Rebuild) apply(s *State) {
	s.Rebuild = nil
	switch {
	case b.Done != nil:
		b.swap(s)
	case b.Failure != "":
		s.raise(lakefmt.Notice{Code: FailedRebuild, Message: b.Failure})
	case !b.Abandoned:
		next := *b
		if next.Basis == 0 {
			// A row of the open range does not know its instant yet.
			s.closeRangeBefore()
			next.Basis, next.Through, next.Masks = s.Instant, s.Instant, s.Config.Mask
		}
		if next.Began == 0 {
			next.Began = s.Instant
		}
		s.Rebuild, next.Saved = &next, s.Instant
	}
}

func (b *Rebuild) swap(s *State) {
	s.closeRangeBefore()
	done := b.Effect(s)
	done.Instant = s.Instant
	p := &Publication{
		Action: ActionReplace, Instant: s.Instant, Completed: s.Instant + 1, Operation: "CLUSTER", Basis: s.Instant, Outputs: b.Outputs, Rebuilt: &done,
	}
	settings := Ingest{Config: b.Settings(s.Config), Schema: b.Done}
	for i, column := range b.Done.Columns {
		// Nothing has looked at the size of these integers.
		if _, retyped := b.Types[column.Name]; retyped && column.Type.Kind == schema.Int64 && !slices.Contains(s.BeyondDouble, i) {
			settings.BeyondDouble = append(settings.BeyondDouble, i)
		}
	}
	settings.applyMasking(s)
	settings.applySettings(s)
	s.Masking.Key = cmp.Or(s.Masking.Key, b.MaskKey)
	s.Groups = slices.Clone(s.Groups)
	for g := range s.Live() {
		p.Replaced, s.edit(g.ID).Retired = append(p.Replaced, g.ID), s.Instant
	}
	for _, o := range b.Outputs {
		s.add(&Group{
			ID: o.Group, Partition: o.Partition, Written: s.LastWrite, Rows: o.Rows, Bytes: o.Bytes,
			Bases: []Base{{Instant: s.Instant, Done: s.Instant, Bytes: o.Bytes}},
		})
	}
	s.complete(p, len(b.Outputs))
	if done.Rekeyed {
		// A commit with no changes gives the feed a place to start from.
		commit := &Commit{Version: s.Version, Instant: s.Instant, Content: Content{Operation: p.Operation}, Replace: true, Files: len(b.Outputs)}
		s.Runs, s.Successors, s.Commits, s.LastWrite = nil, nil, append(s.Commits, commit), s.Instant
	}
	if len(b.Shards) > 0 {
		s.Runs = append(s.Runs, index.Run{From: s.Version, Through: s.Version, Instant: s.Instant, Shards: b.Shards})
	}
	s.Rebuilt, s.Moved, s.Reservation, s.Figures.LastCompaction = append(slices.Clip(s.Rebuilt), done), s.Instant, nil, s.Instant
}

// Same reports whether two rebuilds have one goal. A nil one has none.
func (b *Rebuild) Same(other *Rebuild) bool {
	sameType := func(x, y Retype) bool { return x.Type.Equal(y.Type) && x.Encoding == y.Encoding }
	return b != nil && b.Target.Type == other.Target.Type && maps.Equal(b.Target.Mask, other.Target.Mask) &&
		slices.Equal(b.Target.Key, other.Target.Key) && slices.Equal(b.Target.Partition, other.Target.Partition) &&
		maps.Equal(b.Target.Columns, other.Target.Columns) && maps.EqualFunc(b.Types, other.Types, sameType)
}

// Uploads lists the objects that hold what is staged. A nil rebuild has none.
func (b *Rebuild) Uploads() []string {
	if b == nil {
		return nil
	}
	keys := uploadsOf(b.Outputs)
	for i := range b.Shards {
		keys = append(keys, b.Shards[i].Object)
	}
	return keys
}
