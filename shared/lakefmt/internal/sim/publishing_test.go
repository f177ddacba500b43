package sim

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// later commits a request that may be published later.
func (s script) later(ids ...int) {
	request := s.draft(ids...)
	request.later = true
	s.commit(request)
}

// dieAt kills a replica just before it first creates an object whose key has some text.
func (s script) dieAt(r *replica, text string) {
	s.fault = func(c *call) fault {
		if c.replica == r && c.op == opCreate && strings.Contains(c.key, text) {
			return dieBefore
		}
		return noFault
	}
}

// TestARangeReadsTheSameAtEveryStage asks about every commit of a range: while it is open, while its
// publisher is dead, and once it is netted, compacted, packed and cleaned.
func TestARangeReadsTheSameAtEveryStage(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			inspect := func() {
				cold := s.elsewhere()
				cold.inspect()
				s.check(s.verify(cold.r.ctx, cold.r.table))
			}
			s.put(1, 2)
			published := s.ledger.published
			for _, ids := range [][]int{{1, 3}, {1, -2, 4}, {-3, 2, 5, 6, 7}, {1, 1, -4}, {4, -7}} {
				// A cold writer must find the old rows in the overlay.
				s.elsewhere().later(ids...)
			}
			s.expect(s.ledger.published == published, "the range was published early")
			inspect()
			dying := s.newReplica()
			s.dieAt(dying, ".log.")
			s.expect(s.publish(dying) != nil, "the publisher survived")
			s.elsewhere().later(1, 5, -6)
			inspect()
			s.check(s.publish(s.r))
			inspect()
			s.force((*lake.Table).Compact)
			inspect()
			s.settle()
			inspect()
			s.expectTidy()
		})
	})
}

func TestTheCleanerKeepsWhatIsUnpublished(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			s.config.Retain, s.config.Publish.Every = lakefmt.Retention{}, new(100*time.Hour)
			s.put(1, 2)
			s.later(1, 3, 4, 5, 6, 7)
			s.later(-2, 3)
			for range 6 {
				s.sleep(20 * lease)
				s.force((*lake.Table).Clean)
			}
			s.expect(s.ledger.published < s.ledger.newest().instant, "the range was published early")
			s.elsewhere().inspect()
		})
	})
}

// A cleaner that plans from a state with an open range must not take that range's later files for garbage.
func TestTheCleanerSparesARangeThatClosesLate(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.put(1, 2)
		s.later(1, 3)
		s.sleep(5 * lease)
		s.check(s.publish(s.r))
		s.force((*lake.Table).Clean)
		s.elsewhere().inspect()
	})
}

func TestAServiceWhoseUploadWasSweptDoesNotCommit(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.commit(s.operation(lakefmt.OpBulkInsert, 1))
		slow, upload := s.elsewhere(), ""
		s.stall = func() time.Time { return time.Now().Add(2 * time.Hour) }
		s.fault = func(c *call) fault {
			if c.replica != slow.r || c.op != opCreate || !strings.Contains(c.key, "uploads/") || upload != "" {
				return noFault
			}
			upload = c.key
			return stallAfter
		}
		s.spawn("slow compactor", func(*actor) { slow.force((*lake.Table).Compact) })
		for range 3 {
			s.sleep(20 * lease)
			s.force((*lake.Table).Clean)
		}
		s.expect(s.deleted[tableName+"/"+upload], "the cleaner left the upload %q", upload)
		s.sleep(3 * time.Hour)
		s.elsewhere().inspect()
	})
}

func TestTheCleanerKeepsWhatAPendingCompactionReads(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.put(1, 2)
		s.put(1, 2)
		dying := s.newReplica()
		s.dieAt(dying, ".parquet")
		s.expect(s.upkeep(dying, (*lake.Table).Compact, lakefmt.RunOptions{Force: true}) != nil, "the compactor survived")
		s.commit(s.operation(lakefmt.OpInsertOverwriteTable, 3))
		for range 3 {
			s.sleep(5 * lease)
			s.force((*lake.Table).Clean)
		}
		s.force((*lake.Table).Compact)
		s.check(s.verify(s.r.ctx, s.r.table))
	})
}

// A key's first row in a range is in no data file, and its change set may be packed before the next one.
func TestALeanCommitKeepsTheRowThatNettingLoses(t *testing.T) {
	perform(t, lakefmt.OpKeyOnly, func(s script) {
		s.config.Publish.Every, s.config.Retain.Timeline, s.config.Compact.PackCommits = new(100*time.Hour), time.Hour, 1
		s.put(1)
		s.later(1)
		s.sleep(s.config.Compact.PackAfter + time.Minute)
		s.later(1)
		s.check(s.publish(s.r))
		s.check(s.upkeep(s.r, (*lake.Table).Compact, lakefmt.RunOptions{}))
		s.expect(s.counts["task: pack"] == 1, "nothing was packed")
		s.elsewhere().inspect()
	})
}

func TestAStoreThatIgnoresTheConditionPublishesNothing(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.put(1)
		s.later(1)
		dying, bad := s.newReplica(), s.newReplica()
		s.dieAt(dying, ".deltacommit")
		s.expect(s.publish(dying) != nil, "the publisher survived")
		bad.unconditional = func(string) bool { return true }
		_, err := bad.table.Publish(bad.ctx)
		s.expect(errors.Is(err, storage.ErrUnconditional), "the takeover gave %v", err)
	})
}
