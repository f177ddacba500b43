package hudi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

const (
	cdcFolder = blob.Private + "cdc/"
	// EmptyCDC is the cdc file of every write stat but a commit's first.
	EmptyCDC = cdcFolder + "empty.cdc"
)

// CDCKey names an instant's cdc file.
func CDCKey(instant lakefmt.Instant) string { return cdcFolder + instant.String() + ".cdc" }

// parseCDCKey returns the instant in a key that CDCKey gave.
func parseCDCKey(key string) (lakefmt.Instant, bool) {
	instant, err := lakefmt.ParseInstant(strings.TrimSuffix(strings.TrimPrefix(key, cdcFolder), ".cdc"))
	return instant, err == nil && key == CDCKey(instant)
}

// prepareWrite creates a range's data files, cdc file and partition markers, all at once.
func prepareWrite(ctx context.Context, job *publish.Job) ([]byte, error) {
	content, err := job.Content(ctx)
	if err != nil {
		return nil, err
	}
	layout := job.Reader.Layout(job.Instant)
	commit := &timeline.Commit{Operation: job.Operation, Stats: make([]timeline.WriteStat, len(job.Files)), Replaced: replaced(job)}
	var tasks []func(context.Context) error
	if job.Range.CDC && len(job.Files) > 0 {
		// One cdc file serves the whole commit. A stat without any would have its changes inferred as well.
		for i := range commit.Stats {
			commit.Stats[i].CDC = EmptyCDC
		}
		first := &commit.Stats[0]
		first.CDC = CDCKey(job.Instant)
		tasks = append(tasks, func(ctx context.Context) (err error) {
			first.CDCSize, err = writeCDC(ctx, job, content.Commits)
			return err
		})
	}
	for i, file := range job.Files {
		tasks = append(tasks, func(ctx context.Context) error { return writeDataFile(ctx, job, file, content, &commit.Stats[i]) })
	}
	// In order, so that a simulated run repeats when there are more tasks than may run at once.
	objects := fixtures(job)
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		tasks = append(tasks, func(ctx context.Context) error {
			_, err := job.Create(ctx, key, objects[key])
			return err
		})
	}
	width := content.Abreast(ctx, 2*blob.Requests)
	if job.Reader.State.CopyOnWriteAt(job.Instant) {
		if width, err = job.CopiesAbreast(ctx, width); err != nil {
			return nil, err
		}
	}
	err = stream.Parallel(ctx, len(tasks), width, func(ctx context.Context, i int) error { return tasks[i](ctx) })
	if err != nil {
		return nil, err
	}
	return timeline.EncodeCommit(layout, timeline.Action(job.Action), commit), nil
}

// writeCDC lists every change of a range, in order.
func writeCDC(ctx context.Context, job *publish.Job, commits [][]changeset.Change) (size int64, _ error) {
	out := stream.NewBuffer(ctx)
	defer out.Close()
	w := job.Reader.Layout(job.Instant).NewCDCWriter(out, job.Instant)
	for _, changes := range commits {
		for i := range changes {
			w.Add(changes[i].Op, changes[i].Before, changes[i].After)
		}
	}
	if err := w.Finish(); err != nil {
		return 0, err
	}
	return job.CreateSized(ctx, CDCKey(job.Instant), out)
}

// writeDataFile gives a new group its base file, or an old one a log or a copy, and describes it in stat.
func writeDataFile(ctx context.Context, job *publish.Job, file state.PublishedFile, content *publish.Content, stat *timeline.WriteStat) (err error) {
	s, layout, net := job.Reader.State, job.Reader.Layout(job.Instant), content.Files[file.Group]
	g := s.Group(file.Group)
	stat.File, stat.Counts = s.BaseFile(g, job.Instant).DataFile, net.Counts
	if s.CopyOnWriteAt(job.Instant) {
		stat.Rows, stat.Base = file.Rows, file.Base
		stat.Size, err = job.WriteCopy(ctx, file, net.Records)
		return err
	}
	var body *stream.Buffer
	defer func() { body.Close() }()
	if file.Base == 0 {
		stat.Rows = net.Inserted
		body, err = content.BaseFile(ctx, layout, file.Group, stat.File)
	} else {
		stat.File.Log, stat.Base = true, file.Base
		if !job.Range.CDC {
			// Only Spark's inference of changes reads this list.
			stat.Logs = logsBetween(g, file.Base, job.Instant)
		}
		body = stream.NewBuffer(ctx)
		err = layout.WriteLog(body, stat.File, net.Records, job.Limits().ChunkBytes)
	}
	if err == nil {
		stat.Size, err = job.CreateSized(ctx, stat.File.Key(), body)
	}
	return err
}

// fixtures returns the objects that a table's or a partition's first write adds for good.
func fixtures(job *publish.Job) map[string][]byte {
	s, objects := job.Reader.State, map[string][]byte{}
	if job.Range.First == s.Schemas[0].Instant {
		objects[timeline.PropertiesKey], objects[EmptyCDC] = Properties(job.Reader), nil
	}
	repartitioned := s.LastRebuilt(func(r *state.Rebuilt) bool { return r.Repartitioned && r.Instant < job.Instant })
	for _, file := range job.Files {
		partition := s.Group(file.Group).Partition
		// A new partitioning has removed the markers of the groups that it retired.
		older := func(g *state.Group) bool {
			return g.Partition == partition && g.Created < job.Range.First && g.Created >= repartitioned
		}
		if file.Base == 0 && !slices.ContainsFunc(s.Groups, older) {
			key, body := timeline.PartitionMeta(partition, job.Instant)
			objects[key] = body
		}
	}
	return objects
}

// Properties returns the table's hoodie.properties, which only a rebuild changes.
func Properties(r datafile.Reader) (text []byte) {
	switched := r.State.LastRebuilt((*state.Rebuilt).Switches)
	if switched != 0 {
		text = stamp(switched, "open")
	}
	layout, config := r.Layout(switched), r.State.Config
	return append(text, timeline.Properties(r.State.Name(), layout, config.Type, keys.Fields(layout.Schema, config.Key), keys.Fields(layout.Schema, config.PartitionColumns()))...)
}
