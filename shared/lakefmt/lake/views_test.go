package lake_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func (f *fixture) expectViewsBehind(want int) {
	f.Helper()
	all := f.view().Status().Publishing
	if len(all) != 3 || all[1].Behind != want || all[2].Behind != want {
		f.Errorf("publishing is %+v, want Iceberg and Delta %d commits behind", all, want)
	}
}

func (f *fixture) publish(table *lake.Table) {
	f.Helper()
	_, err := table.Publish(f.Context())
	f.must(err)
}

func TestViewsFollowWithinTheInterval(t *testing.T) {
	for _, later := range []bool{false, true} {
		bubble(t, func(f *fixture) {
			first, one := f.process(f.store)
			second, other := f.process(f.store)
			f.write(one, put(0, "first", 1))
			f.write(other, put(0, "second", 2))
			f.store.reset()
			const watched = 10 * time.Minute
			for start, id := time.Now(), 1; time.Since(start) < watched; id++ {
				table := []*lake.Table{one, other}[id%2]
				_, err := table.Write(f.Context(), &lakefmt.Batch{Events: []lakefmt.Event{put(id%20, "row", uint64(id+2))}, PublishLater: later})
				f.must(err)
				time.Sleep(7 * time.Second)
				for _, p := range f.view().Status().Publishing {
					if p.Behind > 0 && time.Since(p.Oldest.Time()) > time.Minute {
						f.Fatalf("publishing later %t: %+v at %s", later, p, time.Now())
					}
				}
			}
			// The two writers must not both build each snapshot.
			if n := f.store.count("create", state.PatchFolder); n < 9 || n > 12 {
				f.Errorf("publishing later %t wrote %d patch files in %s", later, n, watched)
			}
			f.must(first.Close(f.Context()))
			f.must(second.Close(f.Context()))
			f.expectViewsBehind(0)
		})
	}
}

func TestNoAnswerWaitsForTheViews(t *testing.T) {
	bubble(t, func(f *fixture) {
		l := lake.Open(f.store, f.options)
		table, err := l.Table("notes")
		f.must(err)
		for position := range uint64(3) {
			f.write(table, put(1, "row", position+1))
			time.Sleep(time.Hour)
		}
		f.expectBehind(0)
		f.expectViewsBehind(3)
		f.must(l.Close(f.Context()))
		f.expectViewsBehind(0)
	})
}

func TestASlowSnapshotIsBegunEarlier(t *testing.T) {
	bubble(t, func(f *fixture) {
		l, table := f.process(slowPatches{f.store})
		for id := range 300 {
			f.later(table, put(id%20, "row", uint64(id+1)))
			time.Sleep(time.Second)
			// The first patch file shows how long they take.
			if p := f.view().Status().Publishing[1]; id > 130 && p.Behind > 0 && time.Since(p.Oldest.Time()) > time.Minute {
				f.Fatalf("%+v at %s", p, time.Now())
			}
		}
		f.must(l.Close(f.Context()))
	})
}

type slowPatches struct{ storage.Store }

func (s slowPatches) Create(ctx context.Context, key string, body []byte) error {
	if strings.Contains(key, state.PatchFolder) {
		time.Sleep(6 * time.Second)
	}
	return s.Store.Create(ctx, key, body)
}

func TestWithAnIntervalOfZeroTheViewsComeBeforeTheAnswer(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Publish.Every = new(time.Duration(0))
		f.write(f.replica(), put(1, "a", 1))
		f.expectViewsBehind(0)

		table, err := lake.Open(refusing{f.store, ".json"}, f.options).Table("notes")
		f.must(err)
		f.write(table, put(1, "b", 2))
		f.expectBehind(0)
		f.expectViewsBehind(1)
	})
}

func TestALostPatchFileIsMadeAgainFromTheLogs(t *testing.T) {
	bubble(t, func(f *fixture) {
		table := f.replica()
		f.write(table, put(1, "a", 1), put(2, "a", 1), put(3, "a", 1))
		f.write(table, put(1, "b", 2), remove(3, 2))
		f.publish(table)
		patches, err := f.store.List(f.Context(), storage.Listing{Folder: "notes/" + state.PatchFolder})
		f.must(err)
		f.must(f.store.Delete(f.Context(), patches[0].Key))
		f.write(table, put(2, "c", 3))
		f.publish(f.replica())
		f.expectViewsBehind(0)

		// The version that listed the lost file stays damaged until it leaves the history.
		f.config.Retain.Timeline = 0
		_, err = table.Configure(f.Context(), &f.config, false)
		f.must(err)
		f.write(table, put(4, "d", 4))
		f.publish(table)
		f.expectRows("1:b", "2:c", "4:d")
	})
}

func TestALargePatchFileIsBuiltOn(t *testing.T) {
	bubble(t, func(f *fixture) {
		const rows = 3000
		table, random := f.replica(), rand.New(rand.NewPCG(1, 1))
		f.write(table, puts(0, rows, "first")...)
		for _, step := range []int{2, 3} {
			var events []lakefmt.Event
			for id := 0; id < rows; id += step {
				events = append(events, put(id, fmt.Sprint(random.Perm(200)), uint64(step)), remove(id/7*7, uint64(step)))
			}
			f.write(table, events...)
			f.publish(f.replica())
		}
		patches, err := f.store.List(f.Context(), storage.Listing{Folder: "notes/" + state.PatchFolder})
		if err != nil || len(patches) != 2 || patches[0].Size < 256<<10 {
			f.Errorf("the patch files are %+v: %v", patches, err)
		}
		f.rows() // It verifies the snapshot against the file group.
	})
}

func TestABaseFileOfOlderTypesIsNotListed(t *testing.T) {
	bubble(t, func(f *fixture) {
		table := f.replica()
		f.write(table, typed(1, "int"), typed(2, "int"))
		f.publish(table)
		f.write(table, typed(3, "bigint"))
		f.publish(table)
		log, err := f.store.Get(f.Context(), "notes/_delta_log/00000000000000000001.json")
		f.must(err)
		for line := range strings.Lines(string(log)) {
			if strings.HasPrefix(line, `{"add"`) && !strings.Contains(line, state.PatchFolder) {
				f.Errorf("after the change of type, Delta lists %s", line)
			}
		}
		if !strings.Contains(string(log), `numRecords\":3`) {
			f.Errorf("no patch file has all rows: %s", log)
		}
		f.expectRows("1:1", "2:2", "3:3")
	})
}

func TestTheCompactorEndsTheCopyThatAWiderTypeNeeds(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Partition = []lakefmt.PartitionField{{Name: "id"}}
		table := f.replica()
		f.write(table, typed(1, "int"))
		f.write(table, typed(2, "bigint"))
		f.publish(table)
		_, err := table.Compact(f.Context(), lakefmt.RunOptions{})
		f.must(err)
		f.publish(table)
		log, err := f.store.Get(f.Context(), "notes/_delta_log/00000000000000000001.json")
		if err != nil || !strings.Contains(string(log), `{"add":{"path":"id=1/`) {
			f.Errorf("the group that nobody writes to is not compacted: %s, %v", log, err)
		}
		f.expectRows("1:1", "2:2")
	})
}

func TestAFileThatLacksAWidenedColumnStaysAsItWasListed(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Partition = []lakefmt.PartitionField{{Name: "id"}}
		table := f.replica()
		f.write(table, lakefmt.Event{Shape: &lakefmt.Shape{Schema: *rowtest.Schema("id bigint")}, Row: schema.Row{}.AppendInt(1)})
		f.write(table, typed(2, "int"))
		f.publish(table)
		f.write(table, typed(2, "bigint"))
		cold := f.replica()
		f.store.reset()
		f.publish(cold)
		if n := f.store.count("get", "id=1/"); n > 0 {
			f.Errorf("the file was read %d times", n)
		}
		f.rows() // It verifies the manifests against the snapshot.
	})
}

func TestAWideTableHasStatisticsForTheColumnsThatMatter(t *testing.T) {
	bubble(t, func(f *fixture) {
		var columns []string
		for i := range 40 {
			columns = append(columns, fmt.Sprintf("c%d bigint", i))
		}
		columns = append(columns, "id bigint", "p bigint", "day date")
		event := lakefmt.Event{Shape: &lakefmt.Shape{Schema: *rowtest.Schema(columns...), Whole: true}}
		for range columns {
			event.Row = event.Row.AppendInt(1)
		}
		f.config.Partition, f.config.ClusterBy = []lakefmt.PartitionField{{Name: "p"}}, []string{"c39"}
		table := f.replica()
		f.write(table, event)
		f.publish(table)
		log, err := f.store.Get(f.Context(), "notes/_delta_log/00000000000000000000.json")
		f.must(err)
		// A column with statistics has two bounds and a count of nulls. One without must not pass for all null.
		for column, want := range map[string]int{"c0": 3, "c31": 3, "c32": 0, "c39": 3, "id": 3, "p": 3, "day": 3} {
			if got := strings.Count(string(log), `\"`+column+`\":`); got != want {
				f.Errorf("%s has %d statistics, want %d", column, got, want)
			}
		}
		if verdict, err := f.replica().Verify(f.Context()); err != nil || len(verdict.Problems) > 0 {
			f.Errorf("verify gives %+v, %v", verdict, err)
		}
	})
}

func TestVerifyNamesAnotherProgramsVersion(t *testing.T) {
	for key, body := range map[string]string{
		"_delta_log/00000000000000000001.json":              `{"commitInfo":{"timestamp":1}}`,
		".hoodie/cdclake/iceberg/metadata/v2.metadata.json": `{"format-version":2,"current-snapshot-id":7,"snapshots":[{"snapshot-id":7}]}`,
	} {
		bubble(t, func(f *fixture) {
			table := f.replica()
			f.write(table, put(1, "a", 1))
			f.publish(table)
			f.must(f.store.Create(f.Context(), "notes/"+key, []byte(body)))
			expectNamed := func(when string) {
				verdict, err := f.replica().Verify(f.Context())
				if err != nil || len(verdict.Problems) != 1 || verdict.Problems[0].Object != key {
					f.Errorf("%s, verify gives %+v and %v for %s", when, verdict.Problems, err, key)
				}
			}
			expectNamed("while the table is idle")
			f.write(table, put(1, "b", 2))
			if _, err := table.Publish(f.Context()); !errors.Is(err, lakefmt.ErrConflict) {
				f.Errorf("publishing gives %v", err)
			}
			expectNamed("once the format is stuck")
		})
	}
}

func TestTheCompactorRecompressesWhatACommitWrote(t *testing.T) {
	bubble(t, func(f *fixture) {
		table := f.replica()
		f.write(table, puts(0, 3000, strings.Repeat("words ", 6))...)
		compacts := func(force bool) bool {
			report, err := table.Compact(f.Context(), lakefmt.RunOptions{Force: force, DryRun: force})
			f.must(err)
			return slices.ContainsFunc(report.Steps, func(step lakefmt.Step) bool { return step.Task == "compact" })
		}
		if compacts(false) || !compacts(true) {
			f.Error("a new base file must be recompressed when forced, and only then")
		}
		time.Sleep(f.config.Compact.MaxLogAge + time.Second)
		if !compacts(false) || compacts(true) {
			f.Error("an old base file must be recompressed, and only once")
		}
		objects, err := f.store.List(f.Context(), storage.Listing{Folder: "notes/", Shallow: true})
		f.must(err)
		bases := slices.DeleteFunc(objects, func(o storage.Object) bool { return !strings.HasSuffix(o.Key, ".parquet") })
		if len(bases) != 2 || bases[1].Size >= bases[0].Size {
			f.Errorf("the base files are %+v", bases)
		}
	})
}

// typed puts a row whose column n has a given type, and the key's value.
func typed(id int, kind string) lakefmt.Event {
	shape := &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "n "+kind), Whole: true}
	return lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendInt(int64(id)).AppendInt(int64(id))}
}
