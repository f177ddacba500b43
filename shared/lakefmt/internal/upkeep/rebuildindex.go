package upkeep

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxLayers bounds the memory of reading a rebuild's index, which has a layer for each step whose keys start over.
const maxLayers = 16

// stagedRuns returns the staged index. Its items keep index.Now for the instant of the swap.
func (w *rebuilder) stagedRuns() []index.Run {
	return []index.Run{{Instant: index.Now, Shards: w.Shards}}
}

func (w *rebuilder) mergeLayers(ctx context.Context) error {
	out := w.run.newRunWriter(w.state, false)
	err := stream.Each(index.Scan(ctx, w.run.Blobs, w.stagedRuns()), func(item *index.Item) error { return out.add(ctx, item) })
	if err == nil {
		err = out.flush(ctx)
	}
	w.Shards = out.shards
	return err
}

// carryIndex copies to a new key's index what the old one has gained. A resent event may be of a row that
// is deleted, or that had another new key then. So each old key's positions are kept too, under its hash.
func (w *rebuilder) carryIndex(ctx context.Context) error {
	s, sorter := w.state, stream.NewSorter(ctx)
	defer sorter.Close()
	runs := slices.DeleteFunc(slices.Clone(s.Runs), func(run index.Run) bool { return run.Instant <= w.Indexed })
	var sortKey, value []byte
	err := stream.Each(index.Scan(ctx, w.run.Blobs, runs), func(item *index.Item) error {
		key, kept := item.Key, item.State
		switch {
		case kept.Touched <= w.Indexed || kept.Flags&index.Moved != 0:
			return nil
		case key[0] != keys.Reserved && s.Config.Keyless:
			return nil
		case key[0] != keys.Reserved:
			key, kept.Group, kept.Touched, kept.Extra = w.formerKey(key), 0, s.Instant, nil
		case key[1] == 'r':
			return nil // It leads to a deleted row, in a change set of the old key.
		}
		if key == nil {
			return nil
		}
		sortKey, value = append(binary.BigEndian.AppendUint32(sortKey[:0], uint32(len(key))), key...), kept.Append(value[:0])
		return sorter.Add(sortKey, value)
	})
	if err != nil {
		return err
	}
	var item index.Item
	out := w.run.newRunWriter(s, false)
	err = stream.Each(sorter.Sorted(), func(pair stream.Pair) error {
		// Deleted keys may have become equal under a new type.
		if index.Compare(item.Key, pair.Key[lengthPrefix:]) == 0 {
			return nil
		}
		item.Key = append(item.Key[:0], pair.Key[lengthPrefix:]...)
		item.Hash = index.Hash(item.Key)
		item.Decode(new(frame.NewFields(pair.Value)))
		return out.add(ctx, &item)
	})
	if err == nil {
		err = out.flush(ctx)
	}
	w.Shards, w.Indexed = append(w.Shards, out.shards...), s.Instant
	return err
}

// formerKey returns the index key of an old record key, whose values are spelled in their new form. It is nil if no event can have them.
func (w *rebuilder) formerKey(key []byte) []byte {
	columns, old := w.state.Config.Key, w.state.Schema()
	changes := func(name string) bool {
		return !old.Columns[old.Index(name)].Type.Equal(w.target.Columns[old.Index(name)].Type)
	}
	if w.masks == nil && !slices.ContainsFunc(columns, changes) {
		return keys.Former(columns, key)
	}
	var row schema.Row
	texts := keys.NewSpeller(columns).Texts(key)
	for _, column := range old.Columns {
		var v schema.Value
		if i := slices.Index(columns, column.Name); i >= 0 {
			v, _ = keys.FromText(column.Type, texts[i]) // With a null, there is no key below.
		}
		row = row.AppendValue(column.Type.Kind, v)
	}
	_, err := w.reform(row)
	if err == nil {
		key, err = keys.NewLocator(w.target, columns, nil).Key(w.values)
	}
	if err != nil {
		return nil
	}
	return keys.Former(columns, key)
}
