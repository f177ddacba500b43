package upkeep

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// moveSorter puts keys, each with its new group, in the order of the index: by length, and then by bytes.
type moveSorter struct {
	*stream.Sorter
	key, group []byte
}

const lengthPrefix = 4

func newMoveSorter(ctx context.Context) *moveSorter {
	return &moveSorter{Sorter: stream.NewSorter(ctx)}
}

func (m *moveSorter) add(key []byte, group uint64) error {
	m.key = append(binary.BigEndian.AppendUint32(m.key[:0], uint32(len(key))), key...)
	m.group = binary.BigEndian.AppendUint64(m.group[:0], group)
	return m.Add(m.key, m.group)
}

func (r *run) uploadMoves(ctx context.Context, w *rewrite, moves *moveSorter) ([]index.Shard, error) {
	out := r.newRunWriter(w.at, false)
	err := stream.Each(moves.Sorted(), func(pair stream.Pair) error {
		key := pair.Key[lengthPrefix:]
		return out.add(ctx, &index.Item{Key: key, Hash: index.Hash(key), State: index.Move(binary.BigEndian.Uint64(pair.Value), w.Basis)})
	})
	if err == nil {
		err = out.flush(ctx)
	}
	return out.shards, err
}

// countInCells counts changes for a rewrite with an order. A row leaves its cell with its first change, and is in the rest from then on.
func (w *rewrite) countInCells(ctx context.Context, blobs *blob.Store, changes []changeset.Change) error {
	var (
		leaving []*changeset.Change
		keys    [][]byte
	)
	rest := &w.Outputs[len(w.Outputs)-1]
	for i := range changes {
		c := &changes[i]
		switch {
		case !slices.Contains(w.Inputs, c.From):
		case c.Repeat || c.Previous > w.Basis:
			rest.Rows--
		default:
			leaving, keys = append(leaving, c), append(keys, c.Key)
		}
		if slices.Contains(w.Inputs, c.To) {
			rest.Rows++
		}
	}
	groups, err := index.Destinations(ctx, blobs, w.Order.Moves, keys)
	if err != nil {
		return err
	}
	for _, c := range leaving {
		group := groups[string(c.Key)]
		at := slices.IndexFunc(w.Outputs, func(o state.Output) bool { return o.Group == group })
		if at < 0 || w.Outputs[at].Rows == 0 {
			return lakefmt.Errorf(lakefmt.ErrCorrupt, "a commit changed the row of key %.80q, which its file group did not have: run cdclake verify", c.Key)
		}
		// A row whose image is not at hand is taken to be of its cell's average size.
		o := &w.Outputs[at]
		o.Changed, o.Rows, o.Bytes = true, o.Rows-1, max(o.Bytes-cmp.Or(int64(len(c.Before)), o.Bytes/o.Rows), o.Rows-1)
	}
	return nil
}

// sizeCells returns the outputs of a finished rewrite with an order. The rest has the bytes
// that the inputs have beyond the cells', and is left out if nothing needs it.
func (w *rewrite) sizeCells(beyond int64) []state.Output {
	outputs := slices.Clone(w.Outputs)
	cells, rest := outputs[:len(outputs)-1], &outputs[len(outputs)-1]
	if rest.Rows == 0 && len(cells) > 0 {
		return cells
	}
	rest.Changed, rest.Bytes = true, max(beyond, rest.Rows)
	return outputs
}
