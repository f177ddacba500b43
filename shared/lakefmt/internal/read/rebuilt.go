package read

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// checkKey refuses a range of the feed that passes the table's last change of key, or that asks for a key before it.
func (r Reader) checkKey(after lakefmt.Instant, q lakefmt.ChangeQuery) error {
	s := r.State
	passed := s.LastRebuilt(func(b *state.Rebuilt) bool {
		return b.Rekeyed && after < b.Instant && (q.Through >= b.Instant || q.Key != nil || b.Masked)
	})
	if passed == 0 {
		return nil
	}
	return r.CheckSince(after)
}

// CheckSince refuses a place in the feed that is before the table's last change of key.
func (r Reader) CheckSince(after lakefmt.Instant) error {
	s := r.State
	if after >= s.Rekeyed() {
		return nil
	}
	return lakefmt.Errorf(lakefmt.ErrRekeyed, "the rows of table %s were given new keys at %s, so changes from before that name other rows: "+
		"discard what was read, and start again with from=snapshot. A stream must be created anew", s.Name(), s.Rekeyed())
}

// selectPartitions returns the test for a group's path. A group from before the table's partitioning may hold any partition's rows, so those are tested one by one.
func (s *scan) selectPartitions() (func(path string) bool, error) {
	st, all := s.State, func(string) bool { return true }
	if s.RowQuery.Partitions == nil {
		return all, nil
	}
	selected, err := keys.Partitions(st.Config, st.Schema(), s.RowQuery.Partitions)
	if err != nil || s.moment >= st.Repartitioned() {
		return selected, err
	}
	var values []schema.Value
	locator := keys.NewLocator(st.Schema(), nil, st.Config.Partition)
	s.selects = func(row schema.Row) (_ bool, err error) {
		if values, err = st.Schema().Split(row, values); err != nil {
			return false, err
		}
		path, unfit := locator.Path(values)
		return unfit == nil && selected(string(path)), nil
	}
	return all, nil
}

// checkKeysApply refuses a query by key for a moment at which the table had another key.
func (s *scan) checkKeysApply() error {
	if rekeyed := s.State.Rekeyed(); s.Keys != nil && s.moment < rekeyed {
		return lakefmt.Errorf(lakefmt.ErrConflict, "key: the rows were given new keys at %s: ask for a later moment, or filter with SQL", rekeyed)
	}
	return nil
}
