package verify

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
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

// checkIndex holds each file group's rows against the journal's count, and against the index: that must lead to the file that has each.
func (c *checker) checkIndex(ctx context.Context) error {
	s, indexed := c.state, map[*state.Group]*bag{}
	for g := range s.Live() {
		indexed[g] = &bag{}
	}
	var member []byte
	located := func(g *state.Group, key []byte, changed lakefmt.Instant) []byte {
		file, _ := g.Current().Locate(changed)
		member = append(binary.AppendVarint(member[:0], int64(file)), key...)
		return member
	}
	err := stream.Each(index.Scan(ctx, c.Blobs, s.Runs), func(item *index.Item) error {
		if g := s.Holder(item.Group, item.Key); g != nil {
			indexed[g].add(located(g, item.Key, item.Changed), 1)
		}
		return nil
	})
	for g := range s.Live() {
		var stored bag
		if err == nil {
			err = stream.Each(c.files().Scan(ctx, g.Current()), func(record *groupfile.Record) error {
				stored.add(located(g, record.Key, record.Instant), 1)
				return nil
			})
		}
		c.verdict.Rows += stored.count
		if err == nil && (stored != *indexed[g] || stored.count != g.Rows) {
			c.problem(s.BaseFile(g, g.Current().Base.Instant).Key(), "its file group, the index and the journal disagree: they have %d, %d and %d rows",
				stored.count, indexed[g].count, g.Rows)
		}
	}
	return err
}

// checkFeed tests that the oldest rows that are kept, plus the changes since, give the rows of today.
func (c *checker) checkFeed(ctx context.Context) error {
	s, r := c.state, read.Reader{Table: c.Table, State: c.state}
	first := max(s.Bounds.Changes, s.Rekeyed())
	from := max(first, s.Bounds.Snapshots)
	// A column that became a string for its mask is null in older history.
	if slices.ContainsFunc(s.Schema().Columns, func(c schema.Column) bool { return c.Encoding == schema.Canonical }) {
		from = max(from, s.LastRebuilt(func(*state.Rebuilt) bool { return true }))
	}
	var rows bag
	addRows := func(asOf lakefmt.Instant, sign int64) error {
		return stream.Each(r.Rows(ctx, lakefmt.RowQuery{AsOf: asOf}), func(record *lakefmt.Record) error {
			rows.add(record.Row, sign)
			return nil
		})
	}
	err := stream.Each(r.Changes(ctx, lakefmt.ChangeQuery{After: first, Through: lakefmt.Latest}), func(change *lakefmt.Change) error {
		c.verdict.Changes++
		if change.Instant > from {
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
