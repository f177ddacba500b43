package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// The folders of the bucket in which a life has its lake, and the copy of that.
const lakeRoot, copyRoot = "lake/", "copy/"

var names = []string{"a", "b", "c"}

// life is a scenario whose one table is also saved, restored, renamed, copied and perhaps dropped.
// The ledger follows the table from name to name. No model explains the feed here: each actor holds its own outcome to the ledger.
type life struct {
	*scenario
	// auditors is the lake past the scheduler. name is where the table last was, and dropping means that a drop has been tried.
	auditors *lake.Lake
	name     string
	dropping bool
	// savepoints holds those that were granted. restores holds all that were tried.
	savepoints []lakefmt.Savepoint
	restores   []*restore
	// copied has, for each name, the lowest place in the ledger that its copy may show.
	copied map[string]int
}

func newLife(s *scenario, seed uint64) *life {
	s.root, s.lateness = lakeRoot, lease/8
	s.ambush, s.quota, s.switching, s.format1Share = false, nil, false, 0
	s.options.Tuning.RestoreRows = []int{1, 2, 100}[seed%3]
	l := &life{scenario: s, name: names[0], copied: map[string]int{}}
	l.auditors, s.changed = l.cold(lakeRoot), l.follow
	return l
}

func (l *life) cold(root string) *lake.Lake {
	options := l.options
	options.Lease, options.Background = lease, false
	return lake.Open(storage.Sub(l.bucket, root), options)
}

func (l *life) tableIn(in *lake.Lake, name string) *lake.Table {
	table, err := in.Table(name)
	l.check(err)
	return table
}

// follow comes after each write or delete in the bucket.
func (l *life) follow(key string) error {
	parts := strings.SplitN(key, "/", 3)
	name, inFolder := parts[1], parts[len(parts)-1]
	if !slices.Contains(names, name) {
		return nil
	}
	if parts[0]+"/" == copyRoot {
		return l.checkCopy(name)
	}
	if !isEntry(inFolder) && !strings.HasPrefix(inFolder, journal.CheckpointFolder) {
		return nil
	}
	table := l.tableIn(l.auditors, name)
	switch _, err := table.View(context.Background()); {
	case errors.Is(err, lakefmt.ErrNoTable), errors.Is(err, lakefmt.ErrRetry):
		return nil
	case err != nil:
		return describe(err, "after %s changed", key)
	}
	if _, err := l.tableIn(l.auditors, l.name).View(context.Background()); err == nil && name != l.name {
		return fmt.Errorf("the table is in use as both %s and %s", l.name, name)
	}
	l.name, l.ledger.auditor = name, table
	return describe(l.ledger.follow(), "after %s changed", key)
}

// live plays a seed's life to its end.
func (l *life) live() {
	l.alone(func(r *replica) {
		_, err := l.tableIn(r.lake, l.name).Write(r.ctx, &lakefmt.Batch{Config: &l.config, Declare: shapes[0]})
		l.check(err)
	})
	l.schedule(pick(l.rng, 3, 4, 6))
	l.addFaults()
	for i := range 2 {
		l.cast(fmt.Sprint("writer ", i), 0.9, func(a *actor) {
			l.spawn(fmt.Sprint(a.name, " at ", time.Now().UnixNano()), l.writeOn)
		})
	}
	l.cast("compactor", 0.4, func(*actor) { l.tend(l.replica(), (*lake.Table).Compact, pick(l.rng, 0, 50*time.Millisecond)) })
	l.cast("cleaner", 0.6, func(*actor) { l.tend(l.replica(), (*lake.Table).Clean, 0) })
	l.cast("saver", 0.6, l.save)
	l.cast("restorer", 0.5, l.restore)
	l.cast("copier", 0.5, l.copy)
	l.cast("renamer", 0.35, l.rename)
	l.cast("rival", 0.1, l.rename)
	if l.rewrites {
		l.cast("rewriter", 0.6, l.reshape)
	}
	l.cast("dropper", 0.04, l.drop)
	l.run()
	l.end()
}

// writeOn keeps to the name that it began with, as a warm writer does. It brings no settings, and so never makes a new table.
func (l *life) writeOn(a *actor) {
	name := l.name
	for range 3 {
		request, r := new(*l.source.next()), l.replica()
		request.later = l.rng.Float64() < l.laterShare
		result, err := l.tableIn(r.lake, name).Write(r.ctx, request.batch(nil))
		if !a.waitUntil(time.Now().Add(pick(l.rng, 0, 0, l.jitter(), lease/3))) {
			return
		}
		if err != nil {
			l.tolerateRefusal(describe(err, "write %v", request))
		} else if result.Total() > 0 && l.ledger.commits[l.ledger.index(result.Instant)].instant != result.Instant {
			l.check(fmt.Errorf("the commit %s was acknowledged, and is lost", result.Instant))
		}
	}
}

// tolerateRefusal also allows for what others may have done first.
func (l *life) tolerateRefusal(err error) {
	if _, cleaned := errors.AsType[*lakefmt.CleanedError](err); !cleaned && !errors.Is(err, lakefmt.ErrConflict) && !errors.Is(err, lakefmt.ErrStale) {
		l.tolerate(err)
	}
}

// tend runs a service over the lake, as cron does.
func (l *life) tend(r *replica, run service, budget time.Duration) {
	tables, err := r.lake.Tables(r.ctx)
	l.tolerate(err)
	for _, name := range append(tables, r.lake.Leaving()...) {
		report, err := run(l.tableIn(r.lake, name), r.ctx, lakefmt.RunOptions{Force: true, Budget: budget})
		l.tolerate(describe(err, "table service on %s", name))
		for _, step := range report.Steps {
			l.count("task: " + step.Task)
		}
	}
}

// end lets one compactor finish what the others have left, and judges the lake.
func (l *life) end() {
	l.fault = func(*call) fault { return noFault }
	l.killAll()
	l.alone(func(r *replica) {
		for range 2 {
			l.tend(r, (*lake.Table).Compact, 0)
		}
		tables, err := r.lake.Tables(r.ctx)
		if err != nil || len(r.lake.Leaving()) > 0 || !slices.Equal(tables, []string{l.name}) && (!l.dropping || len(tables) > 0) {
			l.check(errors.Join(fmt.Errorf("the lake has %v and is moving %v, though the table was last seen as %s", tables, r.lake.Leaving(), l.name), err))
		}
		for _, name := range names {
			if !slices.Contains(tables, name) {
				l.check(l.checkVacant(name))
			}
		}
		if len(tables) == 0 {
			l.count("life: dropped")
			return
		}
		_, err = l.tableIn(r.lake, l.name).Publish(r.ctx)
		l.check(errors.Join(err, l.judgeLife()))
	})
	l.killAll()
}

// checkVacant allows for what a stalled process writes without a lease, which no reader and no later table minds.
func (l *life) checkVacant(name string) error {
	objects, err := l.bucket.List(context.Background(), storage.Listing{Folder: lakeRoot + name + "/"})
	for _, object := range objects {
		key := strings.TrimPrefix(object.Key, lakeRoot+name+"/")
		_, unlistedHistory := timeline.ParseHistoryFile(key)
		if !isPrivate(key) && !unlistedHistory || isEntry(key) || strings.HasPrefix(key, journal.CheckpointFolder) {
			return fmt.Errorf("%s is left behind", object.Key)
		}
	}
	return err
}

func (l *life) judgeLife() error {
	ctx, table := context.Background(), l.tableIn(l.cold(lakeRoot), l.name)
	view, err := table.View(ctx)
	if err != nil {
		return err
	}
	for _, savepoint := range l.savepoints {
		l.check(l.checkSavepoint(ctx, view, savepoint))
	}
	last := len(l.ledger.commits) - 1
	return errors.Join(l.ledger.checkAll(ctx, view, 2), l.verify(ctx, table), l.checkRestores(view), l.checkEngines(lakeRoot, view, l.name, last))
}
