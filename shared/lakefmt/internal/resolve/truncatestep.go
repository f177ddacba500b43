package resolve

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// A step deletes one row for each memoryPerDoomed bytes of the budget, at most.
const memoryPerDoomed = 4 << 10

// truncateStep is one commit of the truncate of a large table.
type truncateStep struct {
	*resolver
	truncate *replay.Event
	// readRows and readBytes count the groups that it has gone through.
	readRows, readBytes int64
	// room is how many more rows it may delete one by one, and doomedBytes the size of those so far.
	room, doomedBytes int64
	// full means that it has left a row for the next step.
	full bool
}

// take drops a group whole, or else adds its doomed rows to the commit.
func (s *truncateStep) take(ctx context.Context, g *state.Group) error {
	s.readRows, s.readBytes = s.readRows+g.Rows, s.readBytes+g.Bytes
	err := s.judgeRows(ctx, g, func(_ *groupfile.Record, survives bool) error {
		if survives {
			return errEnough
		}
		return nil
	})
	if err == nil {
		s.drop(g)
		return nil
	}
	if !errors.Is(err, errEnough) {
		return err
	}
	if err := s.budget.hold(ctx, min(s.room, g.Rows)*bytesPerKey); err != nil {
		return err
	}
	err = s.judgeRows(ctx, g, func(record *groupfile.Record, survives bool) error {
		switch {
		case survives:
			return nil
		case s.doomedBytes > 0 && (s.room <= 0 || s.tooLarge(0, s.doomedBytes)):
			return errEnough
		}
		s.room, s.doomedBytes = s.room-1, s.doomedBytes+int64(len(record.Row))
		s.addRow(record)
		return s.budget.load(0)
	})
	s.full = errors.Is(err, errEnough)
	if s.full {
		return nil
	}
	return err
}

// judgeRows visits a group's rows, each with whether it survives the truncate.
func (s *truncateStep) judgeRows(ctx context.Context, g *state.Group, visit func(record *groupfile.Record, survives bool) error) error {
	return s.withStates(ctx, s.scan(ctx, g), func(record *groupfile.Record, k *index.State) error {
		return visit(record, s.judge.Survives(k, s.truncate))
	})
}
