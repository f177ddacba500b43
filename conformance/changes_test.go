//go:build conformance

package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

type change struct {
	Op, Instant   string
	Before, After row
}

func (c change) String() string {
	return fmt.Sprintf("%s %s %s → %s", c.Instant, c.Op, c.Before, c.After)
}

func (tb table) changes(t *testing.T, from string) []change {
	t.Helper()
	var page struct {
		Changes []change
		More    bool
	}
	tb.query(t, &page, "", "&from="+from)
	if page.More {
		t.Fatal("the changes did not fit in one page")
	}
	return page.Changes
}

// A feed is what it takes to judge Spark's CDC query on one table.
type feed struct {
	columns *schema.Schema
	config  *lakefmt.Config
	commits map[string]lakefmt.TimelineEntry
}

// expectSameChanges fails unless Spark's CDC query gives the changes after an instant as cdc-query does.
// Spark gives a change the instant of its publication. One with a cdc file must match in every value and in order.
// From any other, Spark infers the changes, and is held to as much as Hudi's inference can tell.
func (tb table) expectSameChanges(t *testing.T, when string, after lakefmt.Instant, except ...testbed.Engine) {
	t.Helper()
	view := tb.view(t)
	f := feed{view.Schema(), view.Config(), map[string]lakefmt.TimelineEntry{}}
	for _, entry := range tb.timeline(t) {
		f.commits[entry.Instant.String()] = entry
	}
	ours := tb.changes(t, after.String())
	if len(ours) == 0 {
		t.Fatalf("%s, there are no changes to compare", when)
	}
	publications := tb.publications(t)
	for i, c := range ours {
		at := slices.IndexFunc(publications, func(p publication) bool { return p.instant >= c.Instant })
		if at < 0 {
			t.Fatalf("%s, this change is not published: %v", when, c)
		}
		ours[i].Instant = publications[at].instant
	}
	withEachReader(t, when+", the changes", func(reader *testbed.Reader) error {
		if reader.Engine == testbed.HudiRS || slices.Contains(except, reader.Engine) { // hudi-rs has no CDC query.
			return nil
		}
		found, err := reader.Read(testbed.Query{Path: tb.url + "/" + tb.name, Kind: "cdc", After: strings.TrimPrefix(after.String(), lakefmt.Beginning.String())})
		if err != nil {
			return err
		}
		theirs := make([]change, len(found))
		for i := range found {
			if theirs[i], err = f.parse(found[i]); err != nil {
				return err
			}
		}
		return difference(f.reduce(theirs, reader.Engine, false), f.reduce(ours, reader.Engine, true))
	})
}

func (f feed) inferred(instant string) bool {
	commit := f.commits[instant]
	return f.config.Logging != lakefmt.DataBeforeAfter || commit.Action == "replacecommit" || commit.Operation == "BULK_INSERT"
}

// garbled reports whether Hudi's inference spoils a column's values.
func garbled(c schema.Column) bool {
	return slices.Contains([]schema.Kind{schema.Decimal, schema.List, schema.Bytes}, c.Type.Kind)
}

func (f feed) parse(found map[string]any) (c change, err error) {
	c = change{Op: fmt.Sprint(found["op"]), Instant: fmt.Sprint(found["ts_ms"])}
	for name, into := range map[string]*row{"before": &c.Before, "after": &c.After} {
		image, _ := found[name].(map[string]any)
		for _, column := range f.columns.Columns {
			if f.inferred(c.Instant) && garbled(column) {
				delete(image, column.Field)
			}
		}
		if *into, err = avroText.row(f.columns, image); err != nil {
			return c, err
		}
	}
	return c, nil
}

// reduce cuts changes down to what the engine can be held to, commit by commit.
func (f feed) reduce(changes []change, engine testbed.Engine, ours bool) (lines []string) {
	commits := map[string][]change{}
	for _, c := range changes {
		commits[c.Instant] = append(commits[c.Instant], c)
	}
	for _, instant := range slices.Sorted(maps.Keys(commits)) {
		commit := commits[instant]
		if !f.inferred(instant) {
			lines = append(lines, texts(commit)...)
			continue
		}
		replaces := f.commits[instant].Action == "replacecommit"
		if ours {
			commit = f.asInferred(commit, replaces)
		}
		for i, c := range commit {
			// This release repeats the last row of a replaced file group in place of the others.
			if replaces && c.Op == "d" && engine == testbed.Spark102 {
				commit[i].Before = nil
			}
		}
		lines = append(lines, sorted(commit)...)
	}
	return lines
}

// asInferred returns a commit as Spark sees it in the data files: one net change for each key in each partition.
// The rows of replaced file groups stay apart from the rest, as deletes, and a row that an overwrite moves is one update.
func (f feed) asInferred(commit []change, replaces bool) (net []change) {
	byKey := map[string]change{}
	for _, c := range commit {
		key := fmt.Sprint(pick(c.After, c.Before, f.config.Key), replaces && c.Op == "d")
		if first, seen := byKey[key]; seen {
			c.Before = first.Before
		}
		byKey[key] = c
	}
	for _, c := range byKey {
		partitions := f.config.PartitionColumns()
		moved := !slices.Equal(pick(c.Before, nil, partitions), pick(c.After, nil, partitions))
		before, after := f.legible(c.Before), f.legible(c.After)
		if before != nil && after != nil && (!moved || replaces) {
			net = append(net, change{"u", c.Instant, before, after})
			continue
		}
		if before != nil {
			net = append(net, change{"d", c.Instant, before, nil})
		}
		if after != nil {
			net = append(net, change{"i", c.Instant, nil, after})
		}
	}
	return net
}

func (f feed) legible(image row) row {
	image = maps.Clone(image)
	for _, column := range f.columns.Columns {
		if garbled(column) {
			delete(image, column.Name)
		}
	}
	return image
}

// pick returns the named values of an image, or of the other where it has none.
func pick(image, other row, names []string) (values []string) {
	for _, name := range names {
		values = append(values, fmt.Sprintf("%q", fmt.Sprint(cmp.Or(image[name], other[name]))))
	}
	return values
}
