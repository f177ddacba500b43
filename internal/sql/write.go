//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cdclake/cdclake/internal/sleep"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// inputRetries is how often a write starts again because a table that it only reads has changed.
// After that it accepts what it read: otherwise it could never copy from a table under steady ingest.
const inputRetries = 3

// write evaluates a statement and commits its changes. It starts again if the target has changed meanwhile.
func (s *session) write(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	for attempt := 0; ; attempt++ {
		writing, leave := s.app.Lake.Account().Enter(ctx, account.Receiving)
		result, err := s.writeOnce(writing, statement, attempt < inputRetries)
		leave()
		if err == nil {
			instant := any(result.Instant)
			if result.Total() == 0 {
				instant = ""
			}
			return newReport("inserted BIGINT", "updated BIGINT", "deleted BIGINT", "instant VARCHAR").
				add(result.Inserted, result.Updated, result.Deleted, instant), nil
		}
		if !errors.Is(err, lakefmt.ErrStale) {
			return nil, err
		}
		if !sleep.For(ctx, rand.N(time.Millisecond<<min(attempt, 8))) {
			return nil, lakefmt.Errorf(lakefmt.ErrRetry, "table %s kept changing, so nothing was written: send the statement again (%w)",
				statement.Name.Text, ctx.Err())
		}
	}
}

func (s *session) writeOnce(ctx context.Context, statement *syntax.Statement, checkInputs bool) (result lakefmt.Result, err error) {
	snap := newSnapshot(s.app)
	name, batch, err := s.batch(ctx, statement, snap)
	if err == nil && checkInputs {
		err = snap.check(ctx)
	}
	if err != nil || len(batch.Events) == 0 {
		return result, err
	}
	table, err := s.app.Lake.Table(name)
	if err != nil {
		return result, err
	}
	batch.Audit = auditOf(batch)
	result, err = table.Write(ctx, batch)
	s.app.Wrote(name)
	if errors.Is(err, lakefmt.ErrRetry) || errors.Is(err, context.DeadlineExceeded) {
		// Unlike an ingested batch, a statement that is sent twice applies twice.
		err = lakefmt.Errorf(lakefmt.ErrRetry, "the statement may or may not have committed: look at table_changes before you repeat it (%w)", err)
	}
	return result, err
}

// batch evaluates a write, and returns its table and its changes. They commit only if the table is as it was read.
func (s *session) batch(ctx context.Context, statement *syntax.Statement, snap *snapshot) (table string, batch *lakefmt.Batch, err error) {
	err = s.evaluate(ctx, statement, snap, func(x *evaluation) error {
		if err := x.apply(ctx); err != nil {
			return err
		}
		table, batch = x.target.table, &lakefmt.Batch{Exact: true, IfUnchangedSince: new(x.target.view.Instant())}
		batch.Events, err = x.events(ctx)
		return err
	})
	return table, batch, err
}

// auditOf records a statement that deletes rows. Its text is left out, since it may quote them.
func auditOf(batch *lakefmt.Batch) *lakefmt.Audit {
	deletes := 0
	for i := range batch.Events {
		if batch.Events[i].Kind == lakefmt.Delete {
			deletes++
		}
	}
	if deletes == 0 {
		return nil
	}
	return &lakefmt.Audit{Operation: "sql-delete", Detail: fmt.Sprintf("rows removed: %d", deletes)}
}
