package hudiread

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

// slice is a base file, or the place of one, with its logs.
type slice struct {
	key  string
	base *dataFile
	logs []*dataFile
}

// Rows returns the table, by record key, as of one of the timeline's writes.
func (tl *Timeline) Rows(asOf string) (map[string]Row, error) {
	if !tl.table.has(".hoodie/hoodie.properties") {
		return nil, errors.New("there is a commit, but no hoodie.properties")
	}
	if err := tl.table.checkPartitions(); err != nil {
		return nil, err
	}
	schema, err := parseSchema(deref(tl.completed[tl.Writes[len(tl.Writes)-1]].Extra)["schema"])
	if err != nil {
		return nil, fmt.Errorf("the newest commit's schema: %w", err)
	}
	groups := map[group][]*dataFile{}
	for _, f := range tl.table.files {
		groups[f.group] = append(groups[f.group], f)
	}
	rows := map[string]Row{}
	for g, files := range groups {
		if by, ok := tl.replaced[g]; ok && by <= asOf || !tl.table.has(path.Join(g.partition, ".hoodie_partition_metadata")) {
			continue
		}
		merged := map[string]Row{}
		for _, f := range tl.current(tl.slices(g, files), asOf) {
			if asOf == tl.Writes[len(tl.Writes)-1] && !schema.reads(f.decimals) {
				return nil, fmt.Errorf("%s has decimals %v, which cannot be read as %v", f.key, f.decimals, schema.decimals)
			}
			maps.Copy(merged, f.rows)
		}
		for key, row := range merged {
			if row != "" && rows[key] != "" {
				return nil, fmt.Errorf("key %s is in two file groups: %q and %q", key, row, rows[key])
			}
			rows[key] += row
		}
	}
	maps.DeleteFunc(rows, func(_ string, row Row) bool { return row == "" })
	return rows, nil
}

// slices sorts a group's files, committed or not, into slices, newest first.
func (tl *Timeline) slices(g group, files []*dataFile) (all []*slice) {
	slices.SortFunc(files, func(a, b *dataFile) int { return cmp.Compare(a.instant, b.instant) })
	for _, f := range files {
		if !f.log && f.instant != tl.pending[g] {
			all = append(all, &slice{key: f.instant, base: f})
		}
	}
	if plan, ok := tl.pending[g]; ok {
		all = append(all, &slice{key: plan})
	}
	slices.SortFunc(all, func(a, b *slice) int { return cmp.Compare(b.key, a.key) })
	for _, f := range files {
		if !f.log {
			continue
		}
		// Completion time picks the slice. History is not trusted to supply it, so an archived log joins the newest.
		i := slices.IndexFunc(all, func(s *slice) bool {
			return tl.completed[f.instant] == nil || s.key <= tl.completed[f.instant].completed
		})
		if i < 0 {
			i, all = len(all), append(all, &slice{key: f.instant})
		}
		all[i].logs = append(all[i].logs, f)
	}
	return all
}

// current returns the files to merge, in order. The logs of an uncommitted slice vanish with it.
func (tl *Timeline) current(all []*slice, asOf string) (files []*dataFile) {
	for _, s := range all {
		planned := s.base == nil && (len(s.logs) == 0 || s.key == tl.pending[s.logs[0].group])
		if s.key > asOf || !planned && !tl.committed(s.key) {
			continue
		}
		logs := slices.DeleteFunc(s.logs, func(f *dataFile) bool { return f.instant > asOf || !tl.committed(f.instant) })
		files = append(logs, files...)
		if s.base != nil {
			return append([]*dataFile{s.base}, files...)
		}
		if !planned {
			break
		}
	}
	return files
}
