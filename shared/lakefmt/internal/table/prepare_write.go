package table

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

type task = func(context.Context) error

// prepareWrite creates a write's data files, cdc file and partition markers, all at once.
func (t *Table) prepareWrite(ctx context.Context, step journal.Step, content *Content) (_ []byte, err error) {
	s, w := step.After, step.Entry.Write
	if content == nil && w.Total() > 0 {
		changes, err := t.readBack(ctx, step)
		if err != nil {
			return nil, err
		}
		content = &Content{Changes: changes, Files: changeset.Files(changes, nil)}
	}
	content.settle(s.Instant)
	commit := &timeline.Commit{Operation: w.Operation, Stats: make([]timeline.WriteStat, len(w.Files)), Replaced: replaced(s, w.Dropped)}
	var tasks []task
	if s.Timeline[len(s.Timeline)-1].CDC {
		// One cdc file serves the whole commit. A stat without any would have its changes inferred as well.
		for i := range commit.Stats {
			commit.Stats[i].CDC = state.EmptyCDC
		}
		commit.Stats[0].CDC = state.CDCKey(s.Instant)
		tasks = append(tasks, func(ctx context.Context) (err error) {
			commit.Stats[0].CDCSize, err = t.createSized(ctx, step, commit.Stats[0].CDC, CDCFile(t.Layout(s, s.Instant), s.Commits[len(s.Commits)-1], content.Changes))
			return err
		})
	}
	for i, file := range w.Files {
		tasks = append(tasks, func(ctx context.Context) error {
			return t.writeDataFile(ctx, step, file.Group, content, &commit.Stats[i])
		})
	}
	for key, body := range t.fixtures(step) {
		tasks = append(tasks, func(ctx context.Context) error {
			_, err := t.create(ctx, step, key, body)
			return err
		})
	}
	err = stream.Parallel(ctx, len(tasks), 2*blob.Requests, func(ctx context.Context, i int) error { return tasks[i](ctx) })
	if err != nil {
		return nil, err
	}
	return timeline.EncodeCommit(t.Layout(s, s.Instant), s.Timeline[len(s.Timeline)-1].File().Action, commit), nil
}

// readBack loads the changes of another's entry, with all after images.
func (t *Table) readBack(ctx context.Context, step journal.Step) ([]changeset.Change, error) {
	s, ref := step.After, step.Entry.Write.Staged
	changes, err := t.History(s).Stored(ctx, s.Commits[len(s.Commits)-1])
	if err != nil || ref.Length == 0 {
		return changes, err
	}
	rows, err := t.Blobs.Open(ctx, ref)
	if err != nil {
		return nil, err
	}
	return changes, blob.Damaged(ref.Object, changeset.Unstage(changes, rows))
}

// CDCFile encodes Hudi's copy of a change set that holds both images.
func CDCFile(layout *groupfile.Layout, commit *state.Commit, changes []changeset.Change) []byte {
	w := layout.NewCDCWriter(commit.Instant, changeset.Size(changes, changeset.Images{}))
	for i := range changes {
		w.Add(changes[i].Op, changes[i].Before, changes[i].After)
	}
	return w.Finish()
}

// writeDataFile gives a new group its base file, or an old one a log, and describes it in stat.
func (t *Table) writeDataFile(ctx context.Context, step journal.Step, id uint64, content *Content, stat *timeline.WriteStat) (err error) {
	s, layout, file := step.After, t.Layout(step.After, step.After.Instant), content.Files[id]
	stat.File, stat.Counts = s.BaseFile(s.Group(id), s.Instant).DataFile, file.Counts
	var body []byte
	if g := step.Before.Group(id); g == nil {
		stat.Rows = file.Inserted
		if body, err = content.base(layout, id, stat.File); err != nil {
			return err
		}
	} else {
		stat.File.Log, stat.Base = true, g.Current().Base.Instant
		if step.Entry.Write.OmitAfter {
			// Only Spark's inference of changes reads this list.
			stat.Logs = logInstants(g.Current())
		}
		body = layout.EncodeLog(stat.File, file.Records)
	}
	stat.Size, err = t.createSized(ctx, step, stat.File.Key(), body)
	return err
}

// fixtures returns the objects that a table's or a partition's first write adds for good.
func (t *Table) fixtures(step journal.Step) map[string][]byte {
	s, objects := step.After, map[string][]byte{}
	if len(step.Before.Schemas) == 0 {
		objects[timeline.PropertiesKey], objects[state.EmptyCDC] = t.Properties(s), nil
	}
	for _, file := range step.Entry.Write.Files {
		if file.Partition == nil {
			continue
		}
		if !slices.ContainsFunc(step.Before.Groups, func(g *state.Group) bool { return g.Partition == *file.Partition }) {
			key, body := timeline.PartitionMeta(*file.Partition, s.Instant)
			objects[key] = body
		}
	}
	return objects
}

// Properties returns the table's hoodie.properties, which never changes.
func (t *Table) Properties(s *state.State) []byte {
	first := t.Layout(s, s.Schemas[0].Instant)
	return timeline.Properties(first, keys.Fields(first.Schema, s.Config.Key), keys.Fields(first.Schema, s.Config.PartitionColumns()))
}
