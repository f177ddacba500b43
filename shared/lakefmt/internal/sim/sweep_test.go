package sim

import (
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// subject sets a table up, and returns what is to be done to it.
type subject func(script) func(*replica) error

func commitSubject(s script) func(*replica) error {
	s.put(1, 2)
	s.put(1, 4)
	request := s.draft(1, -2, 3, 4, 5, 6, 7)
	return func(r *replica) error { return s.write(r.ctx, r, request, &s.config).err }
}

var subjects = map[string]subject{
	"first commit": func(s script) func(*replica) error {
		request := s.draft(1, 2)
		return func(r *replica) error { return s.write(r.ctx, r, request, &s.config).err }
	},
	"commit": commitSubject,
	"publication": func(s script) func(*replica) error {
		s.put(1, 2)
		s.later(1, 3, 4)
		s.later(-2, 3, 5, 6, 7)
		return s.publish
	},
	"compaction": func(s script) func(*replica) error {
		s.put(1, 2)
		s.commit(s.operation(lakefmt.OpBulkInsert, 3, 4, 5))
		s.put(1, -2)
		return func(r *replica) error { return s.upkeep(r, (*lake.Table).Compact, lakefmt.RunOptions{Force: true}) }
	},
	"clean": func(s script) func(*replica) error {
		s.put(1, 2)
		s.put(1)
		s.force((*lake.Table).Compact)
		s.sleep(5 * lease)
		return func(r *replica) (err error) {
			for run := 0; run < 2 && err == nil; run++ {
				err = s.upkeep(r, (*lake.Table).Clean, lakefmt.RunOptions{Force: true})
				s.sleep(5 * lease)
			}
			return err
		}
	},
}

// TestAFaultAtEachCall spoils each of a subject's calls in turn. The next try must then finish the work
// unaided. During a stall others write, and if the stall comes after the call it is long, and they also compact and clean.
func TestAFaultAtEachCall(t *testing.T) {
	for name, subject := range subjects {
		for _, f := range []fault{failBefore, failAfter, dieAfter, stallBefore, stallAfter} {
			t.Run(name+", "+f.String(), func(t *testing.T) {
				n := 0
				for reached := true; reached; n++ {
					// The modes take turns, and each fault starts with another.
					perform(t, loggingModes[(n+int(f))%len(loggingModes)], func(s script) { reached = s.spoil(subject, n, f) })
				}
				t.Logf("%d calls", n-1)
				if n < 10 {
					t.Error("too few calls for the subject to have done its work")
				}
			})
		}
	}
}

// spoil reports whether the subject made an nth call.
func (s script) spoil(subject subject, n int, f fault) (reached bool) {
	act, victim := subject(s), s.newReplica()
	s.stall = func() time.Time {
		s.spawn("others", func(*actor) {
			s.put(1, 2)
			if f == stallAfter {
				s.settle()
			}
		})
		if f == stallAfter {
			return time.Now().Add(time.Hour)
		}
		return time.Now().Add(5 * time.Second)
	}
	s.fault = func(c *call) fault {
		if c.replica != victim {
			return noFault
		}
		n--
		if n != -1 {
			return noFault
		}
		reached = true
		return f
	}
	err := act(victim)
	s.expect(err == nil || reached, "it failed with no fault: %v", err)
	if victim.dead() {
		victim = s.newReplica()
	}
	n = -1
	s.check(describe(act(victim), "the next try"))
	s.settle()
	s.expectTidy()
	return reached
}
