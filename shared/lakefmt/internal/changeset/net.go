package changeset

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// Net is Files for the changes of consecutive commits, which have one schema and all their after images.
// Every group that any of them touched gets a file. Records are sorted by key, and Seq counts through all commits.
func Net(commits [][]Change) map[uint64]*File {
	type version struct {
		groupfile.Record
		// existed means that the group held the key before this record's commit.
		existed bool
	}
	byGroup, earlier := map[uint64][]version{}, int64(0)
	for _, changes := range commits {
		for id, file := range Files(changes, nil) {
			versions := byGroup[id]
			for _, record := range file.Records {
				existed := changes[record.Seq].Origin == id
				record.Seq += earlier
				versions = append(versions, version{record, existed})
			}
			byGroup[id] = versions
		}
		earlier += int64(len(changes))
	}
	files := make(map[uint64]*File, len(byGroup))
	for id, versions := range byGroup {
		slices.SortFunc(versions, func(a, b version) int { return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(a.Seq, b.Seq)) })
		file, first := &File{Records: make([]groupfile.Record, 0, len(versions))}, 0
		for i, last := range versions {
			if i+1 < len(versions) && bytes.Equal(versions[i+1].Key, last.Key) {
				continue
			}
			if existed := versions[first].existed; existed || last.Row != nil {
				Count(&file.Counts, OpOf(existed, last.Row != nil))
			}
			file.Records, first = append(file.Records, last.Record), i+1
		}
		files[id] = file
	}
	return files
}
