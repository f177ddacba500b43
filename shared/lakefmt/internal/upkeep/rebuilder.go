package upkeep

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// rebuilder takes one step of a rebuild, on its own copy of the progress.
type rebuilder struct {
	state.Rebuild
	run    *run
	state  *state.State
	target *schema.Schema
	effect state.Rebuilt

	converter *schema.Converter
	masks     *mask.Plan
	locator   *keys.Locator
	values    []schema.Value
	// partitions has each path that rows have taken, with the position of its last output, or -1.
	partitions map[string]int
}

func (r *run) newRebuilder(s *state.State, b *state.Rebuild) (*rebuilder, error) {
	target, err := r.Rebuilt(s, b)
	if err != nil {
		return nil, unfitError{err}
	}
	w := &rebuilder{
		Rebuild: *b, run: r, state: s, target: target, effect: b.Effect(s), partitions: map[string]int{},
		converter: schema.NewStrictConverter(s.Schema(), target), locator: keys.NewLocator(target, b.Target.Key, b.Target.Partition),
	}
	w.Outputs, w.Shards = slices.Clone(w.Outputs), slices.Clip(w.Shards)
	for i, o := range w.Outputs {
		w.partitions[o.Partition] = i
	}
	// A mask that leaves keys and paths alone is applied afterwards, by commits that the feed shows.
	set, err := mask.New(s, b.Settings(s.Config), r.Masks())
	switch {
	case !w.effect.Masked:
		return w, nil
	case err != nil:
		return nil, err
	case w.MaskKey != "" && w.MaskKey != set.Fingerprint():
		return nil, lakefmt.Errorf(lakefmt.ErrMaskKey, "LAKE_MASK_KEY is not the key with which apply --rewrite began to mask the table: give this process that key")
	}
	w.masks, w.MaskKey = set.Compile(target), set.Fingerprint()
	return w, nil
}

// reform gives a row its new types and masks, and leaves its values in w.values.
func (w *rebuilder) reform(old schema.Row) (row schema.Row, err error) {
	if row, err = w.converter.Convert(old); err == nil {
		row, err = w.masks.Row(row)
	}
	if err == nil {
		w.values, err = w.target.Split(row, w.values)
	}
	return row, err
}

// weight is the memory that a step holds, beside its sorts.
func (w *rebuilder) weight() int64 {
	s, limits := w.state, w.run.Limits
	return datafile.StreamWeight(int64(limits.SortBytes), s.Rows(), s.Bytes()) + perKey/2*min(s.Rows(), int64(limits.ShardKeys)) + 2*min(s.Bytes(), chunkBytes)
}

func (w *rebuilder) rows() int64 { return stagedRows(&w.Rebuild) }

func stagedRows(b *state.Rebuild) (n int64) {
	for _, o := range b.Outputs {
		n += o.Rows
	}
	return n
}

// inputs returns the slices of the basis that are not staged yet.
func (w *rebuilder) inputs() (inputs []state.Slice) {
	for _, g := range w.state.Groups {
		if g.AliveAt(w.Basis) && g.ID > w.Scanned {
			slice, _ := g.SliceAt(w.Basis)
			inputs = append(inputs, slice)
		}
	}
	return inputs
}

// batchGroups is the least that one step stages, in full file groups.
const batchGroups = 8

// stageRows stages the first of the inputs. Each step may add a file to every partition,
// so one that has no time budget goes on for as long as can be lost without regret.
func (w *rebuilder) stageRows(ctx context.Context, inputs []state.Slice) error {
	r, start, size, read := w.run, time.Now(), int64(0), w.rows()
	round := w.newRound(ctx, w.Basis)
	defer round.close()
	for _, input := range inputs {
		err := stream.Each(datafile.Current(r.Blobs, w.state).Scan(ctx, input), func(record *groupfile.Record) error {
			size, read = size+int64(len(record.Row)), read+1
			return round.add(ctx, record, false)
		})
		if err != nil {
			return err
		}
		w.Scanned = input.Group.ID
		if r.author && r.Progress != nil {
			r.Progress(lakefmt.Step{Task: rebuildTask, Subject: subject(w.state, input.Group), Reason: fmt.Sprintf("%d of %d rows are read", read, max(w.state.Rows(), read))})
		}
		if !r.DryRun && (r.overBudget() || size/batchGroups >= w.state.Config.Compact.GroupSize && (r.Budget > 0 || time.Since(start) >= r.Lease/3)) {
			break
		}
	}
	return round.finish(ctx)
}

// catchUp carries over the changes through an instant.
func (w *rebuilder) catchUp(ctx context.Context, through lakefmt.Instant) error {
	h, round := w.run.History(w.state), w.newRound(ctx, through)
	defer round.close()
	whole := history.Selection{Whole: func(*state.Commit, *changeset.Change) bool { return true }}
	err := stream.Each(h.Sets(ctx, h.Commits(ctx, w.Through, through), whole), func(set history.Set) (err error) {
		instant := publishedAs(w.state, set.Instant)
		for i := 0; err == nil && i < len(set.Changes); i++ {
			c := &set.Changes[i]
			if c.From != 0 {
				err = round.add(ctx, &groupfile.Record{Key: c.Key, Row: c.Before}, true)
			}
			if c.To != 0 && err == nil {
				err = round.add(ctx, &groupfile.Record{Key: c.Key, Row: c.After, Instant: instant, Seq: set.First + int64(i)}, false)
			}
		}
		return err
	})
	if err == nil {
		w.Through, err = max(w.Through, through), round.finish(ctx)
	}
	if err == nil && w.effect.Rekeyed {
		err = w.carryIndex(ctx)
	}
	return err
}

// publishedAs returns the instant that a commit's rows bear in data files: the last of its range.
func publishedAs(s *state.State, commit lakefmt.Instant) lakefmt.Instant {
	if !s.Open.Empty() && commit >= s.Open.First {
		return s.Open.Last
	}
	for _, a := range s.Timeline[sort.Search(len(s.Timeline), func(i int) bool { return s.Timeline[i].Completed > commit }):] {
		if a.Action == state.ActionWrite || a.Action == state.ActionReplace {
			return a.Instant
		}
	}
	return commit
}

// maxPartitions is the most that a rebuild makes. More are a mistake, such as folders by a unique column.
const maxPartitions = 20_000

// convert gives a row its new form. The key and the path are valid until the next call.
func (w *rebuilder) convert(old *groupfile.Record) (row schema.Row, key, path []byte, err error) {
	row, err = w.reform(old.Row)
	key = old.Key
	if err == nil && !w.Target.Keyless {
		key, err = w.locator.Key(w.values)
	}
	if err == nil {
		path, err = w.locator.Path(w.values)
	}
	switch {
	case err != nil:
	case !w.effect.Rekeyed && !bytes.Equal(key, old.Key):
		err = fmt.Errorf("its key would become %.80q", key)
	case len(path) > w.run.MaxPartition():
		err = fmt.Errorf("its partition's path would have %d bytes, and the store's keys leave room for %d", len(path), w.run.MaxPartition())
	}
	if err != nil {
		return nil, nil, nil, unfit("%s cannot be rewritten, since %v. Correct or delete it, or change the settings, and apply again", w.nameRow(old.Key, old.Row), err)
	}
	if _, known := w.partitions[string(path)]; !known {
		w.partitions[string(path)] = -1
	}
	if len(w.partitions) > maxPartitions && w.effect.Repartitioned {
		return nil, nil, nil, unfit("the table would have over %d partitions: partition more coarsely, as by month(COLUMN)", maxPartitions)
	}
	return row, key, path, nil
}

// nameRow names a row by its old key, or in a table with no key by its first values.
func (w *rebuilder) nameRow(key []byte, row schema.Row) string {
	if !w.state.Config.Keyless {
		return fmt.Sprintf("the row with key %.80q", key)
	}
	var text []byte
	columns := w.state.Schema().Columns
	values, _ := w.state.Schema().Split(row, nil)
	for i, v := range values[:min(len(values), 4)] {
		if v != nil && columns[i].Type.Kind != schema.List {
			text = fmt.Appendf(text, " %.40s=%.40q", columns[i].Name, columns[i].Type.AppendText(nil, v))
		}
	}
	if text == nil {
		return "a row"
	}
	return "the row with" + string(text)
}
