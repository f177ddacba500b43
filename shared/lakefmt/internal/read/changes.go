// Package read answers queries from one state. It writes nothing.
package read

import (
	"bytes"
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// Reader gives all rows in the state's current schema. It is safe for concurrent use.
type Reader struct {
	Table *table.Table
	State *state.State
}

func (r Reader) history() history.Reader { return r.Table.History(r.State) }
func (r Reader) files() datafile.Reader  { return datafile.Current(r.Table.Blobs, r.State) }

// feed is one walk over a range of commits.
type feed struct {
	Reader
	// key, if set, selects one row. searched then says which dropped groups may have held it.
	key      []byte
	searched func(*state.Group) bool
	resume   lakefmt.FeedPlace
}

// Changes streams the feed.
func (r Reader) Changes(ctx context.Context, q lakefmt.ChangeQuery) iter.Seq2[*lakefmt.Change, error] {
	return stream.Of(func(emit func(*lakefmt.Change) error) (err error) {
		ctx, leave, err := r.admit(ctx)
		if err != nil {
			return err
		}
		defer leave()
		f, after := &feed{Reader: r, key: q.RecordKey}, q.After
		if !q.Net {
			// What lies before the cursor has been read, so it may have been cleaned.
			f.resume, after = q.Resume, max(after, q.Resume.Instant-1)
		}
		if err := r.checkKey(after, q); err != nil {
			return err
		}
		if floor := r.State.Bounds.Changes; after < floor {
			return &lakefmt.CleanedError{Asked: max(q.After, f.resume.Instant), Earliest: floor, Setting: "retain.changes"}
		}
		commits := r.history().Commits(ctx, after, q.Through)
		if q.Key != nil {
			if f.key, err = keys.Parse(r.State.Config, q.Key); err != nil {
				return err
			}
		}
		if f.key != nil {
			if commits, err = f.commitsOfKey(ctx, after, q.Through); err != nil {
				return err
			}
		}
		if q.Net {
			return net(ctx, f.walk(ctx, commits), q.Resume, emit)
		}
		return stream.Each(f.walk(ctx, commits), emit)
	})
}

func (f *feed) selects(key []byte) bool { return f.key == nil || bytes.Equal(key, f.key) }

// walk streams the changes of commits: in each, the rows of its dropped groups, and then its change set.
func (f *feed) walk(ctx context.Context, commits iter.Seq2[*state.Commit, error]) iter.Seq2[*lakefmt.Change, error] {
	sets := f.history().Sets(ctx, commits, history.Selection{
		From: f.resume, Whole: func(_ *state.Commit, c *changeset.Change) bool { return f.selects(c.Key) },
	})
	return stream.Of(func(emit func(*lakefmt.Change) error) error {
		converters := f.State.Converters(len(f.State.Schemas) - 1)
		return stream.Each(sets, func(set history.Set) (err error) {
			skip := int64(0)
			if set.Instant == f.resume.Instant {
				skip = f.resume.Seq
			}
			out := &lakefmt.Change{Instant: set.Instant, Version: set.Version}
			if set.First == 0 {
				err = f.walkDropped(ctx, set.Commit, skip, out, emit)
			}
			first := set.DroppedRows + set.First
			converter := converters(f.State.SchemaIndex(set.Instant))
			for i := max(skip-first, 0); err == nil && i < int64(len(set.Changes)); i++ {
				c := &set.Changes[i]
				if c.Erased() || !f.selects(c.Key) {
					continue
				}
				out.Op, out.Seq, out.Source, out.Key = c.Op, first+i, c.Source, c.Key
				if out.Before, err = converter.Convert(c.Before); err == nil {
					out.After, err = converter.Convert(c.After)
				}
				if err == nil {
					err = emit(out)
				}
			}
			return err
		})
	})
}

func (f *feed) walkDropped(ctx context.Context, commit *state.Commit, skip int64, out *lakefmt.Change, emit func(*lakefmt.Change) error) error {
	if commit.DroppedBy != "" {
		out.Source = []byte(commit.DroppedBy)
	}
	seq := int64(0)
	for _, id := range commit.Dropped {
		slice, err := f.history().DroppedSlice(commit, id)
		if err != nil {
			return err
		}
		first, places := seq, slice.Group.Places()
		seq += slice.Group.Rows
		if seq <= max(skip, first) || f.key != nil && !f.searched(slice.Group) {
			continue
		}
		err = stream.Each(f.files().Scan(ctx, slice), func(record *groupfile.Record) error {
			place := first + places()
			if place < skip || !f.selects(record.Key) {
				return nil
			}
			out.Op, out.Seq, out.Before, out.Key = lakefmt.Deleted, place, record.Row, record.Key
			return emit(out)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
