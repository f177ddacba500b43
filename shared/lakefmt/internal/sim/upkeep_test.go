package sim

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func TestAReplayAfterCleaningChangesNothing(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			first := s.draft(1, 1)
			s.commit(first)
			s.put(-1)
			s.settle()
			result := s.elsewhere().commit(first)
			s.expect(result == lakefmt.Result{Replays: 2} && len(s.ledger.newest().rows) == 0, "the replay gave %+v", result)
		})
	})
}

func TestARepeatedDeleteSparesALaterRow(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		first := s.operation(lakefmt.OpUpsert, -1) // It comes before the table exists.
		s.commit(first)
		s.put(1)
		result := s.commit(first)
		s.expect(result == lakefmt.Result{Replays: 1}, "the repeat gave %+v", result)
	})
}

func TestAPackedDropCanBeReadAlone(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.put(1, 2, 3, 5)
		s.force((*lake.Table).Compact)
		drop := s.commit(s.operation(lakefmt.OpDeletePartition)).Instant
		s.put(4)
		s.force((*lake.Table).Compact)
		feed, err := s.ledger.checkChanges(s.r.ctx, s.inspect(), lakefmt.ChangeQuery{After: drop - 1, Through: drop}, noLimit)
		s.expect(len(feed) > 0 && err == nil, "the drop has %d changes and %v", len(feed), err)
	})
}

func TestTheFeedIsWholeOrRefused(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			s.config.Retain.Changes, s.config.Retain.Snapshots = time.Hour, time.Hour
			for i := range 10 {
				s.put(i%3, 5)
			}
			all := lakefmt.ChangeQuery{Through: lakefmt.Latest}
			s.settle()
			before := s.elsewhere().inspect()
			feed, err := readChanges(s.r.ctx, before, all, noLimit)
			s.expect(len(feed) == 20 && err == nil, "within retention: %d changes and %v", len(feed), err)

			s.sleep(2 * time.Hour)
			tenth := s.ledger.newest().instant
			s.put(1)
			s.settle()
			feed, err = readChanges(s.r.ctx, s.inspect(), all, noLimit)
			cleaned, ok := errors.AsType[*lakefmt.CleanedError](err)
			s.expect(len(feed) == 0 && ok && cleaned.Earliest == tenth, "past retention: %d changes and %v", len(feed), err)

			// A view from before the cleaning has lost its files.
			_, err = s.ledger.checkChanges(s.r.ctx, before, all, noLimit)
			s.cleaned(err, true)
		})
	})
}

// holdBack stalls a replica's first create of a key that holds some text, for five seconds.
func (s script) holdBack(r *replica, text string) {
	s.stall = func() time.Time { return time.Now().Add(5 * time.Second) }
	s.fault = func(c *call) fault {
		if c.replica != r || c.op != opCreate || !strings.Contains(c.key, text) {
			return noFault
		}
		r = nil
		return stallBefore
	}
}

func TestTheFeedIsTheSameThroughACompaction(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			pending := func() (n int) {
				for entry, err := range s.inspect().Timeline(s.r.ctx, lakefmt.Beginning) {
					s.check(err)
					if entry.State == "requested" {
						n++
					}
				}
				return n
			}
			s.put(1)
			s.put(1)
			compactor := s.elsewhere()
			s.holdBack(compactor.r, ".parquet")
			s.spawn("compactor", func(*actor) { compactor.force((*lake.Table).Compact) })
			s.sleep(2 * time.Second)
			s.put(1)
			s.expect(pending() == 1, "no compaction is pending")
			s.sleep(lease)
			s.expect(pending() == 0 && s.ledger.total == 3, "the compaction did not end with three changes in the feed")
		})
	})
}

func TestAnOvertakenWriterComesAfterTheCursor(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.put(1)
		slow, request := s.elsewhere(), s.draft(2)
		s.holdBack(slow.r, journal.EntryFolder)
		s.spawn("slow writer", func(*actor) { slow.commit(request) })
		s.sleep(time.Second)
		s.put(3)
		var reader follower
		reader.read(s.world, s.r, s.inspect(), noLimit)
		s.expect(len(reader.got) == 2, "before the slow commit the reader has %v", reader.got)
		s.sleep(lease)
		reader.read(s.world, s.r, s.inspect(), noLimit)
		s.expect(len(reader.got) == 3 && reader.got[2].source == request.events[0].source(), "after it the reader has %v", reader.got)
	})
}

func TestFiftyWritersAtOnce(t *testing.T) {
	for _, replicas := range []int{1, 50} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			perform(t, lakefmt.DataBeforeAfter, func(s script) {
				writer := s
				for i := range 50 {
					if replicas > 1 {
						writer = s.elsewhere()
					}
					own, request := writer, s.operation(lakefmt.OpUpsert, 10+i, i%5)
					s.spawn(fmt.Sprint("writer ", i), func(*actor) { own.commit(request) })
				}
				s.sleep(time.Hour)
				commits := len(s.ledger.commits) - 1
				s.expect(len(s.ledger.newest().rows) == 55 && s.ledger.total == 100, "%d changes", s.ledger.total)
				s.expect(replicas > 1 || commits < 10, "one replica made %d commits, so its requests do not share them", commits)
			})
		})
	}
}

func TestAnIdleOrDryRunWritesNothing(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		runs := func(opts lakefmt.RunOptions) {
			s.fault = func(c *call) fault {
				s.expect(c.op != opCreate && c.op != opDelete, "a run with %+v would %s %s", opts, c.op, c.key)
				return noFault
			}
			for _, run := range []service{(*lake.Table).Compact, (*lake.Table).Clean} {
				report, err := run(s.newReplica().table, s.r.ctx, opts)
				s.expect(err == nil && (len(report.Steps) > 0) == opts.DryRun, "a run with %+v gave %+v and %v", opts, report, err)
			}
			s.fault = func(*call) fault { return noFault }
		}
		s.put(1, 2)
		s.put(1)
		s.force((*lake.Table).Compact)
		s.put(2)
		s.sleep(2 * time.Hour)
		runs(lakefmt.RunOptions{DryRun: true, Force: true})
		s.settle()
		s.settle()
		before := s.objects()
		s.sleep(time.Hour)
		runs(lakefmt.RunOptions{})
		s.expect(reflect.DeepEqual(before, s.objects()), "the objects changed")
	})
}

func TestTheCleanerLeavesOthersFiles(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.put(1, 2)
		s.put(1)
		foreign := []string{
			"notes.txt", "p=a/other-0_0-0-0_20000101000000001.parquet", ".hoodie/.aux/x", ".hoodie/timeline/README",
			".hoodie/cdclake/journal/.DS_Store", ".hoodie/cdclake/uploads/mine", ".hoodie/cdclake/attic/mine",
		}
		for _, key := range foreign {
			s.check(s.folder.Create(s.r.ctx, key, []byte("not ours")))
		}
		s.settle()
		for _, key := range foreign {
			_, err := s.folder.Stat(s.r.ctx, key)
			s.check(errors.Join(err, s.folder.Delete(s.r.ctx, key)))
		}
	})
}
