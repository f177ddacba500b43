package index

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// A move is an item that changes only the group of a key's older state, and only if the row has not changed since
// a basis. So a rewrite can prepare its moves while writers carry on, and they lose nothing of what those record.
// Lookup and Scan apply moves. A merge that lacks the older state keeps the move.

// Move returns the state that puts a key in a group, unless its row has changed after basis.
func Move(group uint64, basis lakefmt.Instant) State {
	return State{Flags: Moved, Group: group, Touched: Now, Changed: basis}
}

func (s *State) isMove() bool { return s.Flags&Moved != 0 }

// over returns what a move makes of an older state. Of two moves, the one with the later basis has seen what became of the other.
func (s *State) over(older State) State {
	switch {
	case older.Changed > s.Changed:
	case older.isMove():
		return *s
	default:
		older.Group = s.Group
	}
	return older
}

// noteMove keeps the move that counts for an item. The caller holds l.mu.
func (l *lookup) noteMove(item *Item, move State) {
	if l.moves == nil {
		l.moves = map[*Item]State{}
	}
	if move.Changed >= l.moves[item].Changed {
		l.moves[item] = move
	}
}

// applyMoves comes once all runs have answered. A state that was written after a move has its group already.
func (l *lookup) applyMoves() {
	for item, move := range l.moves {
		if item.Touched != 0 && item.Touched < move.Touched {
			item.State = move.over(item.State)
		}
	}
}

// newest gives one state for each key, from items by key whose newest comes first.
func newest(items iter.Seq2[*Item, error]) iter.Seq2[*Item, error] {
	return stream.Of(func(emit func(*Item) error) error {
		// While last is a move it is held back, for the older states of its key.
		var last Item
		err := stream.Each(items, func(item *Item) error {
			switch same := Compare(item.Key, last.Key) == 0; {
			case same && !last.isMove():
				return nil
			case same:
				last.State = last.over(item.State)
			default:
				if last.isMove() {
					if err := emit(&last); err != nil {
						return err
					}
				}
				last = Item{Key: item.Key, Hash: Hash(item.Key), State: item.State}
			}
			if last.isMove() {
				return nil
			}
			return emit(&last)
		})
		if err != nil || !last.isMove() {
			return err
		}
		return emit(&last)
	})
}

// Destinations returns the group that some moves give each of distinct keys. Keys that they lack are left out.
func Destinations(ctx context.Context, blobs *blob.Store, moves []Shard, keys [][]byte) (map[string]uint64, error) {
	items := itemsOf(keys)
	shards, err := openShards(ctx, blobs, []Run{{Shards: moves}}, func(s *Shard) bool { return len(within(items, s)) > 0 })
	l := lookup{blobs: blobs, gathers: blobs.Gathers()}
	if err == nil {
		err = l.run(ctx, shards, items)
	}
	groups := make(map[string]uint64, len(l.moves))
	for item, move := range l.moves {
		groups[string(item.Key)] = move.Group
	}
	return groups, err
}
