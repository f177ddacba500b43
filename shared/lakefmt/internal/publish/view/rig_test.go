package view_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/delta"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/iceberg"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

func eachFormat(t *testing.T, test func(*rig)) {
	for name, format := range map[string]view.Format{"iceberg": iceberg.Format{}, "delta": delta.Format{}} {
		t.Run(name, func(t *testing.T) {
			first := view.Version{Since: 1, Time: 1_800_000_000_000, Location: "s3://lake/t", HasHints: true, Feed: true, Schema: &schema.Schema{}}
			test(&rig{T: t, format: format, store: &store{Store: memory.New(time.Now)}, random: rand.New(rand.NewPCG(1, 2)), next: view.Snapshot{Version: first}})
		})
	}
}

// A rig makes up a table's snapshots, whose data files do not exist.
type rig struct {
	*testing.T
	format view.Format
	store  *store
	random *rand.Rand
	// next is the snapshot in the making.
	next view.Snapshot
	jobs []*view.Job
}

// historyLength is how many versions stay readable.
const historyLength = 4

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) addColumn() {
	r.next.Schema = r.next.Schema.Clone()
	name := fmt.Sprint("c", len(r.next.Schema.Columns))
	r.next.Schema.Columns = append(r.next.Schema.Columns, schema.Column{Name: name, Field: name, Type: schema.Type{Kind: schema.Int64}})
	r.next.SchemaID++
}

func (r *rig) file() *view.File {
	f := &view.File{Key: fmt.Sprintf("p=a%%2Fb é/%x.parquet", r.random.Uint64()), Sequence: r.next.Sequence + 1, Size: 1000, Rows: 100_000}
	for range r.next.Schema.Columns {
		f.Columns = append(f.Columns, view.Column{Bounded: true, Lower: make([]byte, 8), Upper: binary.LittleEndian.AppendUint64(nil, 77)})
	}
	return f
}

func (r *rig) addGroups(n int) {
	for range n {
		r.next.Groups = append(r.next.Groups, &view.Group{ID: uint64(r.next.Sequence<<24) + uint64(len(r.next.Groups)) + 1<<20, Base: r.file()})
	}
	slices.SortFunc(r.next.Groups, func(a, b *view.Group) int { return int(a.ID) - int(b.ID) })
	r.next.Groups = slices.CompactFunc(r.next.Groups, func(a, b *view.Group) bool { return a.ID == b.ID })
}

// update masks more rows of a group, and gives it another patch file.
func (r *rig) update(i int) {
	g := *r.next.Groups[i]
	g.Patch = r.file()
	if g.Base != nil {
		g.Mask = &view.Mask{Group: g.ID, Sequence: r.next.Sequence + 1, Rows: 1 + r.random.Int64N(50)}
	}
	r.next.Groups[i] = &g
}

// change does something to the table, as a writer or a service would.
func (r *rig) change() {
	if len(r.next.Groups) == 0 {
		r.addColumn()
		r.addGroups(3)
	}
	switch i := r.random.IntN(len(r.next.Groups)); r.random.IntN(10) {
	case 0:
		r.addGroups(2)
	case 1:
		r.next.Groups = slices.Delete(r.next.Groups, i, i+1)
	case 2:
		r.next.Groups[i] = &view.Group{ID: r.next.Groups[i].ID, Base: r.file()}
	case 3:
		r.next.Groups[i] = &view.Group{ID: r.next.Groups[i].ID, Patch: r.file()}
	case 4:
		r.addColumn()
	default:
		r.update(i)
	}
}

// job closes the snapshot in the making.
func (r *rig) job() *view.Job {
	r.next.Number, r.next.Sequence, r.next.Time = r.next.Number+1, r.next.Sequence+1, r.next.Time+1000
	r.next.Instant = r.next.Time - 1
	job := &view.Job{Name: "t", TableID: 0xfedc, Snapshot: new(r.next), Store: r.store}
	job.Source, r.next.Groups = source{job.Schema}, slices.Clone(r.next.Groups)
	if job.Number > job.Since {
		last := r.jobs[len(r.jobs)-1]
		job.Previous, job.History = last.Snapshot, slices.Clone(last.History[max(0, len(last.History)-historyLength+1):])
	}
	job.History, r.jobs = append(job.History, &job.Version), append(r.jobs, job)
	return job
}

func (r *rig) publish() *view.Job {
	r.Helper()
	job := r.job()
	r.check(r.format.Publish(r.Context(), job))
	return job
}

func (r *rig) problems(job *view.Job) []lakefmt.Problem {
	r.Helper()
	problems, err := r.format.Verify(r.Context(), job)
	r.check(err)
	return problems
}

func (r *rig) published(job *view.Job) bool {
	r.Helper()
	published, err := r.format.Published(r.Context(), r.store, &job.Version)
	r.check(err)
	return published
}

func (r *rig) expectWhole(job *view.Job) {
	r.Helper()
	if problems := r.problems(job); len(problems) > 0 || !r.published(job) {
		r.Fatalf("version %d is not published whole: %v", job.Number, problems)
	}
}

func (r *rig) objects() []storage.Object {
	r.Helper()
	objects, err := r.store.List(r.Context(), storage.Listing{})
	r.check(err)
	return objects
}

func (r *rig) delete(garbage view.Garbage) {
	for _, object := range slices.Concat(garbage.InOrder, garbage.Others) {
		r.check(r.store.Delete(r.Context(), object.Key))
	}
}

func (r *rig) clean(job *view.Job) {
	garbage, err := r.format.Garbage(r.Context(), r.store, job.History[0], r.objects())
	r.check(err)
	r.delete(garbage)
}

type source struct{ schema *schema.Schema }

func (source) Positions(_ context.Context, mask *view.Mask) (positions []int64, _ error) {
	for i := range mask.Rows {
		positions = append(positions, i*1999+mask.Sequence)
	}
	return positions, nil
}

func (s source) Changes(context.Context, bool) iter.Seq2[*lakefmt.Change, error] {
	var row schema.Row
	for range s.schema.Columns {
		row = row.AppendInt(1)
	}
	return func(yield func(*lakefmt.Change, error) bool) {
		yield(&lakefmt.Change{Op: lakefmt.Updated, Before: row, After: row}, nil)
	}
}

var errDied = errors.New("the publisher died")

// store is one replica's. It counts writes, and fails all from the one numbered dieAt on.
type store struct {
	storage.Store
	mu                   sync.Mutex
	cache                map[string]any
	writes, bytes, dieAt int
}

func (s *store) Cached(key string, _ int64) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cache[key]
}

func (s *store) Keep(key string, _ int64, value any, _ int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cache == nil {
		s.cache = map[string]any{}
	}
	s.cache[key] = value
}

func (s *store) restart() { s.cache, s.writes, s.bytes, s.dieAt = nil, 0, 0, 0 }

func (s *store) count(body []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes, s.bytes = s.writes+1, s.bytes+len(body)
	if s.dieAt > 0 && s.writes >= s.dieAt {
		return errDied
	}
	return nil
}

func (s *store) Create(ctx context.Context, key string, body []byte) (bool, error) {
	err := s.count(body)
	if err == nil {
		err = s.Store.Create(ctx, key, body)
	}
	if errors.Is(err, storage.ErrExists) {
		return true, nil
	}
	return false, err
}

func (s *store) Raise(ctx context.Context, key string, body []byte, stale func([]byte) bool) error {
	if err := s.count(body); err != nil {
		return err
	}
	return storage.Update(ctx, s.Store, key, func(present []byte) []byte {
		if present != nil && stale(present) {
			return nil
		}
		return body
	})
}
