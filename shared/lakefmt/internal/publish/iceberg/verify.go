package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

// Verify implements [view.Format].
func (Format) Verify(ctx context.Context, job *view.Job) ([]lakefmt.Problem, error) {
	c := &checker{Job: job}
	reaches, err := hintReaches(ctx, job.Store, &job.Version)
	if c.Note(err) && !reaches {
		c.Faultf(hintKey, "it does not name version %d or a later one", job.Number)
	}
	c.metadata(ctx)
	c.manifests(ctx)
	return c.Result()
}

type checker struct {
	*view.Job
	view.Findings
}

func (c *checker) metadata(ctx context.Context) {
	got, err := readMetadata(ctx, c.Store, c.Version)
	if !c.Note(err) {
		return
	}
	for _, v := range reachable(c.Job) {
		key := listKey(c.TableID, v.Number)
		_, err := c.Store.Stat(ctx, key)
		c.Note(blob.ReadFailure(key, err))
	}
	// The file may also list versions that have left the history since.
	want := newMetadata(c.Job)
	if extra := len(got.Snapshots) - len(want.Snapshots); extra > 0 && len(got.Log) == len(got.Snapshots) {
		got.Snapshots, got.Log = got.Snapshots[extra:], got.Log[extra:]
		got.Snapshots[0].Parent = 0
		got.Schemas = slices.DeleteFunc(got.Schemas, func(s structType) bool { return s.ID < got.Snapshots[0].SchemaID })
	}
	if jsonText(got) != jsonText(want) {
		c.Faultf(MetadataKey(c.Number), "it does not describe the table's snapshot %d", c.Sequence)
	}
}

func (c *checker) manifests(ctx context.Context) {
	list := listKey(c.TableID, c.Number)
	manifests, _, err := listFile.read(ctx, c.Store, list)
	whole := c.Note(err)
	// wanted holds the group of each subject, by content.
	wanted := [2]map[string]*view.Group{{}, {}}
	for _, g := range c.Groups {
		for _, f := range g.Files() {
			wanted[dataContent][pathOf(&c.Version, f.Key)] = g
		}
		if g.Mask != nil {
			wanted[deletesContent][pathOf(&c.Version, g.Base.Key)] = g
		}
	}
	for _, m := range manifests {
		key := keyOf(&c.Version, m.Path)
		if _, kind := writtenBy(key); kind != manifestName || m.Content != dataContent && m.Content != deletesContent {
			c.Faultf(list, "it lists %q, which is no manifest of this table", m.Path)
			return
		}
		entries, size, err := manifestFile.read(ctx, c.Store, key)
		if !c.Note(err) {
			whole = false
			continue
		}
		counted := describe(entries, m.Sequence)
		counted.Path, counted.Size, counted.Content = m.Path, size, m.Content
		if counted != m {
			c.Faultf(key, "it is not as %s describes it", list)
		}
		for _, e := range entries {
			if e.Status != deleted {
				c.entry(ctx, key, &e, wanted[m.Content])
			}
		}
	}
	for content, left := range wanted {
		if whole && len(left) > 0 {
			c.Faultf(list, "its manifests of %s leave out %q", contentNames[content], slices.Sorted(maps.Keys(left)))
		}
	}
}

// entry checks a live entry of a manifest, and takes it out of wanted.
func (c *checker) entry(ctx context.Context, manifest string, got *entry, wanted map[string]*view.Group) {
	g := wanted[got.subject()]
	delete(wanted, got.subject())
	if g == nil {
		c.Faultf(manifest, "it lists %q, which the snapshot does not have", got.File.Path)
		return
	}
	var want entry
	switch key := keyOf(&c.Version, got.File.Path); {
	case got.File.Content == deletesContent && g.Mask != nil:
		want = deletesEntry(&c.Version, g, key, got.File.Size)
		c.Note(c.deletes(ctx, key, got.File.Size, g))
	case g.Patch != nil && key == g.Patch.Key:
		want = dataEntry(&c.Version, g.Patch)
	default:
		want = dataEntry(&c.Version, g.Base)
	}
	if !agrees(got, &want) {
		c.Faultf(manifest, "its entry for %q is not that of the snapshot", got.File.Path)
	}
}

// agrees lets an entry lack the statistics of columns that were added after it was written.
func agrees(got, want *entry) bool {
	a, b := got.File, want.File
	within := subset(a.Values, b.Values) && subset(a.Nulls, b.Nulls) && subset(a.NaNs, b.NaNs) && subset(a.Lower, b.Lower) && subset(a.Upper, b.Upper)
	a.Values, a.Nulls, a.NaNs, a.Lower, a.Upper = b.Values, b.Nulls, b.NaNs, b.Lower, b.Upper
	return within && reflect.DeepEqual(a, b) && reflect.DeepEqual(got.Sequence, want.Sequence)
}

func subset[T any](some, all *[]metric[T]) bool {
	if some == nil || all == nil {
		return some == all
	}
	return !slices.ContainsFunc(*some, func(m metric[T]) bool {
		i := slices.IndexFunc(*all, func(n metric[T]) bool { return n.Column == m.Column })
		return i < 0 || fmt.Sprint((*all)[i].Value) != fmt.Sprint(m.Value)
	})
}

func (c *checker) deletes(ctx context.Context, key string, size int64, g *view.Group) error {
	positions, err := c.Source.Positions(ctx, g.Mask)
	if err != nil {
		return err
	}
	body, err := c.Store.Get(ctx, key)
	if err != nil {
		return blob.ReadFailure(key, err)
	}
	rows, err := view.ReadParquet[positionDelete](bytes.NewReader(body))
	base := pathOf(&c.Version, g.Base.Key)
	same := slices.EqualFunc(rows, positions, func(row positionDelete, position int64) bool { return row == positionDelete{base, position} })
	if err == nil && (!same || int64(len(body)) != size) {
		err = errors.New("it does not delete the rows that have changed")
	}
	return blob.Damaged(key, err)
}
