//go:build sql

package matview

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// traceStage returns the keys of a stage's table into which some rows of its sources have ever gone.
func (s *step) traceStage(ctx context.Context, stage *dataflow.Stage, rows map[string][][]byte) ([][]byte, error) {
	table, first := s.tables[s.stageTable(stage.Number)], rows[s.tableOf(stage.Sources[0])]
	switch stage.Kind {
	case dataflow.Regroup:
		return keysEver(ctx, table, stage.KeyLength, prefixesOf(first, dataflow.TokenLength))
	case dataflow.Join:
		right := rows[s.tableOf(stage.Sources[1])]
		keys, err := keysEver(ctx, table, stage.KeyLength, prefixesOf(slices.Concat(first, right), dataflow.TokenLength))
		lefts, rights := setOf(first), setOf(right)
		return slices.DeleteFunc(keys, func(key []byte) bool {
			const token = dataflow.TokenLength
			return !lefts[string(key[:2*token])] && !rights[string(key[:token])+string(key[2*token:])]
		}), err
	}
	found := map[string]bool{}
	for i, from := range stage.Sources {
		images, err := s.imagesOf(ctx, from, rows[s.tableOf(from)])
		if err == nil {
			err = s.traceImages(ctx, stage, i, images, found)
		}
		if err != nil {
			return nil, err
		}
	}
	// Some images may be older than the view.
	return keysEver(ctx, table, stage.KeyLength, slices.Collect(maps.Keys(found)))
}

func setOf(keys [][]byte) map[string]bool {
	set := map[string]bool{}
	for _, key := range keys {
		set[string(key)] = true
	}
	return set
}

func prefixesOf(keys [][]byte, length int) (prefixes []string) {
	for _, key := range keys {
		prefixes = append(prefixes, string(key[:length]))
	}
	return prefixes
}

// keysEver lists the keys with some prefixes, also those of rows that have been deleted.
func keysEver(ctx context.Context, table *lake.View, length int, prefixes []string) (keys [][]byte, _ error) {
	q := lakefmt.PrefixQuery{Prefixes: slices.Compact(slices.Sorted(slices.Values(prefixes))), Length: length, KeysOnly: true, Deleted: true}
	for record, err := range table.ByPrefix(ctx, q) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, bytes.Clone(record.Next.Key))
	}
	return keys, nil
}

// keysGone lists the keys that a table's feed has, and whose last change deleted them.
func keysGone(ctx context.Context, table *lake.View) (keys [][]byte, _ error) {
	gone := map[string]bool{}
	for change, err := range feedOf(ctx, table, nil) {
		if err != nil {
			return nil, err
		}
		if change.Op == lakefmt.Deleted {
			gone[string(change.Key)] = true
		} else {
			delete(gone, string(change.Key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		keys = append(keys, []byte(key))
	}
	return keys, nil
}

// feedOf gives all changes that a table keeps of one key, or with nil of all.
func feedOf(ctx context.Context, table *lake.View, key []byte) iter.Seq2[*lakefmt.Change, error] {
	oldest, _ := table.Earliest()
	return table.Changes(ctx, lakefmt.ChangeQuery{After: oldest, Through: lakefmt.Latest, RecordKey: key, NoCopy: true})
}

// imagesOf returns every value that some rows of a source are known to have had.
func (s *step) imagesOf(ctx context.Context, from *dataflow.Source, keys [][]byte) (images []schema.Row, _ error) {
	table, wanted, known := s.tables[s.tableOf(from)], setOf(keys), map[string]bool{}
	p, err := newProjection(table, from.Columns)
	if err != nil {
		return nil, err
	}
	add := func(key []byte, row schema.Row) error {
		if len(row) == 0 || !wanted[string(key)] {
			return nil
		}
		image, err := p.append(nil, dataflow.Token(key), 1, row)
		if !known[string(image)] {
			known[string(image)], images = true, append(images, image)
		}
		return err
	}
	feeds := keys
	if len(keys) > keysFollowedSingly {
		feeds = [][]byte{nil}
	}
	for _, key := range feeds {
		for change, err := range feedOf(ctx, table, key) {
			if err == nil {
				err = errors.Join(add(change.Key, change.Before), add(change.Key, change.After))
			}
			if err != nil {
				return nil, err
			}
		}
	}
	// An input's erased rows are all in its feed, by their deletes. A stage's may not have changed for long.
	if from.Input != "" || keys == nil {
		return images, nil
	}
	for record, err := range table.ByPrefix(ctx, lakefmt.PrefixQuery{Prefixes: slices.Sorted(maps.Keys(wanted)), Length: len(keys[0])}) {
		if err == nil {
			err = add(record.Next.Key, record.Row)
		}
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}

// keysFollowedSingly is the most keys for which reading the history of each is likely to beat reading the whole feed.
const keysFollowedSingly = 100

// traceImages adds the keys that a stage gives to some rows of one source. A row that it fails on has gone into none.
func (s *step) traceImages(ctx context.Context, stage *dataflow.Stage, number int, images []schema.Row, found map[string]bool) error {
	if len(images) == 0 {
		return nil
	}
	sources := make([]source.Source, len(stage.Sources))
	for i, from := range stage.Sources {
		p, err := newProjection(s.tables[s.tableOf(from)], from.Columns)
		if err != nil {
			return err
		}
		sources[i] = source.Of(p.schema, nil)
	}
	sources[number] = source.Of(sources[number].Schema, images)
	query := stage.Changes
	if stage.Kind == dataflow.Accumulate {
		query = stage.Steps[0].Query
	}
	err := s.Evaluator.Scratch(ctx, func(db *duck.DB) error {
		if err := s.prepare(ctx, db, stage, sources, nil); err != nil {
			return err
		}
		keys, err := texts(ctx, db, `SELECT DISTINCT "#id" FROM (`+query+")")
		for _, key := range keys {
			found[key] = true
		}
		return err
	})
	if !errors.Is(err, lakefmt.ErrInvalid) {
		return err
	}
	if half := len(images) / 2; half > 0 {
		return errors.Join(s.traceImages(ctx, stage, number, images[:half], found), s.traceImages(ctx, stage, number, images[half:], found))
	}
	return nil
}
