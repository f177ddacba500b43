package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
)

const engine = "cdclake"

// A commit is one version's work.
type commit struct {
	*view.Job
	differences []view.Difference
	// before holds the previous version's vectors, and written the new ones.
	before, written vectors
	changeFiles     []*changeFile
}

func (c *commit) recallVectors(ctx context.Context) (err error) {
	if c.Previous != nil {
		c.before, err = vectorsAt(ctx, c.Store, &c.Previous.Version)
	}
	return err
}

func (c *commit) vectorsAfter() vectors {
	after := vectors{}
	maps.Copy(after, c.before)
	for _, d := range c.differences {
		if old, now := d.Sides(); old.Mask != nil && !old.Mask.Same(now.Mask) {
			delete(after, pathOf(old.Base.Key))
		}
	}
	maps.Copy(after, c.written)
	return after
}

func (c *commit) actions(after vectors) ([]action, error) {
	actions := []action{{Info: &commitInfo{int64(c.Time), "PUBLISH", map[string]string{"instant": c.Instant.String()}, engine}}}
	if c.Previous == nil {
		actions = append(actions, action{Protocol: ourProtocol})
	}
	if m := newMetadata(c.TableID, &c.Version); c.Previous == nil || !reflect.DeepEqual(m, newMetadata(c.TableID, &c.Previous.Version)) {
		actions = append(actions, action{Metadata: m})
	}
	// In a commit with no change files, the feed's readers take every file that changes data for inserts and deletes.
	changesData := c.RowsChanged() && (!c.writesFeed() || len(c.changeFiles) > 0)
	replace := func(old, now *view.File) {
		if old != nil {
			path := pathOf(old.Key)
			actions = append(actions, action{Remove: &remove{Path: path, Time: int64(c.Time), DataChange: changesData, Extended: true, Size: old.Size, Vector: c.before[path]}})
		}
		if now != nil {
			added := newAdd(&c.Version, now, after[pathOf(now.Key)])
			added.DataChange = changesData
			actions = append(actions, action{Add: added})
		}
	}
	for _, d := range c.differences {
		old, now := d.Sides()
		if !old.Base.Same(now.Base) || !old.Mask.Same(now.Mask) {
			replace(old.Base, now.Base)
		}
		if !old.Patch.Same(now.Patch) {
			replace(old.Patch, now.Patch)
		}
	}
	for _, file := range c.changeFiles {
		actions = append(actions, action{Changes: file})
	}
	// A base file that lost its vector would bring old rows back.
	for _, g := range c.Groups {
		if g.Mask != nil && after[pathOf(g.Base.Key)] == nil {
			return nil, blob.Damaged(commitKey(c.Number-1), errors.New("the log has no deletion vector for "+g.Base.Key))
		}
	}
	return actions, nil
}

func writeCommit(ctx context.Context, job *view.Job, actions []action) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	for _, a := range actions {
		if err := encoder.Encode(a); err != nil {
			return err
		}
	}
	existed, err := job.Store.Create(ctx, commitKey(job.Number), body.Bytes())
	if existed && err == nil {
		return checkCommit(ctx, job.Store, &job.Version)
	}
	return err
}

func readCommit(ctx context.Context, store view.Reader, number int64) (actions []action, _ error) {
	key := commitKey(number)
	body, err := store.Get(ctx, key)
	if err != nil {
		return nil, blob.ReadFailure(key, err)
	}
	for line := range bytes.Lines(body) {
		var a action
		if err := json.Unmarshal(line, &a); err != nil {
			return nil, blob.Damaged(key, err)
		}
		actions = append(actions, a)
	}
	return actions, nil
}

// checkCommit fails with ErrConflict if another writer has taken the version's number.
func checkCommit(ctx context.Context, store view.Reader, v *view.Version) error {
	key := commitKey(v.Number)
	body, err := store.Get(ctx, key)
	if err != nil {
		return blob.ReadFailure(key, err)
	}
	var first action
	err = json.NewDecoder(bytes.NewReader(body)).Decode(&first)
	if err != nil || first.Info == nil || first.Info.Engine != engine || first.Info.Time != int64(v.Time) {
		return &view.ForeignError{Format: lakefmt.Delta, Key: key}
	}
	return nil
}
