package account

import "github.com/cdclake/cdclake/shared/lakefmt/paging"

// Lend leaves bytes to memory outside Go's heap, such as a child process's, until repay is called.
// The caches give way, and the collector's limit falls.
func (m *Memory) Lend(bytes int64) (repay func()) {
	m.Cache(bytes)
	raiseLimit := paging.Lend(bytes)
	return func() {
		m.Cache(-bytes)
		raiseLimit()
	}
}
