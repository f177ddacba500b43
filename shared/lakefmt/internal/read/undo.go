package read

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// undo takes slices back to a scan's moment, so that old logs need not be kept for as_of.
// It holds, by group and key, what each later change found there: a row, or none.
type undo struct {
	sorter *stream.Sorter
	next   func() (stream.Pair, error, bool)
	stop   func()
	// peeked is the first pair that apply has not used.
	peeked *stream.Pair
}

const groupPrefix = 8

func (s *scan) newUndo(ctx context.Context) (*undo, error) {
	ends, last := map[uint64]lakefmt.Instant{}, s.moment
	for _, g := range s.groups {
		if _, through := s.source(g); through > s.moment {
			ends[g.ID], last = through, max(last, through)
		}
	}
	u := &undo{sorter: stream.NewSorter(ctx)}
	if err := s.collect(ctx, u.sorter, ends, last); err != nil {
		u.sorter.Close()
		return nil, err
	}
	u.next, u.stop = iter.Pull2(u.sorter.Sorted())
	return u, nil
}

// collect sorts the changes between the moment and the end of each group's slice.
func (s *scan) collect(ctx context.Context, sorter *stream.Sorter, ends map[uint64]lakefmt.Instant, last lakefmt.Instant) error {
	commits := stream.Of(func(emit func(*state.Commit) error) error {
		return stream.Each(s.history().Commits(ctx, s.moment, last), func(commit *state.Commit) error {
			if commit.Bulk {
				return nil // It wrote only to groups that did not exist at the moment.
			}
			return emit(commit)
		})
	})
	undone := func(commit *state.Commit, c *changeset.Change) bool { return commit.Instant <= ends[c.From] }
	var key []byte
	add := func(group uint64, c *changeset.Change, row schema.Row) error {
		key = append(binary.BigEndian.AppendUint64(key[:0], group), c.Key...)
		return sorter.Add(key, row)
	}
	converters := s.State.Converters(len(s.State.Schemas) - 1)
	return stream.Each(s.history().Sets(ctx, commits, history.Selection{Whole: undone}), func(set history.Set) (err error) {
		converter := converters(s.State.SchemaIndex(set.Instant))
		for i := 0; err == nil && i < len(set.Changes); i++ {
			c := &set.Changes[i]
			if undone(set.Commit, c) {
				if c.Before, err = converter.Convert(c.Before); err == nil {
					err = add(c.From, c, c.Before)
				}
			}
			if err == nil && c.To != c.From && set.Instant <= ends[c.To] {
				err = add(c.To, c, nil)
			}
		}
		return err
	})
}

// apply undoes the changes in a group's slice. Groups must come by ID.
func (u *undo) apply(g *state.Group, base iter.Seq2[*groupfile.Record, error]) iter.Seq2[*groupfile.Record, error] {
	merged := stream.Merge([]iter.Seq2[*groupfile.Record, error]{u.records(g.ID), base}, datafile.ByKey)
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		var previous []byte
		// The first record of a key is what its earliest change found.
		return stream.Each(merged, func(record *groupfile.Record) error {
			if bytes.Equal(record.Key, previous) {
				return nil
			}
			previous = append(previous[:0], record.Key...)
			if len(record.Row) == 0 {
				return nil
			}
			return emit(record)
		})
	})
}

func (u *undo) records(group uint64) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		for {
			if u.peeked == nil {
				pair, err, ok := u.next()
				if !ok || err != nil {
					return err
				}
				u.peeked = &pair
			}
			if binary.BigEndian.Uint64(u.peeked.Key) != group {
				return nil
			}
			if err := emit(&groupfile.Record{Key: u.peeked.Key[groupPrefix:], Row: u.peeked.Value}); err != nil {
				return err
			}
			u.peeked = nil
		}
	})
}

func (u *undo) close() {
	u.stop()
	u.sorter.Close()
}
