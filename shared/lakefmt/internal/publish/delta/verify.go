package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Verify implements [view.Format].
func (Format) Verify(ctx context.Context, job *view.Job) ([]lakefmt.Problem, error) {
	c := &checker{Job: job, vectorFiles: map[string][]byte{}}
	if logStart(&job.Version) > 1 {
		c.Note(checkHint(ctx, job.Store, &job.Version))
	}
	whole := c.Note(checkCommit(ctx, job.Store, &job.Version))
	for _, v := range job.History {
		whole = whole && c.Note(c.commit(ctx, v.Number))
	}
	if whole {
		t, err := replay(ctx, job.Store, &job.Version)
		if c.Note(err) {
			c.table(ctx, t)
		}
	}
	return c.Result()
}

type checker struct {
	*view.Job
	view.Findings
	vectorFiles map[string][]byte
}

// commit checks that a version can be read, and has the change files that it names.
func (c *checker) commit(ctx context.Context, number int64) error {
	actions, err := readCommit(ctx, c.Store, number)
	for _, a := range actions {
		if a.Changes == nil {
			continue
		}
		if _, k := writtenBy(a.Changes.Path); k != feedFile {
			return blob.Damaged(commitKey(number), fmt.Errorf("it lists %q, which is no change file of this table", a.Changes.Path))
		}
		object, err := c.Store.Stat(ctx, a.Changes.Path)
		if c.Note(blob.ReadFailure(a.Changes.Path, err)) && object.Size != a.Changes.Size {
			c.Faultf(a.Changes.Path, "it has %d bytes, and the log says %d", object.Size, a.Changes.Size)
		}
	}
	return err
}

func (c *checker) table(ctx context.Context, t *table) {
	newest := commitKey(c.Number)
	if jsonText(t.protocol) != jsonText(ourProtocol) || jsonText(t.metadata) != jsonText(newMetadata(c.TableID, &c.Version)) {
		c.Faultf(newest, "the log up to it does not give the table's protocol and schema")
	}
	for _, path := range t.stray {
		c.Faultf(t.origins[path], "it adds %q, which was not removed", path)
	}
	for _, g := range c.Groups {
		for _, f := range g.Files() {
			path, mask := pathOf(f.Key), g.Mask
			if f != g.Base {
				mask = nil
			}
			switch got := t.files[path]; {
			case got == nil:
				c.Faultf(newest, "the log up to it leaves out %q", f.Key)
			case got.Size != f.Size || !c.describes(got.Stats, f) || (got.Vector == nil) != (mask == nil):
				c.Faultf(t.origins[path], "its action for %q is not that of the snapshot", f.Key)
			case mask != nil:
				c.Note(c.vector(ctx, got.Vector, mask))
			}
			delete(t.files, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.files)) {
		c.Faultf(t.origins[path], "it adds %q, which the snapshot does not have", path)
	}
}

// describes lets statistics lack the columns that were added after they were written.
func (c *checker) describes(text string, f *view.File) bool {
	var written stats
	if json.Unmarshal([]byte(text), &written) != nil {
		return false
	}
	then := c.Schema.Clone()
	for i, column := range then.Columns {
		if _, counted := written.Nulls[column.Field]; !counted {
			then.Columns[i].Type = schema.Type{}
		}
	}
	return text == statsText(then, f)
}

func (c *checker) vector(ctx context.Context, v *vector, mask *view.Mask) error {
	want, err := c.Source.Positions(ctx, mask)
	if err != nil {
		return err
	}
	key := v.key()
	if c.vectorFiles[key] == nil {
		if c.vectorFiles[key], err = c.Store.Get(ctx, key); err != nil {
			return blob.ReadFailure(key, err)
		}
	}
	got, err := v.positions(c.vectorFiles[key])
	if err == nil && !slices.Equal(got, want) {
		err = errors.New("a vector does not delete the rows that have changed")
	}
	return blob.Damaged(key, err)
}
