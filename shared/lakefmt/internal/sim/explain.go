package sim

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// attempt is one call of Write.
type attempt struct {
	*request
	start, end time.Time
	// before and after count the changes that were visible at those times.
	before, after int
	result        lakefmt.Result
	err           error
}

// certain reports whether the caller knows the outcome. Otherwise it may take effect at any later time, or never.
func (a *attempt) certain() bool {
	if errors.Is(a.err, lakefmt.ErrUnsupported) {
		return false // The upgrade may have come between the commits of a truncate.
	}
	return a.err == nil || errors.Is(a.err, lakefmt.ErrConflict) || errors.Is(a.err, lakefmt.ErrStale)
}

// The stages of an attempt. Only the truncate of a large table has more than one commit.
const (
	unapplied = iota
	truncating
	pastTruncate
	applied
)

// search looks for an order of the attempts, allowed by their timing, in which the model
// gives their answers, the feed and the dead letters. That is, it checks linearizability.
type search struct {
	attempts []*attempt
	feed     []change
	letters  map[string]bool
	// stepwise lets a truncate take several commits.
	stepwise bool

	stages   []byte
	deadEnds map[string]bool
	// furthest describes the dead end with the most behind it.
	furthest string
	depth    int
}

// position is the model after some attempts, and how much of the feed those made.
type position struct {
	*model
	at int
}

func (s *search) run(partitioned bool) error {
	s.stages, s.deadEnds, s.depth = make([]byte, len(s.attempts)), map[string]bool{}, -1
	if s.from(position{newModel(partitioned), 0}, 0) {
		return nil
	}
	return fmt.Errorf("the model cannot explain the table. It gets furthest to\n%s", s.furthest)
}

func (s *search) from(p position, depth int) bool {
	candidates, owed := s.candidates()
	if !owed && p.at == len(s.feed) && maps.Equal(p.letters, s.letters) {
		return true
	}
	name := func() string { return fmt.Sprint(string(s.stages), p.at, *p.model) }
	if len(s.deadEnds) > 0 && s.deadEnds[name()] {
		return false
	}
	for _, i := range candidates {
		stage := s.stages[i]
		for next, moved := range s.moves(p, s.attempts[i], stage) {
			s.stages[i] = next
			if s.from(moved, depth+1) {
				return true
			}
		}
		s.stages[i] = stage
	}
	s.deadEnds[name()] = true
	if depth > s.depth {
		s.depth, s.furthest = depth, s.describe(p, candidates)
	}
	return false
}

// candidates lists the attempts that began before every certain one that is still owed had ended, the certain first.
func (s *search) candidates() (next []int, owed bool) {
	var limit time.Time
	for i, a := range s.attempts {
		if s.stages[i] != applied && a.certain() && (!owed || a.end.Before(limit)) {
			limit, owed = a.end, true
		}
	}
	for _, certain := range []bool{true, false} {
		for i, a := range s.attempts {
			if s.stages[i] != applied && a.certain() == certain && (!owed || !a.start.After(limit)) && !s.hasStandIn(i) {
				next = append(next, i)
			}
		}
	}
	return next, owed
}

// hasStandIn reports whether an earlier try of the same request, whose outcome is unknown as well, is at the same
// stage. That one can do all that this one can, so trying both would only multiply the search.
func (s *search) hasStandIn(i int) bool {
	a := s.attempts[i]
	for j, earlier := range s.attempts[:i] {
		if earlier.request == a.request && s.stages[j] == s.stages[i] && !earlier.certain() && !a.certain() {
			return true
		}
	}
	return false
}

// moves gives each stage that an attempt can reach from here, and the position that follows.
func (s *search) moves(p position, a *attempt, stage byte) iter.Seq2[byte, position] {
	return func(yield func(byte, position) bool) {
		cut := slices.IndexFunc(a.events, func(e event) bool { return e.kind == lakefmt.Truncate })
		part, next := *a.request, byte(applied)
		switch {
		case p.at < a.before:
			return
		case cut < 0 || !s.stepwise:
		case stage == unapplied:
			part.events, next = part.events[:cut], truncating
		case stage == pastTruncate:
			part.events = part.events[cut+1:]
		default:
			s.truncateSteps(p, &a.events[cut], yield)
			return
		}
		m := p.clone()
		e := m.apply(&part)
		if e.refusal != nil || a.certain() && a.err != nil {
			if e.refusal != nil && errors.Is(a.err, e.refusal) {
				yield(applied, p)
			}
			return
		}
		end, whole := p.at+len(e.changes), stage == unapplied && next == applied
		switch {
		case !s.follows(p.at, e.changes):
		case a.certain() && (end > a.after || whole && !s.answers(a, e, end)):
		case !a.certain() && next == applied && end == p.at && reflect.DeepEqual(m, p.model): // It might as well be lost.
		default:
			yield(next, position{m, end})
		}
	}
}

// truncateSteps takes the next commit's deletes of older rows as one step of a truncate, or else none of them.
func (s *search) truncateSteps(p position, e *event, yield func(byte, position) bool) {
	if e.number < p.truncated[e.shard] {
		yield(pastTruncate, p)
		return
	}
	run := 0
	for _, c := range s.feed[p.at:] {
		if c.place.Instant != s.feed[p.at].place.Instant || c.source != "" && c.source != e.source() || !p.olderThan(c.key, e) {
			break
		}
		run++
	}
	for _, count := range slices.Compact([]int{run, 0}) {
		m := p.clone()
		m.truncated[e.shard] = e.number
		for _, c := range s.feed[p.at:][:count] {
			delete(m.rows, c.key)
		}
		next := byte(pastTruncate)
		for id := range m.rows {
			if m.olderThan(id, e) {
				next = truncating
			}
		}
		if (next == pastTruncate || count > 0 || p.truncated[e.shard] < e.number) && !yield(next, position{m, p.at + count}) {
			return
		}
	}
}

// follows reports whether changes are the next in the feed, all in one commit.
func (s *search) follows(at int, want []change) bool {
	if at+len(want) > len(s.feed) {
		return false
	}
	got := slices.Clone(s.feed[at:][:len(want)])
	for start, i := 0, 0; i < len(want); i++ {
		if got[i].place.Instant != s.feed[at].place.Instant {
			return false
		}
		got[i].place = lakefmt.FeedPlace{}
		if want[i].source != "" {
			start = i + 1
			continue
		}
		got[i].source = ""
		slices.SortFunc(got[start:i+1], func(a, b change) int { return cmp.Compare(a.key, b.key) })
	}
	return slices.Equal(got, want)
}

// answers reports whether the caller heard what the model did, whose changes end at a place in the feed.
func (s *search) answers(a *attempt, e effect, end int) bool {
	if len(e.changes) > 0 {
		e.result.Instant, e.result.Version = s.feed[end-1].place.Instant, a.result.Version
	}
	return e.result == a.result
}

func (s *search) describe(p position, candidates []int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%+v\nwith dead letters %v, before the changes %v\n", *p.model, s.letters, s.feed[p.at:min(p.at+8, len(s.feed))])
	for _, i := range candidates[:min(len(candidates), 3)] {
		a := s.attempts[i]
		fmt.Fprintf(&text, "- %s to %s: %v\n  answered %+v, %v\n  model    %+v\n",
			a.start.UTC().Format(clockLayout), a.end.UTC().Format(clockLayout), a.request, a.result, a.err, p.clone().apply(a.request))
	}
	return text.String()
}
