package sim

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/viewread"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// performViews is perform with all formats.
func performViews(t *testing.T, steps func(script)) {
	t.Helper()
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.config.Publish.Formats = allFormats
		steps(s)
	})
}

// show commits some keys, and publishes them in every format.
func (s script) show(ids ...int) {
	s.put(ids...)
	s.check(s.publish(s.r))
}

// keys lists the objects whose keys have any of some parts.
func (s script) keys(parts ...string) (keys []string) {
	for _, object := range s.objects() {
		if slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(object.Key, part) }) {
			keys = append(keys, object.Key)
		}
	}
	return keys
}

func (s script) status(format lakefmt.Format) lakefmt.PublishStatus {
	view, err := s.coldTable().View(context.Background())
	s.check(err)
	if err != nil {
		return lakefmt.PublishStatus{}
	}
	all := view.Status().Publishing
	return all[slices.IndexFunc(all, func(p lakefmt.PublishStatus) bool { return p.Format == format })]
}

func TestAFaultAtEachCallOfTheViews(t *testing.T) {
	subject := func(s script) func(*replica) error {
		s.show(1, 2, 3)
		s.put(1, -2)
		return s.publish
	}
	for _, f := range []fault{dieAfter, stallBefore} {
		n := 0
		for reached := true; reached; n++ {
			performViews(t, func(s script) { reached = s.spoil(subject, n, f) })
		}
		if n < 20 {
			t.Errorf("%s: %d calls are too few for a version of each format", f, n)
		}
	}
}

func TestAStalledPublisherLeavesTheHintAlone(t *testing.T) {
	for _, blind := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newScript(lakefmt.DataBeforeAfter)
			s.config.Publish.Formats = allFormats
			s.alone(func(r *replica) {
				script{s, r}.show(1)
				script{s, r}.put(2)
				victim := s.newReplica()
				victim.blindUpdates = blind
				s.fault = func(c *call) fault {
					if c.replica == victim && c.op == opCreate && strings.HasSuffix(c.key, "version-hint.text") {
						return stallBefore
					}
					return noFault
				}
				s.stall = func() time.Time {
					s.spawn("others", func(*actor) { script{s, r}.show(3) })
					return time.Now().Add(lease / 3)
				}
				s.check(s.publish(victim))
			})
			s.killAll()
			// A store that replaces the hint blindly shows that the stall is dangerous, and that a judge would notice.
			if (s.failure != nil) != blind {
				t.Errorf("with blind updates %t: %v", blind, s.failure)
			}
		})
	}
}

func TestAFailingFormatHoldsNoOtherBack(t *testing.T) {
	performViews(t, func(s script) {
		s.config.Retain.Changes, s.config.Publish.DeltaFeed = 0, new(true)
		s.show(1, 2)
		s.fault = func(c *call) fault {
			if c.op == opCreate && strings.HasPrefix(c.key, viewread.DeltaFolder) {
				return failBefore
			}
			return noFault
		}
		for id := range 3 {
			s.put(1, 3+id)
			err := s.publish(s.r)
			s.expect(err != nil && strings.Contains(err.Error(), "publish delta"), "publishing gave %v", err)
			for _, run := range []service{(*lake.Table).Compact, (*lake.Table).Clean, (*lake.Table).Clean} {
				s.sleep(5 * lease)
				_ = s.upkeep(s.r, run, lakefmt.RunOptions{Force: true}) // It reports Delta's failure too.
			}
		}
		iceberg, delta := s.status(lakefmt.Iceberg), s.status(lakefmt.Delta)
		s.expect(iceberg.Behind == 0 && !iceberg.Failing && delta.Behind >= 3 && delta.Failing, "the status is %+v and %+v", iceberg, delta)

		s.fault = func(*call) fault { return noFault }
		s.check(s.publish(s.elsewhere().r))
		commits := s.keys(viewread.DeltaFolder)
		s.expect(s.status(lakefmt.Delta).Behind == 0 && len(commits) == 3, "Delta caught up with %q", commits)
	})
}

func TestTurningFormatsOffRemovesThemAndOnPublishesThem(t *testing.T) {
	performViews(t, func(s script) {
		s.show(1, 2, 3)
		s.show(1, -2)
		s.switchTo(allFormats[:2])
		s.settle()
		s.expect(s.keys("_delta_log/", "dv/") == nil && s.keys("/iceberg/") != nil, "without Delta there are %q", s.keys("delta", "dv/", "iceberg"))
		s.switchTo(onlyHudi)
		s.put(3, 4)
		s.settle()
		left := s.keys("/iceberg/", state.PatchFolder)
		s.expect(left == nil, "without any view there are %q", left)
		s.expectTidy()

		s.put(4)
		s.switchTo(allFormats)
		s.expectNewest()
	})
}

func TestHistoryKeepsItsFilesAndThenLetsThemGo(t *testing.T) {
	performViews(t, func(s script) {
		s.config.Retain.Timeline = time.Hour
		s.show(1, 2, 3)
		s.show(1, -2)
		s.show(3, 4)
		s.settle()
		history, err := s.ledger.views.folder.IcebergHistory()
		s.expect(err == nil && len(history) == 4 && s.keys(state.PatchFolder) != nil, "time travel has %d snapshots: %v", len(history), err)

		// No run is forced, and nothing is written.
		for range 8 {
			s.sleep(20 * time.Minute)
			s.check(s.upkeep(s.r, (*lake.Table).Clean, lakefmt.RunOptions{}))
		}
		history, err = s.ledger.views.folder.IcebergHistory()
		left := s.keys(state.PatchFolder, "/deletes/", "dv/")
		s.expect(err == nil && len(history) == 2 && left == nil, "time travel has %d snapshots (%v), and there are %q", len(history), err, left)
		s.expectTidy()
	})
}

func TestASnapshotReadsOnlyWhatChanged(t *testing.T) {
	performViews(t, func(s script) {
		s.config.Partition, s.source.partitioned, s.config.Compact.GroupSize = nil, false, 1
		for id := range 4 {
			s.put(id + 1)
		}
		s.show(1, 2, 3, 4)
		s.put(1)
		var read []string
		s.fault = func(c *call) fault {
			if strings.Contains(c.key, "_0-0-0") || strings.HasPrefix(c.key, state.PatchFolder) {
				read = append(read, c.op+" "+c.key)
			}
			return noFault
		}
		s.check(s.publish(s.newReplica()))
		// The key is in the old patch, so its row in the base file is masked already.
		s.expect(len(read) == 3, "want the new log, the old patch and the new one, got %q", read)
	})
}

func TestVerifyFindsDamageToWhatTheViewsList(t *testing.T) {
	performViews(t, func(s script) {
		s.show(1, 2, 3)
		s.show(1, -2)
		newest := []string{"patches/2-", "deletes/2-", "metadata/2-", "v2.metadata", "version-hint", "dv/", "01.json"}
		for _, part := range newest {
			s.expect(s.keys(part) != nil, "no key has %q", part)
		}
		for _, key := range s.keys(newest...) {
			body, err := s.folder.Get(s.r.ctx, key)
			s.check(err)
			for _, name := range []string{"missing", "cut short"} {
				s.replace(key, damages[name](body))
				verdict, err := s.coldTable().Verify(s.r.ctx)
				named := slices.ContainsFunc(verdict.Problems, func(p lakefmt.Problem) bool { return p.Object == key })
				// Without the objects that make it visible, a version is merely unpublished, and is published again.
				unpublished := s.status(lakefmt.Iceberg).Behind+s.status(lakefmt.Delta).Behind > 0
				s.expect(named || unpublished, "%s is %s, and verify gives %+v, %v", key, name, verdict.Problems, err)
			}
			s.replace(key, body)
		}
	})
}

// switchTo turns formats on or off.
func (s script) switchTo(formats []lakefmt.Format) {
	s.config.Publish.Formats, s.ledger.views.switches = formats, s.ledger.views.switches+2
	_, err := s.r.table.Configure(s.r.ctx, &s.config, false)
	s.check(err)
}

// expectNewest wants every reader of Iceberg and Delta to have the newest commit.
func (s script) expectNewest() {
	for _, reader := range s.ledger.views.readers {
		reader.seen = len(s.ledger.commits) - 1
		s.check(s.ledger.checkView(reader))
	}
}

// Without the hint, a reader would start from the first commit, which is left from the format's earlier life.
func TestRemovingDeltaShowsNoOlderRows(t *testing.T) {
	performViews(t, func(s script) {
		s.show(1)
		s.switchTo(onlyHudi)
		s.put(2)
		s.switchTo(allFormats)
		s.switchTo(onlyHudi)
		s.settle()
		s.expect(s.keys(viewread.DeltaFolder) == nil, "the log is %q", s.keys(viewread.DeltaFolder))
	})
}

func TestAHintThatAStalledCleanerDeletesComesBack(t *testing.T) {
	for _, dies := range []bool{false, true} {
		performViews(t, func(s script) {
			s.show(1)
			s.switchTo(onlyHudi)
			s.switchTo(allFormats)
			s.switchTo(onlyHudi)
			s.sleep(5 * lease)
			cleaner, stalled := s.elsewhere(), false
			s.fault = func(c *call) fault {
				switch deletesHint := c.op == opDelete && viewread.IsHint(c.key); {
				case deletesHint && !stalled:
					stalled = true
					return stallBefore
				case deletesHint && dies:
					return dieAfter
				}
				return noFault
			}
			s.stall = func() time.Time {
				s.spawn("operator", func(*actor) { s.switchTo(allFormats) })
				return time.Now().Add(lease)
			}
			err := s.upkeep(cleaner.r, (*lake.Table).Clean, lakefmt.RunOptions{Force: true})
			s.expect(stalled && (err != nil) == dies, "the cleaner stalled %t, and gave %v", stalled, err)
			if dies {
				s.check(s.upkeep(s.r, (*lake.Table).Clean, lakefmt.RunOptions{}))
			}
			s.expectNewest()
		})
	}
}

func TestPublishingRestoresALostHint(t *testing.T) {
	performViews(t, func(s script) {
		for id := range 12 {
			s.show(id)
		}
		hints := s.keys("version-hint.text", "_last_checkpoint")
		for _, key := range hints {
			s.replace(key, nil)
		}
		s.check(s.publish(s.r))
		s.expect(len(hints) == 2 && len(s.keys(hints...)) == 2, "of the hints %q, there are %q", hints, s.keys(hints...))
	})
}

func TestTheFeedLeavesWithItsVersions(t *testing.T) {
	performViews(t, func(s script) {
		s.config.Publish.DeltaFeed = new(true)
		s.show(1, 2, 3)
		s.show(1, -2)
		s.show(4)
		s.expect(len(s.keys("cdclake/delta/")) == 2, "the feed is %q", s.keys("cdclake/delta/"))
		s.settle()
		s.expect(s.keys("cdclake/delta/") == nil, "after cleaning, the feed is %q", s.keys("cdclake/delta/"))
	})
}

// The feed of a version is read in that version's schema, however the table has been changed and rewritten since.
func TestAStuckVersionGetsItsFeedAfterChangesOfSchema(t *testing.T) {
	eachMode(t, func(t *testing.T, mode lakefmt.LoggingMode) {
		perform(t, mode, func(s script) {
			s.config.Publish.Formats, s.config.Publish.DeltaFeed = allFormats, new(true)
			s.config.Retain.Changes, s.config.Retain.Snapshots = 0, 0
			s.show(1, 2, 3, 4)
			s.fault = func(c *call) fault {
				if c.op == opCreate && strings.Contains(c.key, "delta") && !strings.Contains(c.key, "timeline") {
					return failBefore
				}
				return noFault
			}
			for s.source.shape = range len(shapes) {
				s.put(1, 2, -3, 5+s.source.shape)
				_ = s.publish(s.r) // Each of these reports Delta's failure.
				for _, run := range []service{(*lake.Table).Compact, (*lake.Table).Clean, (*lake.Table).Clean} {
					s.sleep(5 * lease)
					_ = s.upkeep(s.r, run, lakefmt.RunOptions{Force: true})
				}
			}
			s.fault = func(*call) fault { return noFault }
			s.check(s.publish(s.elsewhere().r))
			s.expect(len(s.keys("cdclake/delta/")) == 2, "the feed is %q", s.keys("cdclake/delta/"))
		})
	})
}

// Only the journal's head tells a version that the cleaner has just removed from one that is lost.
func TestVerifyBlamesNoViewWhileTheJournalCannotBeRead(t *testing.T) {
	performViews(t, func(s script) {
		s.show(1, 2)
		ctx, list := context.Background(), s.keys("-list.avro")[0]
		body, err := s.folder.Get(ctx, list)
		s.check(err)
		s.check(s.folder.Delete(ctx, list))
		missed := false
		s.fault = func(c *call) fault {
			if missed = missed || c.key == list; missed && isEntry(c.key) {
				return failBefore
			}
			return noFault
		}
		r := s.newReplica()
		verdict, err := r.table.Verify(r.ctx)
		s.expect(missed && err != nil && len(verdict.Problems) == 0, "verify gave %+v and %v", verdict.Problems, err)
		s.fault = func(*call) fault { return noFault }
		s.check(s.folder.Create(ctx, list, body))
	})
}
