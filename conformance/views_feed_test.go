//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const withFeed = "defaults: {publish: {every: 1h, delta_feed: true}}\n"

var feedWays = []way{{testbed.DeltaRS, testbed.Feed}, {testbed.Spark, testbed.Feed}}

// A feedLog is what Delta's feed should say, by our own.
type feedLog struct {
	table
	through lakefmt.Instant
	// lines holds each version's changes.
	lines map[int64][]string
}

// publish notes the net changes since the last call under the version that it makes.
func (f *feedLog) publish(t *testing.T) {
	t.Helper()
	f.run(t, "publish", f.name)
	version := f.deltaVersion(t)
	for _, c := range f.changes(t, f.through.String()+"&net=true") {
		types := map[string][2]string{"i": {"", "insert"}, "u": {"update_preimage", "update_postimage"}, "d": {"delete", ""}}[c.Op]
		for i, image := range []row{c.Before, c.After} {
			if types[i] != "" {
				f.lines[version] = append(f.lines[version], fmt.Sprint(version, " ", types[i], " ", image))
			}
		}
	}
	f.through = f.view(t).Instant()
}

func (f *feedLog) expect(t *testing.T, when string, from int64) {
	t.Helper()
	var want []string
	for version, lines := range f.lines {
		if version >= from {
			want = append(want, lines...)
		}
	}
	if len(want) == 0 {
		t.Fatalf("%s, there are no changes to compare", when)
	}
	columns := f.view(t).Schema()
	eachWay(t, when, feedWays, func(w way) error {
		found, err := viewReaders[w.engine].Read(w.route, f.address(w.route, testbed.ViewQuery{Version: &from}))
		if err != nil {
			return err
		}
		got := make([]string, len(found))
		for i, theirs := range found {
			head := fmt.Sprint(theirs["_commit_version"], " ", theirs["_change_type"], " ")
			for _, added := range []string{"_commit_version", "_commit_timestamp", "_change_type"} {
				delete(theirs, added)
			}
			image, err := stored.row(columns, theirs)
			if err != nil {
				return err
			}
			got[i] = head + image.String()
		}
		return difference(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestDeltasFeedOfTheCaptures(t *testing.T) {
	outsideSample(t)
	t.Parallel()
	for name, open := range map[string]func(*testing.T) site{"orders": inBucket, "types": inFolder, "toast": inFolder, "mysql": inFolder} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &feedLog{table: open(t).with(withFeed).serve(t, captureTables[name]), lines: map[int64][]string{}}
			records := capture(t, name)
			// The first version has changes in logs too, and a compaction in between changes no row.
			for i, batch := range slices.Collect(slices.Chunk(records, len(records)/8+1)) {
				f.post(t, "", batch...)
				if i%2 == 1 {
					f.publish(t)
				}
				if i == 3 {
					f.compact(t)
					f.publish(t)
				}
			}
			f.publish(t)
			f.expect(t, "from the start", 0)
			f.run(t, "verify", f.name)
		})
	}
}

func TestDeltasFeedOfEveryOperation(t *testing.T) {
	t.Parallel()
	f := &feedLog{table: inFolder(t).with(withFeed+spelledTable(lakefmt.OpKeyOnly)).serve(t, "t"), lines: map[int64][]string{}}
	for _, requests := range [][][2]string{
		{{"bulk_insert", "1a0 2a0 3b0 4b0 5c0"}, {"upsert", "1a1"}, {"delete", "2a0"}},
		{{"upsert", "1a2 1a3 3c2 8b2"}},
		{{"upsert", "9a0"}, {"delete", "9a0"}},
		{{"insert_overwrite", "4b4 9b4"}},
		{{"delete_partition&partition=place=c", ""}},
		{{"insert_overwrite_table", "1b6 2e6"}},
	} {
		for _, request := range requests {
			f.post(t, "table=t&input=rows&op="+request[0], spell(request[1])...)
		}
		f.publish(t)
	}
	f.post(t, "table=t&input=rows", `{"id":1,"place":"b","added":true}`)
	f.publish(t)
	f.expect(t, "from the start", 0)
	f.expect(t, "from the middle", 3)
	f.expectViews(t, "at the end", byPath)
}
