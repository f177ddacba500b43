package lake

import (
	"context"
	"maps"
	"regexp"
	"weak"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
)

// A handle holds its table's state, which the account counts among the caches. Once the handles pass their part
// of it, some are let go. One that is still in use stays the table's only handle; any other is opened cold the next time.
const (
	handlesPart = 3
	// bytesPerHandle is what one takes beside its state, with the goroutine that waits to publish.
	bytesPerHandle = 8 << 10
)

var tableName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,200}$`)

// Table returns a table, which need not exist yet. It makes no request, and fails with
// ErrInvalid unless the name is 1 to 200 of the characters A-Z, a-z, 0-9, _ and -.
func (l *Lake) Table(name string) (*Table, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tables[name]
	if t == nil {
		t = l.released[name].Value()
	}
	if t == nil {
		if !tableName.MatchString(name) {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "table %.220q: a name has 1 to 200 of the characters A-Z, a-z, 0-9, _ and -", name)
		}
		clock := &l.clock
		if _, elsewhere := l.elsewhere[name]; elsewhere {
			clock = &upkeep.StoreClock{}
		}
		t = openTable(l.replica, name, l.folder(name), clock)
		t.lake = l
	}
	l.keepLocked(t)
	return t, nil
}

// View returns the table of a name as it is now. It is short for [Lake.Table] and then [Table.View].
func (l *Lake) View(ctx context.Context, name string) (*View, error) {
	t, err := l.Table(name)
	if err != nil {
		return nil, err
	}
	return t.View(ctx)
}

func (l *Lake) keep(t *Table) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keepLocked(t)
}

// keepLocked counts a handle at its present size, and lets others go if that is too much.
func (l *Lake) keepLocked(t *Table) {
	if head := t.table.Journal.Known(); t.counted == 0 || head.EntryID != t.countedAt {
		l.tables[t.Name()], t.countedAt = t, head.EntryID
		delete(l.released, t.Name())
		l.countLocked(t, bytesPerHandle+head.Footprint())
	}
	limit := l.replica.Account.Total() / handlesPart
	if l.counted <= max(limit, l.pinned+limit/8) {
		return
	}
	maps.DeleteFunc(l.released, func(_ string, t weak.Pointer[Table]) bool { return t.Value() == nil })
	// A map's order is as good as any. The services visit all tables in turn, which would defeat letting the oldest go.
	for name, other := range l.tables {
		// Close must find the tables that have commits to publish.
		if l.counted > limit-limit/8 && other != t && other.table.Journal.Known().Backlog().Empty() {
			delete(l.tables, name)
			l.released[name] = weak.Make(other)
			l.countLocked(other, 0)
		}
	}
	l.pinned = l.counted
}

func (l *Lake) countLocked(t *Table, bytes int64) {
	l.replica.Account.Cache(bytes - t.counted)
	l.counted, t.counted = l.counted+bytes-t.counted, bytes
}

// knows reports whether this replica has read a table of that name. Its folder then need not be looked into.
func (l *Lake) knows(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tables[name]
	return t != nil && t.table.Journal.Known().Version > 0
}
