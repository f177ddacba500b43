package hudiread

import (
	"fmt"
	"slices"
)

// Timeline is what a reader concludes from the active timeline.
type Timeline struct {
	// Writes lists the completed writes, compactions included, by requested time.
	Writes []string
	// Retained is the newest clean's earliest commit to retain. Time travel before it is refused.
	Retained string

	table     *Table
	completed map[string]*instant
	// replaced holds the instant that hid a file group, and pending that of its compaction's plan.
	replaced, pending map[group]string
}

// Timeline loads the active timeline.
func (t *Table) Timeline() *Timeline {
	tl := &Timeline{table: t, completed: map[string]*instant{}, replaced: map[group]string{}, pending: map[group]string{}}
	var newestClean string
	for _, i := range t.instants {
		switch {
		case i.action == "clean" && i.requested > newestClean:
			newestClean, tl.Retained = i.requested, i.EarliestCommitToRetain
		case i.action != "clean" && i.completed != "":
			tl.Writes, tl.completed[i.requested] = append(tl.Writes, i.requested), i
		}
		for partition, ids := range deref(i.Replaced) {
			for _, id := range ids {
				tl.replaced[group{partition, id}] = i.requested
			}
		}
	}
	slices.Sort(tl.Writes)
	for _, i := range t.instants {
		if tl.completed[i.requested] == nil {
			for _, operation := range deref(i.Operations) {
				tl.pending[group{deref(operation.Partition), deref(operation.FileID)}] = i.requested
			}
		}
	}
	return tl
}

// committed presumes that whatever precedes the active timeline was archived.
func (tl *Timeline) committed(instant string) bool {
	return tl.completed[instant] != nil || instant < tl.Writes[0]
}

// CheckFiles looks for the files that incremental and CDC queries take from the retained commits'
// own lists, and whose sizes they trust.
func (tl *Timeline) CheckFiles() error {
	for _, write := range tl.Writes {
		if write <= tl.Retained {
			continue
		}
		for _, stats := range deref(tl.completed[write].Stats) {
			for _, stat := range stats {
				if err := tl.checkFile(write, deref(stat.Path), deref(stat.Size)); err != nil {
					return err
				}
				// Spark's CDC query cannot infer the changes in a base file that replaces another, and skips only the services.
				if deref(stat.Previous) != "" && deref(tl.completed[write].Operation) != "COMPACT" && len(deref(stat.CDC)) == 0 {
					return fmt.Errorf("commit %s has no cdc file for %s", write, deref(stat.Path))
				}
				for key, size := range deref(stat.CDC) {
					if err := tl.checkFile(write, key, size); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (tl *Timeline) checkFile(write, key string, size int64) error {
	if !tl.table.has(key) || int64(tl.table.sizes[key]) != size {
		return fmt.Errorf("commit %s lists %s with %d bytes, but there are %d", write, key, size, tl.table.sizes[key])
	}
	return nil
}

func deref[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}
