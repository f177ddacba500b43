package upkeep

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// A round adds rows to a rebuild's outputs, and takes others out. It sorts twice, on disk if need be:
// by new key, to net the changes and write the index; and then by output, to write the files.
type round struct {
	*rebuilder
	// through is the instant as of which the round leaves its keys.
	through lakefmt.Instant
	byKey   *stream.Sorter
	byGroup *datafile.RecordSorter
	index   *runWriter
	// chunk holds the images that wait for one lookup in an index.
	chunk      []*image
	chunkBytes int
	nextID     uint64
	// positions finds an output by its group.
	positions      map[uint64]int
	sortKey, stamp []byte
}

// image is a row in its new form, which comes or leaves. Once netted, it is all that happens to its key.
type image struct {
	groupfile.Record
	oldKey, path []byte
	// left is the size of the staged row that leaves, or zero.
	left int
	// positions is the old key's item, if the key is new.
	positions index.State
}

const chunkImages, chunkBytes = 4096, 1 << 20

func (w *rebuilder) newRound(ctx context.Context, through lakefmt.Instant) *round {
	n := &round{
		rebuilder: w, through: through, byKey: stream.NewSorter(ctx), byGroup: datafile.NewRecordSorter(ctx),
		index: w.run.newRunWriter(w.state, false), nextID: state.FirstGroupID(w.state.Version, w.run.Random()), positions: map[uint64]int{},
	}
	for i, o := range w.Outputs {
		n.positions[o.Group] = i
	}
	return n
}

func (n *round) close() {
	n.byKey.Close()
	n.byGroup.Close()
}

// add takes a row in its old form. Those of one key come in the order of their changes.
func (n *round) add(ctx context.Context, old *groupfile.Record, leaves bool) error {
	row, key, path, err := n.convert(old)
	m := image{Record: groupfile.Record{Key: key, Row: row, Instant: old.Instant, Seq: old.Seq}, oldKey: old.Key, path: path}
	switch {
	case err != nil, n.run.DryRun && !n.effect.Rekeyed:
		return err
	case n.run.DryRun:
		m.Row = row[:1]
	case leaves:
		m.Row, m.left = nil, len(row)
	}
	if !n.effect.Rekeyed || n.run.DryRun {
		return n.sort(&m)
	}
	return n.gather(ctx, &m, n.sortWithPositions)
}

// gather copies an image into the chunk, and flushes that once it is full.
func (n *round) gather(ctx context.Context, m *image, flush func(context.Context) error) error {
	n.chunk, n.chunkBytes = append(n.chunk, m.clone()), n.chunkBytes+len(m.Key)+len(m.oldKey)+len(m.Row)
	if len(n.chunk) < chunkImages && n.chunkBytes < chunkBytes {
		return nil
	}
	return flush(ctx)
}

func (m *image) clone() *image {
	c := *m
	c.Key, c.Row, c.oldKey, c.path = bytes.Clone(m.Key), paging.Clone(m.Row), bytes.Clone(m.oldKey), bytes.Clone(m.path)
	c.positions.Digests, c.positions.Extra = bytes.Clone(m.positions.Digests), bytes.Clone(m.positions.Extra)
	return &c
}

func (n *round) takeChunk() (chunk []*image) {
	chunk, n.chunk, n.chunkBytes = n.chunk, nil, 0
	return chunk
}

func (n *round) sortWithPositions(ctx context.Context) error {
	chunk := n.takeChunk()
	states, err := n.lookUp(ctx, n.state.Runs, chunk, func(m *image) []byte { return m.oldKey })
	for i := 0; err == nil && i < len(chunk); i++ {
		chunk[i].positions = *states[string(chunk[i].oldKey)]
		err = n.sort(chunk[i])
	}
	return err
}

func (n *round) lookUp(ctx context.Context, runs []index.Run, chunk []*image, keyOf func(*image) []byte) (map[string]*index.State, error) {
	keys := make([][]byte, len(chunk))
	for i, m := range chunk {
		keys[i] = keyOf(m)
	}
	slices.SortFunc(keys, index.Compare)
	items, err := index.Find(ctx, n.run.Blobs, runs, slices.CompactFunc(keys, bytes.Equal))
	states := make(map[string]*index.State, len(items))
	for _, item := range items {
		states[string(item.Key)] = &item.State
	}
	return states, err
}

// sort orders images as the index does their new keys, and then by their old ones.
func (n *round) sort(m *image) error {
	n.sortKey = append(binary.BigEndian.AppendUint32(n.sortKey[:0], uint32(len(m.Key))), m.Key...)
	n.stamp = binary.AppendVarint(binary.AppendVarint(binary.AppendUvarint(n.stamp[:0], uint64(m.left)), int64(m.Instant)), m.Seq)
	n.stamp = frame.AppendBytes(n.stamp, m.path)
	if n.effect.Rekeyed {
		n.sortKey, n.stamp = append(n.sortKey, m.oldKey...), m.positions.Append(n.stamp)
	}
	return n.byKey.Add(n.sortKey, n.stamp, m.Row)
}

func (n *round) unsort(pair stream.Pair) *image {
	end, f := lengthPrefix+binary.BigEndian.Uint32(pair.Key), frame.NewFields(pair.Value)
	m := &image{oldKey: pair.Key[end:], left: int(f.Uint())}
	m.Key, m.Instant, m.Seq, m.path = pair.Key[lengthPrefix:end], lakefmt.Instant(f.Int()), f.Int(), f.Bytes()
	if n.effect.Rekeyed {
		m.positions.Decode(&f)
	}
	if m.left == 0 {
		m.Row = f.Rest()
	}
	return m
}

// finish stages all that was added.
func (n *round) finish(ctx context.Context) error {
	err := n.sortWithPositions(ctx)
	if err == nil {
		err = stream.Each(n.netted(), func(m *image) error {
			if n.run.DryRun {
				return nil
			}
			return n.gather(ctx, m, n.place)
		})
	}
	if err == nil {
		err = n.place(ctx)
	}
	if err == nil {
		err = n.index.flush(ctx)
	}
	if err != nil {
		return err
	}
	n.byKey.Close()
	n.Shards = append(n.Shards, n.index.shards...)
	return n.writeFiles(ctx)
}

// netted gives one image for each new key. An old row that leaves before it comes was staged, and one that comes last stays.
func (n *round) netted() iter.Seq2[*image, error] {
	return stream.Of(func(emit func(*image) error) error {
		// net is the key's outcome so far, and last the latest image of the old row under way.
		var net, last *image
		left := 0
		settle := func(next *image) error {
			switch {
			case last == nil:
				return nil
			case net != nil && net.Row != nil && last.Row != nil:
				return n.duplicate(last, n.nameRow(net.oldKey, nil))
			case net == nil || last.Row != nil:
				net = last
			}
			if next != nil && bytes.Equal(next.Key, net.Key) {
				return nil
			}
			done := net
			done.left, net, left = left, nil, 0
			return emit(done)
		}
		err := stream.Each(n.byKey.Sorted(), func(pair stream.Pair) (err error) {
			m := n.unsort(pair).clone()
			if last == nil || !bytes.Equal(m.Key, last.Key) || !bytes.Equal(m.oldKey, last.oldKey) {
				err = settle(m)
				left += m.left
			}
			last = m
			return err
		})
		if err != nil {
			return err
		}
		return settle(nil)
	})
}

func (n *round) duplicate(m *image, other string) error {
	return unfit("the new key is not unique: %s and %s would both have the key %.80q. Correct or delete one, or add a column to the key, and apply again",
		other, n.nameRow(m.oldKey, nil), m.Key)
}

// place chooses the outputs of a chunk's keys, which come in the order of the index.
func (n *round) place(ctx context.Context) error {
	chunk := n.takeChunk()
	groups, err := n.stagedGroups(ctx, chunk)
	for i := 0; err == nil && i < len(chunk); i++ {
		err = n.placeOne(ctx, chunk[i], groups[string(chunk[i].Key)])
	}
	return err
}

// stagedGroups returns the outputs that hold the chunk's keys.
func (n *round) stagedGroups(ctx context.Context, chunk []*image) (map[string]uint64, error) {
	if !n.effect.Rekeyed {
		var leaving [][]byte
		for _, m := range chunk {
			if m.left > 0 {
				leaving = append(leaving, m.Key)
			}
		}
		return index.Destinations(ctx, n.run.Blobs, n.Shards, leaving)
	}
	states, err := n.lookUp(ctx, n.stagedRuns(), chunk, func(m *image) []byte { return m.Key })
	groups := make(map[string]uint64, len(states))
	for key, s := range states {
		groups[key] = s.Group
	}
	return groups, err
}

func (n *round) placeOne(ctx context.Context, m *image, from uint64) (err error) {
	switch {
	case m.left == 0 && m.Row == nil:
		return nil
	case m.left == 0 && from != 0:
		return n.duplicate(m, "an earlier row")
	case m.left > 0 && from == 0:
		return unfitError{lakefmt.Errorf(lakefmt.ErrCorrupt, "a commit changed a row of key %.80q, which the table did not have: run cdclake verify", m.Key)}
	}
	var to uint64
	if from != 0 {
		o := &n.Outputs[n.positions[from]]
		o.Rows, o.Bytes = o.Rows-1, o.Bytes-int64(m.left)
		if m.Row != nil && o.Partition == string(m.path) {
			to = from
		} else if err := n.byGroup.Add(from, &groupfile.Record{Key: m.Key}); err != nil {
			return err
		}
	}
	if m.Row != nil {
		if to == 0 {
			to = n.filling(m.path)
		}
		o := &n.Outputs[n.positions[to]]
		o.Rows, o.Bytes, err = o.Rows+1, o.Bytes+int64(len(m.Row)), n.byGroup.Add(to, &m.Record)
	}
	item := index.Item{Key: m.Key, Hash: index.Hash(m.Key), State: index.Move(to, n.through)}
	if n.effect.Rekeyed {
		// A row's history starts at the swap.
		item.State = m.positions
		item.Group, item.Touched, item.Changed = to, n.through, index.Now
	}
	if err != nil || to == 0 && !n.effect.Rekeyed {
		return err
	}
	return n.index.add(ctx, &item)
}

// filling returns the output that takes a partition's next row. A staged one takes only changes, since a patch has it encoded twice.
func (n *round) filling(path []byte) uint64 {
	at := n.partitions[string(path)]
	if at < 0 || n.Outputs[at].Bytes >= n.state.Config.Compact.GroupSize || n.Outputs[at].Staged.Length > 0 && n.through == n.Basis {
		at, n.nextID = len(n.Outputs), n.nextID+1
		n.Outputs = append(n.Outputs, state.Output{Group: n.nextID, Partition: string(path)})
		n.partitions[string(path)], n.positions[n.nextID] = at, at
	}
	return n.Outputs[at].Group
}
