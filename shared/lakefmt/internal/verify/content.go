package verify

import (
	"context"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// bag stands for a multiset, in constant memory: two are equal if their members are, in any order.
type bag struct {
	count int64
	sum   uint64
}

// add adds a member, or with sign -1 takes one away. nil is no member.
func (b *bag) add(member []byte, sign int64) {
	if member != nil {
		b.count, b.sum = b.count+sign, b.sum+uint64(sign)*xxhash.Sum64(member)
	}
}

// checkChangeSets decodes every change set, and compares Hudi's cdc files, which have no checksum, with them.
func (c *checker) checkChangeSets(ctx context.Context) {
	s, hasCDC := c.state, map[lakefmt.Instant]bool{}
	for _, action := range s.Timeline {
		hasCDC[action.Instant] = action.CDC
	}
	h := c.History(s)
	asStored := func(*state.Commit, *changeset.Change) bool { return false }
	c.note(ctx, stream.Each(h.Sets(ctx, h.Commits(ctx, lakefmt.Beginning, lakefmt.Latest), asStored), func(set history.Set) error {
		if hasCDC[set.Instant] {
			c.expect(ctx, state.CDCKey(set.Instant), table.CDCFile(c.Layout(s, set.Instant), set.Commit, set.Changes), archived(set.Instant))
		}
		return nil
	}))
}

// checkIndex holds each file group's keys, and the commits that wrote them, against the index and the journal's count.
func (c *checker) checkIndex(ctx context.Context) error {
	s, indexed := c.state, map[*state.Group]*bag{}
	for g := range s.Live() {
		indexed[g] = &bag{}
	}
	var member []byte
	version := func(key []byte, changed lakefmt.Instant) []byte {
		member = append(binary.AppendVarint(member[:0], int64(changed)), key...)
		return member
	}
	err := stream.Each(index.Scan(ctx, c.Blobs, s.Runs), func(item *index.Item) error {
		if g := s.Holder(item.Group); g != nil {
			indexed[g].add(version(item.Key, item.Changed), 1)
		}
		return nil
	})
	for g := range s.Live() {
		var stored bag
		if err == nil {
			err = stream.Each(datafile.Current(c.Blobs, s).Scan(ctx, g.Current()), func(record *groupfile.Record) error {
				stored.add(version(record.Key, record.Instant), 1)
				return nil
			})
		}
		if c.verdict.Rows += stored.count; err == nil && (stored != *indexed[g] || stored.count != g.Rows) {
			c.problem(s.BaseFile(g, g.Current().Base.Instant).Key(), "its file group, the index and the journal disagree: they have %d, %d and %d rows",
				stored.count, indexed[g].count, g.Rows)
		}
	}
	return err
}

// checkFeed tests that the oldest rows that are kept, plus the changes since, give the rows of today.
func (c *checker) checkFeed(ctx context.Context) error {
	s, r := c.state, read.Reader{Table: c.Table, State: c.state}
	from := max(s.Bounds.Changes, s.Bounds.Snapshots)
	var rows bag
	addRows := func(asOf lakefmt.Instant, sign int64) error {
		return stream.Each(r.Rows(ctx, lakefmt.RowQuery{AsOf: asOf}), func(record *lakefmt.Record) error {
			rows.add(record.Row, sign)
			return nil
		})
	}
	err := stream.Each(r.Changes(ctx, lakefmt.ChangeQuery{After: s.Bounds.Changes, Through: lakefmt.Latest}), func(change *lakefmt.Change) error {
		if c.verdict.Changes++; change.Instant > from {
			rows.add(change.Before, -1)
			rows.add(change.After, 1)
		}
		return nil
	})
	if err == nil {
		err = addRows(from, 1)
	}
	if err == nil {
		err = addRows(lakefmt.Latest, -1)
	}
	if err == nil && rows != (bag{}) {
		c.problem("", "the rows at %s plus the changes since do not give the current rows", from)
	}
	return err
}
