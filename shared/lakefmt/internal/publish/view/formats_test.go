package view_test

import (
	"errors"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// These hold each format to the contract. The conformance suite has other engines judge the bytes.

func TestCleaningKeepsTheHistoryAndLittleElse(t *testing.T) {
	eachFormat(t, func(r *rig) {
		for n := range 100 {
			r.change()
			if n%7 == 0 {
				r.store.restart()
			}
			job := r.publish()
			r.clean(job)
			for _, kept := range r.jobs[len(r.jobs)-len(job.History):] {
				early := *kept
				early.History = job.History[:kept.Number-job.History[0].Number+1]
				r.expectWhole(&early)
			}
			if left, most := len(r.objects()), 40+len(job.Groups); left > most {
				r.Fatalf("version %d leaves %d objects, want at most %d", job.Number, left, most)
			}
		}
	})
}

func TestAnotherReplicaFinishesAVersion(t *testing.T) {
	eachFormat(t, func(r *rig) {
		for range 25 {
			r.change()
			job := r.job()
			for dieAt := 1; ; dieAt++ {
				r.store.restart()
				r.store.dieAt = dieAt
				err := r.format.Publish(r.Context(), job)
				if err == nil {
					break
				}
				if !errors.Is(err, errDied) || r.published(job) {
					r.Fatalf("version %d counts as published, or failed with %v", job.Number, err)
				}
			}
			r.expectWhole(job)
		}
	})
}

func TestAStalledPublisherMovesNoHintBack(t *testing.T) {
	eachFormat(t, func(r *rig) {
		for range 25 {
			r.change()
			r.publish()
		}
		r.check(r.format.Publish(r.Context(), r.jobs[10]))
		r.expectWhole(r.jobs[24])
	})
}

func TestWorkFollowsWhatChanged(t *testing.T) {
	eachFormat(t, func(r *rig) {
		r.next.Feed = false
		r.addColumn()
		r.addGroups(4000)
		r.publish()
		whole := r.store.bytes
		r.store.restart()
		r.update(17)
		r.expectWhole(r.publish())
		if r.store.writes > 6 || r.store.bytes > whole/10 {
			r.Errorf("one group of 4,000 took %d writes of %d bytes, and all took %d", r.store.writes, r.store.bytes, whole)
		}
		// The manifests are divided anew, and the mask is carried over.
		for _, n := range []int{200, 0} {
			r.addGroups(n)
			r.next.Groups = r.next.Groups[:len(r.next.Groups)-(200-n)*15]
			job := r.publish()
			r.clean(job)
			r.expectWhole(job)
		}
	})
}

func TestAMovedTableAndASecondLife(t *testing.T) {
	eachFormat(t, func(r *rig) {
		live := func() (job *view.Job) {
			for range 12 {
				r.change()
				job = r.publish()
				r.clean(job)
				r.expectWhole(job)
			}
			return job
		}
		live()
		r.next.Location = "/elsewhere/t"
		live()
		r.next.Number++
		r.next.Since = r.next.Number + 1
		last := live()
		r.delete(r.format.Remains(last.Since-1, slices.DeleteFunc(r.objects(), isHint)))
		r.expectWhole(last)
		r.delete(r.format.Remains(last.Number, r.objects()))
		if left := r.objects(); len(left) > 0 {
			r.Errorf("a format that is off leaves %v", left)
		}
	})
}

func isHint(object storage.Object) bool {
	return slices.Contains([]string{"version-hint.text", "_last_checkpoint"}, path.Base(object.Key))
}

func TestAnotherWritersVersionIsNeverTakenForOurs(t *testing.T) {
	eachFormat(t, func(r *rig) {
		r.change()
		r.publish()
		for key, body := range map[string]string{
			"_delta_log/00000000000000000001.json":              `{"commitInfo":{"timestamp":1,"operationParameters":{"n":1}}}`,
			".hoodie/cdclake/iceberg/metadata/v2.metadata.json": `{"format-version":2,"current-snapshot-id":2,"snapshots":[{"snapshot-id":2}]}`,
		} {
			r.check(r.store.Store.Create(r.Context(), key, []byte(body)))
		}
		job := r.job()
		published, _ := r.format.Published(r.Context(), r.store, &job.Version)
		if err := r.format.Publish(r.Context(), job); !errors.Is(err, lakefmt.ErrConflict) || published || len(r.problems(job)) == 0 {
			r.Errorf("the version passes for ours, or fails with %v", err)
		}
	})
}

func TestVerifyFindsEachLostOrCutObject(t *testing.T) {
	eachFormat(t, func(r *rig) {
		r.addColumn()
		r.addGroups(2)
		var job *view.Job
		for n := range 13 {
			r.update(n % 2)
			job = r.publish()
		}
		job.History = job.History[len(job.History)-1:]
		r.clean(job)
		for _, object := range r.objects() {
			// The checkpoint stands for its commit, and earlier change files are outside the history.
			if strings.Contains(object.Key, "0010.json") || strings.Contains(object.Key, "/delta/") && !strings.Contains(object.Key, "0012-") {
				continue
			}
			body, err := r.store.Get(r.Context(), object.Key)
			r.check(err)
			for _, damaged := range [][]byte{nil, body[:len(body)/2], body} {
				r.check(r.store.Delete(r.Context(), object.Key))
				if damaged != nil {
					r.check(r.store.Store.Create(r.Context(), object.Key, damaged))
				}
				problems := r.problems(job)
				blamed := slices.ContainsFunc(problems, func(p lakefmt.Problem) bool { return p.Object == object.Key })
				if !r.format.Owns(object.Key) || blamed == (len(damaged) == len(body)) {
					r.Errorf("with %d of the %d bytes of %s, the problems are %v", len(damaged), len(body), object.Key, problems)
				}
			}
		}
	})
}

func TestVerifyFindsAnotherSnapshot(t *testing.T) {
	eachFormat(t, func(r *rig) {
		r.addColumn()
		r.addGroups(2)
		r.update(0)
		job := r.publish()
		for name, alter := range map[string]func(g *view.Group){
			"no mask":       func(g *view.Group) { g.Mask = nil },
			"another mask":  func(g *view.Group) { g.Mask = &view.Mask{Sequence: 9, Rows: g.Mask.Rows} },
			"no patch":      func(g *view.Group) { g.Patch = nil },
			"another patch": func(g *view.Group) { g.Patch = r.file() },
			"other bounds":  func(g *view.Group) { g.Base = new(*g.Base); g.Base.Columns = nil },
		} {
			other, g := *job, *job.Groups[0]
			alter(&g)
			other.Snapshot = &view.Snapshot{Version: job.Version, Groups: []*view.Group{&g, job.Groups[1]}}
			if len(r.problems(&other)) == 0 {
				r.Errorf("the version passes for a snapshot with %s", name)
			}
		}
	})
}
