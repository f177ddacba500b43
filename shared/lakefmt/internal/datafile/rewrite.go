package datafile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// An output of a rewrite with no order is a range of its inputs' keys. Until its file is written, its rows come from them.

func rangeOf(p *state.Publication, output uint64) (keys keyRange) {
	at := slices.IndexFunc(p.Outputs, func(o state.Output) bool { return o.Group == output })
	if at > 0 {
		keys.after = p.Outputs[at-1].Last
	}
	if at < len(p.Outputs)-1 {
		keys.through = p.Outputs[at].Last
	}
	return keys
}

// fromInputs streams an output's rows above after from the last slices of the groups that it replaces.
func (r Reader) fromInputs(ctx context.Context, p *state.Publication, output uint64, after []byte, columns []bool) records {
	keys := rangeOf(p, output)
	if bytes.Compare(after, keys.after) > 0 {
		keys.after = after
	}
	return r.scan(ctx, r.lastSlices(p), keys, columns)
}

func (r Reader) lastSlices(p *state.Publication) (inputs []state.Slice) {
	for _, id := range p.Replaced {
		inputs = append(inputs, r.State.Group(id).Current())
	}
	return inputs
}

// FromInputs streams all rows of an output of a pending rewrite, without its staged file.
func (r Reader) FromInputs(ctx context.Context, p *state.Publication, output state.Output) iter.Seq2[*groupfile.Record, error] {
	if p.Rebuilt != nil {
		return r.patched(ctx, p, output)
	}
	if p.Order != nil {
		return r.cellFromInputs(ctx, p, output.Group)
	}
	return r.fromInputs(ctx, p, output.Group, nil, nil)
}

// ErrNoBasis means that only FromInputs can give an output's rows.
var ErrNoBasis = errors.New("the files since the rewrite's basis are not all kept")

// FromStaged is FromInputs with less to read: the staged file, and what its inputs have gained since the rewrite's basis.
func (r Reader) FromStaged(ctx context.Context, p *state.Publication, output state.Output) iter.Seq2[*groupfile.Record, error] {
	switch {
	case p.Rebuilt != nil:
		return r.patched(ctx, p, output)
	case r.State.Bounds.Timeline > p.Basis:
		return func(yield func(*groupfile.Record, error) bool) { yield(nil, ErrNoBasis) }
	case p.Order != nil:
		return r.cellFromStaged(ctx, p, output)
	}
	return Overlaid(r.staged(ctx, output.Staged, p.Basis), r.gained(ctx, p, rangeOf(p, output.Group)), nil)
}

// gained streams the last record of each key of a range that has changed in a rewrite's inputs since its basis, deletes included.
func (r Reader) gained(ctx context.Context, p *state.Publication, keys keyRange) records {
	var gained []records
	for _, id := range p.Replaced {
		g := r.State.Group(id)
		if logs := g.LogsAfter(p.Basis); len(logs) > 0 {
			gained = append(gained, r.newerIn(ctx, g, logs, keys))
		} else if r.State.CopyOnWriteAt(p.Instant) && g.Written > p.Basis {
			gained = append(gained, r.changedSince(ctx, g, p.Basis, keys))
		}
	}
	return liveOfEach(gained)
}

func (r Reader) staged(ctx context.Context, ref blob.Ref, written lakefmt.Instant) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		x, err := basefile.ReadIndex(ctx, r.Blobs, ref.Object, r.State.SchemaAt(written))
		if err != nil {
			return blob.ReadFailure(ref.Object, err)
		}
		read := func(ctx context.Context, offset, length int64) ([]byte, error) {
			return r.Blobs.Read(ctx, ref.Slice(offset, min(length, ref.Length-offset)))
		}
		return stream.Each(r.converted(ctx, x.Scan(ctx, read, math.MaxInt32, nil, nil), ref.Object, written), emit)
	})
}

// liveOfEach merges the last records of several groups. A key that has moved between them is a row in one at most.
func liveOfEach(groups []records) records {
	rowsFirst := func(a, b *groupfile.Record) int { return cmp.Or(ByKey(a, b), len(b.Row)-len(a.Row)) }
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		var previous []byte
		return stream.Each(stream.Merge(groups, rowsFirst), func(record *groupfile.Record) error {
			if bytes.Equal(record.Key, previous) {
				return nil
			}
			previous = append(previous[:0], record.Key...)
			return emit(record)
		})
	})
}
