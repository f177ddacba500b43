package sim

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// refuse makes the store full for the creates that a test picks.
func (s script) refuse(picked func(key string) bool) {
	s.fault = func(c *call) fault {
		if c.op == opCreate && picked(c.key) {
			return refuseFull
		}
		return noFault
	}
}

// fillAt makes the store full for good, from the first create of a key that holds some text.
func (s script) fillAt(text string) {
	full := false
	s.refuse(func(key string) bool {
		full = full || strings.Contains(key, text)
		return full
	})
}

// supersede leaves a log and a base file that the next clean frees.
func (s script) supersede() {
	s.put(1, 2)
	s.put(1)
	s.force((*lake.Table).Compact)
	s.put(2)
	s.sleep(time.Second)
}

// strand commits a write whose publication meets a full store.
func (s script) strand() {
	s.fillAt(".hoodie/timeline/")
	a := s.write(s.r.ctx, s.r, s.draft(1), &s.config)
	s.expect(errors.Is(a.err, storage.ErrFull), "the write gave %v", a.err)
}

func (s script) clean(budget time.Duration) (swept int, _ error) {
	report, err := s.r.table.Clean(s.r.ctx, lakefmt.RunOptions{Force: true, Budget: budget})
	for _, step := range report.Steps {
		if step.Task == "sweep" {
			swept += step.Files
		}
	}
	return swept, err
}

func TestTheCleanerFreesAFullStoreAndThenPublishes(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.supersede()
		s.force((*lake.Table).Clean)
		s.sleep(5 * lease)
		s.strand()
		before, start := len(s.deleted), time.Now()
		s.refuse(func(string) bool { return len(s.deleted) == before })
		swept, err := s.elsewhere().clean(time.Minute)
		s.expect(swept > 0 && err == nil && time.Since(start) < lease, "it swept %d files in %s, and gave %v", swept, time.Since(start), err)
		s.expect(s.inspect().Status().Unpublished == 0, "the commit is still unpublished")
	})
}

func TestAFullStoreIsFreedNoSoonerWhateverTheReplicasClockSays(t *testing.T) {
	for _, skew := range []time.Duration{-24 * time.Hour, 0, 24 * time.Hour} {
		perform(t, lakefmt.DataBeforeAfter, func(s script) {
			s.supersede()
			s.force((*lake.Table).Clean)
			s.strand()
			cleaner := s.elsewhere()
			for i, wait := range []time.Duration{0, 3 * lease, 2 * lease} {
				s.sleep(wait)
				cleaner.r.setSkew(time.Duration(i+1) * skew)
				swept, err := cleaner.clean(time.Minute)
				s.expect((swept > 0) == (i == 2) && errors.Is(err, storage.ErrFull), "skew %s, run %d: it swept %d files, and gave %v", skew, i, swept, err)
			}
		})
	}
}

func TestASingleRunWaitsUntilItMayFreeAFullStore(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.supersede()
		s.force((*lake.Table).Clean)
		cleaned := time.Now()
		s.strand()
		swept, _ := s.elsewhere().clean(0)
		s.expect(swept > 0 && time.Since(cleaned) > 4*lease, "it swept %d files after %s", swept, time.Since(cleaned))
	})
}

func TestAFailingPublisherIsReportedAndStopsNoSweep(t *testing.T) {
	perform(t, lakefmt.DataBeforeAfter, func(s script) {
		s.supersede()
		s.force((*lake.Table).Clean)
		s.strand()
		s.sleep(5 * lease)
		s.fault = func(c *call) fault {
			if c.op == opCreate && !isPrivate(c.key) {
				return failBefore
			}
			return noFault
		}
		swept, err := s.elsewhere().clean(time.Minute)
		s.expect(swept > 0 && errors.Is(err, errInjected), "it swept %d files, and gave %v", swept, err)
	})
}

func TestWhatAnUnpublishedCleanOrArchiveFreesStays(t *testing.T) {
	for _, marker := range []string{".clean", "/history/manifest"} {
		perform(t, lakefmt.DataBeforeAfter, func(s script) {
			s.supersede()
			s.fillAt(marker)
			instants := slices.DeleteFunc(s.objects(), func(o storage.Object) bool { return !strings.HasPrefix(o.Key, ".hoodie/timeline/") })
			var err error
			for i := 0; err == nil && i < 4; i++ {
				s.sleep(5 * lease)
				_, err = s.clean(time.Minute)
			}
			s.expect(s.inspect().Status().Unpublished == 1, "%s is published, and the cleaner gave %v", marker, err)
			public := func() []storage.Object {
				return slices.DeleteFunc(s.objects(), func(o storage.Object) bool { return isPrivate(o.Key) })
			}
			before := public()
			s.sleep(time.Hour)
			_, err = s.clean(0)
			s.expect(errors.Is(err, storage.ErrFull) && slices.Equal(before, public()), "%s: %v became %v, with %v", marker, before, public(), err)
			for _, instant := range instants {
				s.expect(slices.Contains(before, instant), "%s is unpublished, and %s is gone", marker, instant.Key)
			}
		})
	}
}
