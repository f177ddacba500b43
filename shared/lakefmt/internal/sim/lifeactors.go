package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/viewread"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// save sets a savepoint, or reads an earlier one, which must have outlasted every cleaner.
func (l *life) save(a *actor) {
	r := l.replica()
	table := l.tableIn(r.lake, l.name)
	if len(l.savepoints) > 0 && l.rng.IntN(3) > 0 {
		savepoint := pick(l.rng, l.savepoints...)
		view, err := table.View(r.ctx)
		if err == nil {
			err = l.checkSavepoint(r.ctx, view, savepoint)
		}
		l.tolerate(err)
		return
	}
	savepoint := lakefmt.Savepoint{Name: fmt.Sprint("s", time.Now().UnixNano()), Instant: pick(l.rng, l.ledger.commits...).instant}
	err := table.SetSavepoint(r.ctx, savepoint.Name, savepoint.Instant, false)
	l.tolerateRefusal(describe(err, "savepoint"))
	if a.waitUntil(time.Now()) && err == nil {
		l.savepoints = append(l.savepoints, savepoint)
	}
}

func (l *life) checkSavepoint(ctx context.Context, view *lake.View, savepoint lakefmt.Savepoint) error {
	at, err := view.Savepoint(savepoint.Name)
	if err != nil || at != savepoint.Instant {
		return errors.Join(fmt.Errorf("savepoint %v is at %s", savepoint, at), err)
	}
	l.count("life: a savepoint is read")
	return describe(l.ledger.checkRows(ctx, view, lakefmt.RowQuery{AsOf: at.Bound()}), "savepoint %v", savepoint)
}

// restore is one call of Restore. start and end are places in the ledger. end is -1 unless it succeeded.
type restore struct {
	to         lakefmt.Instant
	start, end int
	result     lakefmt.Restored
}

func (l *life) restore(a *actor) {
	r, call := l.replica(), &restore{to: pick(l.rng, l.ledger.commits...).instant, start: len(l.ledger.commits) - 1, end: -1}
	saved := len(l.savepoints) > 0 && l.rng.IntN(2) == 0
	if saved {
		call.to = pick(l.rng, l.savepoints...).Instant
	}
	l.restores = append(l.restores, call)
	result, err := l.tableIn(r.lake, l.name).Restore(r.ctx, call.to, lakefmt.RestoreOptions{})
	if saved && !errors.Is(err, lakefmt.ErrConflict) {
		l.tolerate(describe(err, "restore to a savepoint"))
	} else {
		l.tolerateRefusal(describe(err, "restore"))
	}
	if a.waitUntil(time.Now()) && err == nil {
		call.end, call.result = len(l.ledger.commits)-1, result
		l.count(fmt.Sprintf("life: a restore of %d commits, with rows kept %t", min(result.Commits, 2), result.Kept > 0))
	}
}

// checkRestores wants every row that has no source's event behind it to be one of a moment that was asked for.
// And a restore that succeeded has left no row different, unless that row has had a change since it began.
func (l *life) checkRestores(view *lake.View) error {
	for _, c := range l.ledger.changes(0, lakefmt.Latest) {
		asked := func(r *restore) bool { return l.ledger.rowsAt(r.to)[c.key] == c.after }
		if c.source == "" && c.after != "" && (c.before == c.after || !slices.ContainsFunc(l.restores, asked)) {
			return fmt.Errorf("no restore explains %v", c)
		}
	}
	for _, r := range l.restores {
		if r.end < 0 {
			continue
		}
		got, want := maps.Clone(l.ledger.commits[r.end].rows), maps.Clone(l.ledger.rowsAt(r.to))
		for _, c := range l.ledger.changes(l.ledger.commits[r.start].instant, l.ledger.commits[r.end].instant) {
			if c.place.Instant != r.result.Instant {
				delete(got, c.key)
				delete(want, c.key)
			}
		}
		if err := sameRows(got, want); err != nil {
			return describe(err, "the restore to %s", r.to)
		}
	}
	if slices.ContainsFunc(view.Status().Notices, func(n lakefmt.Notice) bool { return n.Code == "restoring" }) {
		return errors.New("the compactor has left a restore unfinished")
	}
	return nil
}

func (l *life) rename(*actor) {
	r, from := l.replica(), l.name
	to := names[(slices.Index(names, from)+1+l.rng.IntN(len(names)-1))%len(names)]
	free, err := r.lake.Rename(r.ctx, from, to, lakefmt.DepartOptions{NoWait: l.rng.IntN(3) == 0})
	l.tolerateRefusal(describe(err, "rename %s to %s", from, to))
	if free {
		l.count("life: renamed")
	}
}

func (l *life) reshape(*actor) {
	r := l.replica()
	table := l.tableIn(r.lake, l.name)
	view, err := table.View(r.ctx)
	if err == nil {
		_, form := l.drawForm(view.Config(), view.Schema())
		_, err = table.Rewrite(r.ctx, form, lakefmt.RunOptions{Budget: pick(l.rng, 0, 0, 50*time.Millisecond)})
	}
	l.tolerateRefusal(describe(err, "rewrite"))
}

func (l *life) drop(*actor) {
	r := l.replica()
	l.dropping = true
	_, err := r.lake.Drop(r.ctx, l.name, lakefmt.DepartOptions{NoWait: l.rng.IntN(2) == 0})
	l.tolerateRefusal(describe(err, "drop"))
}

// copy brings the copy of the table's present name up to date. One that the table has outlived under that name is removed first.
func (l *life) copy(a *actor) {
	r, name, start := l.replica(), l.name, len(l.ledger.commits)-1
	c, err := r.lake.OpenCopy(r.ctx, name, storage.Sub(gate{l.world, r}, copyRoot), nil)
	if err == nil {
		err = c.Look(r.ctx)
	}
	if err == nil && c.Unrelated() {
		l.copied[name] = -1
		_, err = c.Remove(r.ctx)
	}
	if err == nil {
		err = c.Fetch(r.ctx, lake.FetchOptions{})
	}
	if err == nil {
		var verdict lakefmt.Verdict
		if verdict, err = c.Verify(r.ctx); len(verdict.Problems) > 0 {
			l.check(fmt.Errorf("the copy would have %v", verdict.Problems))
		}
	}
	if err == nil {
		_, err = c.Commit(r.ctx)
	}
	l.tolerateRefusal(describe(err, "copy"))
	if err != nil {
		// Only one run goes to a target at a time, and this one's writes may yet land.
		a.waitUntil(time.Now().Add(2 * lease))
		return
	}
	if a.waitUntil(time.Now()) {
		l.copied[name] = max(start, 1)
		l.check(describe(l.judgeCopy(name, start), "the copy of %s", name))
	}
}

func (l *life) judgeCopy(name string, start int) error {
	ctx, table := context.Background(), l.tableIn(l.cold(copyRoot), name)
	view, err := table.View(ctx)
	if err != nil {
		return err
	}
	if l.ledger.index(view.Instant()) < start {
		return fmt.Errorf("it is at %s, before the run began", view.Instant())
	}
	l.count("life: copied")
	return errors.Join(l.ledger.checkRows(ctx, view, lakefmt.RowQuery{AsOf: view.Instant().Bound()}), l.verify(ctx, table), l.checkEngines(copyRoot, view, name, 0))
}

// checkCopy follows each change in a copy's folder. Once a run has succeeded, the copy is always some commit, and never an older one.
func (l *life) checkCopy(name string) error {
	if l.copied[name] <= 0 {
		return nil
	}
	ctx := context.Background()
	view, err := l.tableIn(l.cold(copyRoot), name).View(ctx)
	if err != nil {
		return describe(err, "the copy of %s", name)
	}
	at := max(l.ledger.index(view.Instant()), 1)
	if at < l.copied[name] {
		return fmt.Errorf("the copy of %s has gone back to %s", name, view.Instant())
	}
	l.copied[name] = at
	return describe(l.ledger.checkRows(ctx, view, lakefmt.RowQuery{AsOf: view.Instant().Bound()}), "the copy of %s", name)
}

// checkEngines wants the independent readers to find, in one folder and nowhere else, the rows of a commit from some place in the ledger on.
func (l *life) checkEngines(root string, view *lake.View, name string, from int) error {
	ctx, folder := context.Background(), storage.Sub(l.bucket, root+name+"/")
	hudi, others := hudiread.New(), viewread.New("/"+root+name)
	others.Rekeyed = l.ledger.rekeyed != 0
	objects, err := folder.List(ctx, storage.Listing{})
	// The reader judges each file by the table's type so far, and a rewrite may have changed that since the older ones.
	if i := slices.IndexFunc(objects, func(o storage.Object) bool { return o.Key == timeline.PropertiesKey }); i >= 0 {
		objects = slices.Concat(objects[:i], objects[i+1:], objects[i:i+1])
	}
	for i := 0; err == nil && i < len(objects); i++ {
		var body []byte
		if body, err = folder.Get(ctx, objects[i].Key); err == nil {
			others.Put(objects[i].Key, body)
			err = hudi.Put(objects[i].Key, body)
		}
	}
	if err != nil {
		return err
	}
	check := func(reader string, got rows, failure error) {
		if failure == nil {
			_, failure = l.ledger.find(got, from)
		}
		err = errors.Join(err, describe(failure, "%s of %s", reader, strings.TrimSuffix(root+name, "/")))
	}
	if active := hudi.Timeline(); len(active.Writes) > 0 && !hudi.Closed || from > 0 {
		got, failure := active.Rows(active.Writes[len(active.Writes)-1])
		check("a Hudi reader", got, errors.Join(failure, active.CheckFiles()))
	}
	for _, r := range newViewJudge().readers {
		shown := func(p lakefmt.PublishStatus) bool { return p.Format == r.format && p.Instant != lakefmt.Beginning }
		if slices.ContainsFunc(view.Status().Publishing, shown) {
			got, failure := r.read(others)
			check(r.name, got, failure)
		}
	}
	return err
}
