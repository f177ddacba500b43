package status

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Scrapes and cron calls come all day, and on S3 each of their questions has a price. So once
// an answer has stayed the same for quietTime, they ask for it only once in each quietTime.
// A failure, a warning or work that waits is never reused, and neither is anything by [Monitor.Report].
const quietTime = 5 * time.Minute

// memo holds one such answer. The zero value is ready for concurrent use.
type memo[T any] struct {
	mu    sync.Mutex
	value T
	// The value was read at checked, and has been the same since since. Zero means that there is none.
	since, checked time.Time
}

// get returns the value held if it is quiet, and otherwise calls read. A nil memo always calls it.
func (m *memo[T]) get(now time.Time, read func() (T, error), quiet func(before, after T) bool) (T, error) {
	if m == nil {
		return read()
	}
	if value, ok := m.reusable(now); ok {
		return value, nil
	}
	value, err := read()
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil:
		m.since = time.Time{}
	case m.since.IsZero() || !quiet(m.value, value):
		m.since = now
	}
	m.value, m.checked = value, now
	return value, err
}

func (m *memo[T]) reusable(now time.Time) (T, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value, !m.since.IsZero() && m.checked.Sub(m.since) >= quietTime && now.Sub(m.checked).Abs() < quietTime
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.since = time.Time{}
}

// TableNames lists the tables for a caller on a schedule. A table that another process
// has added to a lake whose list was quiet may be missing for five minutes.
func (m *Monitor) TableNames(ctx context.Context) ([]string, error) {
	return m.names.get(m.Now(), func() ([]string, error) { return m.Lake.Tables(ctx) }, slices.Equal)
}

// Changed says that this process has written to a table, so that the next scrape measures it.
func (m *Monitor) Changed(table string) {
	m.tableMemo(table).forget()
	names, _ := m.names.reusable(m.Now())
	if !slices.Contains(names, table) {
		m.names.forget()
	}
}

func (m *Monitor) tableMemo(name string) *memo[Table] {
	found, _ := m.tables.LoadOrStore(name, new(memo[Table]))
	return found.(*memo[Table])
}

func quietTable(before, after Table) bool {
	waits := after.Unpublished > 0 || slices.ContainsFunc(after.Publishing, func(p Publishing) bool { return p.Behind > 0 })
	return after.Version == before.Version && after.Healthy && !waits
}

func quietBacklog(before, after backlog) bool {
	return len(after.sources) == 0 && slices.Equal(before.lags, after.lags) && !slices.ContainsFunc(after.lags, func(lag Lag) bool { return !lag.caughtUp() })
}
