//go:build sql

package matview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Limits bounds a step.
type Limits struct{ Changes, Bytes int64 }

// Keeper takes one view through one run. It is for one goroutine.
type Keeper struct {
	Def       *catalog.Materialized
	Lake      *lake.Lake
	Evaluator Evaluator
	// Cuts is shared by the views of a run, so that they agree with each other.
	Cuts   *cut.Reader
	Now    func() time.Time
	Limits Limits
	// PublishNow publishes each commit of the view at once. Wrote hears of each table that gets one.
	PublishNow bool
	Wrote      func(table string)

	// Steps counts the commits, Changes what was read of the inputs, and Written what was written to the view.
	Steps, Changes int64
	Written        lakefmt.Counts

	// wanted is the goal when the run began.
	wanted  commits
	refills int
	// last is the step before, for Fail.
	last *step
}

// step is a view at one moment, on its way to the next commit.
type step struct {
	*Keeper
	view *marked
	// control is what the view's next commit stores.
	control
	plan *Plan
	// tables has the inputs, and the intermediate tables so far. targets has the commit of each that the round takes in.
	tables  map[string]*lake.View
	targets commits
	// read counts the changes that it has read, and fromInputs those of inputs. committed means that some of their result is stored.
	read, fromInputs int64
	committed        bool
}

// maxRefills ends a run in which each new fill meets the same trouble.
const maxRefills = 3

// errRefill means that the view cannot go on from its cursors.
var errRefill = errors.New("the view must be filled anew")

// Step takes the next step, if there is one. It reports whether the view has all that was there when the run began.
func (k *Keeper) Step(ctx context.Context) (caughtUp bool, err error) {
	ctx, leave := k.Lake.Account().Enter(ctx, account.Receiving)
	defer leave()
	k.last = nil
	view, err := openView(ctx, k.Lake, k.Def)
	if err != nil {
		return false, err
	}
	s := &step{Keeper: k, view: view, control: *view.Control, tables: map[string]*lake.View{}}
	k.last = s
	caughtUp, err = s.take(ctx)
	if _, cleaned := errors.AsType[*lakefmt.CleanedError](err); (cleaned || errors.Is(err, errRefill)) && k.refills < maxRefills {
		k.refills++
		s.Plan = ""
		err = s.saveControl(ctx)
	}
	if errors.Is(err, lakefmt.ErrStale) {
		return false, nil
	}
	return caughtUp, err
}

func (s *step) take(ctx context.Context) (caughtUp bool, _ error) {
	newest, err := s.viewInputs(ctx)
	if err != nil {
		return false, err
	}
	// An input loses its hold when it is brought back from a copy, and its history may then be another than the view has read.
	if s.Plan != "" && slices.ContainsFunc(s.Def.Inputs, s.lacksHold) {
		return false, errRefill
	}
	if s.wanted == nil {
		s.wanted = newest
	}
	shapes, identities := digests(s.Def, s.tables)
	if s.Plan != "" && !s.Busy && shapes == s.Shapes && s.Goal.covers(s.wanted) && !s.isAstray(newest) {
		if s.Error != "" {
			s.Error, s.Rejected = "", false
			return false, s.saveControl(ctx)
		}
		return s.rest(ctx)
	}
	if s.plan, err = s.Evaluator.Plan(ctx, s.Def, shapes, s.tables); err != nil {
		return false, err
	}
	s.Shapes = shapes
	switch plan := digest(s.plan.Columns, s.plan.Flow, s.plan.Version, identities); {
	case plan != s.Plan && !s.isAstray(newest) && s.onlyGains(identities):
		s.Plan, s.RowWise = plan, s.rowWise(identities)
		return false, s.declare(ctx)
	case plan != s.Plan || s.isAstray(newest):
		s.Plan, s.RowWise = plan, s.rowWise(identities)
		return false, s.beginFill(ctx, newest)
	case s.Leftovers:
		return false, s.dropLeftovers(ctx)
	case !s.Busy || s.Rejected && !s.Goal.covers(newest):
		for table, commit := range s.Goal {
			newest[table] = max(newest[table], commit)
		}
		s.beginRound(newest)
		// Other tables must not get ahead of the round that the view has stored.
		if len(s.plan.state(s.Def, s.Fill)) > 0 {
			return false, s.saveControl(ctx)
		}
	}
	return false, s.advance(ctx)
}

// viewInputs returns the newest commit of each input that a view may show.
func (s *step) viewInputs(ctx context.Context) (commits, error) {
	newest := commits{}
	for _, name := range s.Def.Inputs {
		input, last, err := s.Cuts.View(ctx, s.Lake, name)
		if errors.Is(err, lakefmt.ErrNoTable) {
			return nil, lakefmt.Errorf(lakefmt.ErrConflict, "table %s has gone: make it again, or drop the view", name)
		} else if err != nil {
			return nil, err
		}
		moment, err := last.Of(ctx, name, input)
		if err != nil {
			return nil, err
		}
		settled, err := Settled(name, input)
		if err != nil {
			return nil, err
		}
		s.tables[name], newest[name] = input, min(input.Instant(), moment.AsOf, settled)
	}
	return newest, nil
}

// isAstray reports a goal from which an input's feed does not lead on: one before its start, as after a change of
// its keys, or past its end, as in a copy of the lake that took the input first.
func (s *step) isAstray(newest commits) bool {
	for table, commit := range s.Goal {
		if oldest, _ := s.tables[table].Earliest(); commit < oldest && oldest <= newest[table] || commit > s.tables[table].Instant() {
			return true
		}
	}
	return false
}

func (s *step) beginRound(goal commits) {
	if !s.Busy {
		s.Settled = s.view.Instant()
	}
	s.Round, s.Goal, s.Busy, s.Net, s.Rejected = s.Round+1, goal, true, s.Rejected, false
}

// saveControl commits the control alone.
func (s *step) saveControl(ctx context.Context) error {
	next := s.view.next()
	next.Control = new(s.control)
	_, err := s.view.commit(ctx, &lakefmt.Batch{}, next)
	return err
}

// advance takes a step of the first stage that has not finished the round.
func (s *step) advance(ctx context.Context) error {
	if err := s.checkColumns(); err != nil {
		return err
	}
	s.targets = maps.Clone(s.Goal)
	for _, input := range s.plan.Histories {
		if done, err := s.keepHistory(ctx, input); !done {
			return err
		}
	}
	if s.plan.Flow == nil {
		return s.recompute(ctx)
	}
	for _, stage := range s.plan.Flow.Stages {
		if done, err := s.keepStage(ctx, stage); !done {
			return err
		}
	}
	return nil
}

// Fail records why the last step failed, or with tooMuch makes the next smaller. It reports whether another is worth trying now. The same failure again writes nothing.
func (k *Keeper) Fail(ctx context.Context, cause error, tooMuch bool) (again bool) {
	const maxErrorLength, timeout = 2000, 3 * time.Second
	s := k.last
	if s == nil {
		return false
	}
	overdue := ctx.Err() != nil
	if overdue && s.committed {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout) // the cause may be ctx's deadline
	defer cancel()
	// A round that only this step has begun is forgotten, so that the next run tries the newest goal.
	s.control = *s.view.Control
	was := s.control
	if again = tooMuch && s.read > 1 && s.limits().Changes > 1; again {
		for s.Shrink++; s.limits().Changes > max(1, s.read/4); {
			s.Shrink++
		}
	} else {
		s.Error, s.Rejected = fmt.Sprintf("%.*s", maxErrorLength, cause), errors.Is(cause, lakefmt.ErrInvalid) || errors.Is(cause, lakefmt.ErrTooLarge)
	}
	if !again && s.Error == was.Error && s.Rejected == was.Rejected {
		return false
	}
	err := s.saveControl(ctx) // the run reports the cause either way
	return errors.Is(err, lakefmt.ErrStale) || again && err == nil
}

// limits bounds the changes that a step reads. A fill takes more at once, so that the rows of a group are stored together.
func (s *step) limits() Limits {
	const fillFactor = 10
	limits := s.Limits
	if s.Began != 0 {
		limits.Changes *= fillFactor
	}
	limits.Changes = max(1, limits.Changes>>s.Shrink)
	return limits
}
