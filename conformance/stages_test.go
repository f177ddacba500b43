//go:build conformance

package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// A stage is the table as a service would leave it by dying just after one write or delete.
type stage struct {
	after   string
	objects map[string][]byte
	rows    []row
}

// A history lives out a table's life on a clock of its own, and keeps each stage of its services.
type history struct {
	storage.Store
	t      *testing.T
	clock  atomic.Int64 // Unix milliseconds
	config lakefmt.Config
	tasks  []string
	// planned, if set, runs once a compaction's plan is published, and staged once the next upload is stored.
	planned, staged func()
	// later makes each write leave its publication for later.
	later bool
	// committed holds the rows after each write, by its instant.
	committed map[string][]row

	mu        sync.Mutex
	objects   map[string][]byte
	model     map[int64]row
	recording bool
	stages    []stage
}

func (h *history) now() time.Time { return time.UnixMilli(h.clock.Load()) }

func (h *history) pass(d time.Duration) { h.clock.Add(d.Milliseconds()) }

func (h *history) Create(ctx context.Context, key string, body []byte) error {
	err := h.record("create", key, func() error {
		err := h.Store.Create(ctx, key, body)
		if err == nil {
			h.objects[key] = slices.Clone(body)
		}
		return err
	})
	if planned := h.planned; planned != nil && strings.HasSuffix(key, ".compaction.requested") {
		h.planned = nil
		planned()
	}
	if staged := h.staged; staged != nil && strings.Contains(key, "/uploads/") {
		h.staged = nil
		staged()
	}
	return err
}

func (h *history) Delete(ctx context.Context, key string) error {
	return h.record("delete", key, func() error {
		delete(h.objects, key)
		return h.Store.Delete(ctx, key)
	})
}

func (h *history) record(verb, key string, act func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := len(h.objects)
	err := act()
	private := strings.HasPrefix(key, "t/.hoodie/") && !strings.HasPrefix(key, "t/.hoodie/timeline/")
	if h.recording && !private && len(h.objects) != before {
		h.keep(verb + " " + key)
	}
	return err
}

func (h *history) keep(after string) {
	h.stages = append(h.stages, stage{after, maps.Clone(h.objects), slices.Collect(maps.Values(h.model))})
}

// replica returns the table as a process that has just started sees it.
func (h *history) replica() *lake.Table {
	options := lake.Options{Now: h.now}
	options.Tuning.ChunkBytes = 1 // So every log has the directory of a large one.
	table, err := lake.Open(h, options).Table("t")
	check(h.t, err)
	return table
}

var stageShape = &lakefmt.Shape{Schema: schema.Schema{Columns: []schema.Column{
	{Name: "id", Type: schema.Type{Kind: schema.Int64}},
	{Name: "day", Type: schema.Type{Kind: schema.String}},
	{Name: "written", Type: schema.Type{Kind: schema.Int64}},
}}}

// write puts rows in a partition, and deletes those given by a negative id.
func (h *history) write(operation lakefmt.Operation, day string, ids ...int64) {
	wasRecording := h.recording
	h.recording = false
	h.pass(time.Second)
	if operation == lakefmt.OpInsertOverwrite {
		maps.DeleteFunc(h.model, func(_ int64, r row) bool { return r["day"] == day })
	}
	batch := &lakefmt.Batch{Operation: operation, Config: &h.config, PublishLater: h.later}
	for _, id := range ids {
		kind := lakefmt.Put
		if id < 0 {
			id, kind = -id, lakefmt.Delete
			delete(h.model, id)
		} else {
			h.model[id] = row{"id": id, "day": day, "written": h.clock.Load()}
		}
		encoded := schema.Row{}.AppendInt(id).AppendString(day).AppendInt(h.clock.Load())
		batch.Events = append(batch.Events, lakefmt.Event{Kind: kind, Shape: stageShape, Row: encoded})
	}
	_, err := h.replica().Write(context.Background(), batch)
	check(h.t, err)
	view, err := h.replica().View(context.Background())
	check(h.t, err)
	h.committed[view.Instant().String()] = slices.Collect(maps.Values(h.model))
	h.recording = wasRecording
	if wasRecording {
		h.keep(fmt.Sprint("a write of ", ids))
	}
}

func (h *history) service(run func(*lake.Table, context.Context, lakefmt.RunOptions) (lakefmt.Report, error), force bool) {
	report, err := run(h.replica(), context.Background(), lakefmt.RunOptions{Force: force})
	check(h.t, err)
	for _, step := range report.Steps {
		h.tasks = append(h.tasks, step.Task)
	}
}

// live writes small file groups, has them compacted while a write comes in between, then clustered, cleaned and archived.
func (h *history) live() {
	const upsert = lakefmt.OpUpsert
	h.config.Compact.GroupSize = 1
	h.write(upsert, "d1", 1)
	h.write(upsert, "d1", 2)
	h.config.Compact.GroupSize = 1 << 20
	h.write(upsert, "d2", 3, 4)
	h.write(upsert, "d3", 5)
	h.write(lakefmt.OpInsertOverwrite, "d3", 6)
	h.write(upsert, "d2", 3, -4, 7, -6)
	h.write(upsert, "d1", 1)

	h.recording = true
	h.planned = func() { h.write(upsert, "d2", 3, -7, 8) }
	for range 3 {
		h.service((*lake.Table).Compact, true)
		h.pass(2 * time.Hour)
	}
	h.write(upsert, "d2", 2)
	for range 4 {
		h.pass(2 * time.Hour)
		h.service((*lake.Table).Clean, true)
	}
	h.write(upsert, "d1", 1, -8)
}

// Hudi 1.0.2 looks up an archived instant differently once it is three days old, so a history is set before that.
func newHistory(t *testing.T) *history {
	h := &history{t: t, config: lakefmt.DefaultConfig(), objects: map[string][]byte{}, model: map[int64]row{}, committed: map[string][]row{}}
	h.Store = memory.New(h.now)
	h.clock.Store(time.Now().AddDate(0, 0, -10).UnixMilli())
	day, err := lakefmt.ParsePartitionField("day")
	check(t, err)
	h.config.Key, h.config.Partition = []string{"id"}, []lakefmt.PartitionField{day}
	h.config.Retain.Changes, h.config.Retain.Snapshots = time.Hour, time.Hour
	return h
}

var wholeLife = []string{"compact", "cluster", "clean", "archive"}

// eachStage makes a table of each stage, once the history has come to some kinds of task. It returns the last.
func (h *history) eachStage(tasks []string, visit func(tb table, when string, rows []row)) table {
	t := h.t
	for _, task := range tasks {
		if !slices.Contains(h.tasks, task) {
			t.Errorf("the story never came to %s, only to %v", task, h.tasks)
		}
	}
	tb := inFolder(t).serve(t, "")
	for i, stage := range h.stages {
		tb.name = fmt.Sprint("stage", i)
		for key, body := range stage.objects {
			if inside, ok := strings.CutPrefix(key, "t/"); ok {
				check(t, tb.store.Create(t.Context(), tb.name+"/"+inside, body))
			}
		}
		visit(tb, fmt.Sprintf("at stage %d, after %s", i, stage.after), stage.rows)
	}
	t.Logf("%d stages", len(h.stages))
	return tb
}

func TestEveryStageOfASplit(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	h.write(lakefmt.OpUpsert, "d1", 1, 2, 3, 4, 5, 6)
	h.write(lakefmt.OpUpsert, "d2", 7)
	h.config.Compact.GroupSize = 36
	h.write(lakefmt.OpUpsert, "d1", 2, 6)

	h.recording = true
	h.staged = func() { h.write(lakefmt.OpUpsert, "d2", 1, -2) }
	h.service((*lake.Table).Compact, false)
	view, err := h.replica().View(t.Context())
	check(t, err)
	if groups := view.Status().Groups; h.staged != nil || len(groups) < 4 {
		t.Errorf("after %v the groups are %+v", h.tasks, groups)
	}
	h.write(lakefmt.OpUpsert, "d1", 1, -3, 6)
	tb := h.eachStage([]string{"split"}, func(tb table, when string, rows []row) { tb.expectRows(t, when, rows) })
	tb.expectSameChanges(t, "after a split", 0)
}

func TestEveryStageOfTableServices(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	h.live()
	tb := h.eachStage(wholeLife, func(tb table, when string, rows []row) { tb.expectRows(t, when, rows) })
	timeline := tb.timeline(t)
	tb.expectSameChanges(t, "after archiving", timeline[len(timeline)-2].Instant)
}
