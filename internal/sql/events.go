//go:build sql

package sql

import (
	"context"
	"unsafe"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// holdEvery is how many bytes of events gather before the account hears of them.
const holdEvery = 256 << 10

// eventList gathers a commit's events, up to a limit in bytes. They are held of the context's share until that closes.
type eventList struct {
	all               []lakefmt.Event
	size, held, limit int64
}

func (l *eventList) add(ctx context.Context, kind lakefmt.EventKind, shape *lakefmt.Shape, rows source.Rows) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		l.size += int64(len(row)) + int64(unsafe.Sizeof(lakefmt.Event{}))
		if l.size > l.limit {
			return duck.OverMemory(l.limit)
		}
		if more := l.size - l.held; more >= holdEvery {
			if err := account.From(ctx).Hold(ctx, more); err != nil {
				return err
			}
			l.held = l.size
		}
		l.all = append(l.all, lakefmt.Event{Kind: kind, Shape: shape, Row: paging.Clone(row), Place: lakefmt.Place{Record: len(l.all) + 1}})
	}
	return nil
}
