package state

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// after applies bodies. Entry n has the instant 10n.
func after(s *State, bodies ...Body) *State {
	for _, body := range bodies {
		s = s.Apply(&Entry{Header: Header{Version: s.Version + 1, Instant: s.Instant + 10, Format: 2}, Body: body})
	}
	return s
}

// write touches groups, and creates those whose number is negative.
func write(later bool, groups ...int) *Ingest {
	w := &Write{Later: later, Size: 100, Content: Content{Operation: "UPSERT", Counts: lakefmt.Counts{Updated: 1}}}
	for _, id := range groups {
		file := GroupWrite{Group: uint64(max(id, -id)), Rows: 1}
		if id < 0 {
			file.Partition = new("")
		}
		w.Files = append(w.Files, file)
	}
	return &Ingest{Write: w}
}

// published is a table with one group, after one entry.
func published() *State {
	return after(&State{}, write(false, -1)).Advance(Cursors{Primary: 1})
}

func pending(s *State) (lines []string) {
	for _, p := range s.Pending {
		lines = append(lines, fmt.Sprintf("%s %d-%d of %d writes, %d files", p.Action, p.Instant, p.Completed, p.Range.Writes, len(p.Files)+len(p.Outputs)))
	}
	return lines
}

func TestWhatClosesARange(t *testing.T) {
	const closed = "deltacommit 30-39 of 2 writes, 2 files"
	bulk, overwrite, widened := write(false, -3), write(false), write(true, 1)
	bulk.Write.Bulk, bulk.Write.Images = true, changeset.Images{OmitAfter: true}
	overwrite.Write.Replace, overwrite.Write.Dropped = true, []uint64{1}
	widened.Schema = &schema.Schema{}
	for name, c := range map[string]struct {
		body Body
		want []string
		open int
	}{
		"a later write":  {write(true, 1), nil, 3},
		"a fence":        {Fence(1), nil, 2},
		"a publication":  {&Publish{}, []string{closed}, 0},
		"a prompt write": {write(false, 1), []string{"deltacommit 40-41 of 3 writes, 2 files"}, 0},
		"a new schema":   {widened, []string{closed}, 1},
		"a bulk insert":  {bulk, []string{closed, "deltacommit 40-41 of 1 writes, 1 files"}, 0},
		"an overwrite":   {overwrite, []string{closed, "replacecommit 40-41 of 1 writes, 0 files"}, 0},
		"a plan":         {CompactionPlan{{Group: 1}}, []string{closed, "compaction 40-0 of 0 writes, 1 files"}, 0},
		"a split":        {&Rewrite{Inputs: []uint64{1}, Outputs: []Output{{Group: 8}, {Group: 9}}, Done: true}, []string{closed, "replacecommit 40-41 of 0 writes, 2 files"}, 0},
		"its progress":   {&Rewrite{Inputs: []uint64{1}, Outputs: []Output{{Group: 8}}}, nil, 2},
		"a clustering":   {&Cluster{Inputs: []uint64{1}, Output: 9}, []string{closed, "replacecommit 40-41 of 0 writes, 1 files"}, 0},
	} {
		s := after(published(), write(true, 1), write(true, 1, -2), c.body)
		if got := pending(s); !slices.Equal(got, c.want) || s.Open.Writes != c.open {
			t.Errorf("%s decides %q, and leaves %d writes open", name, got, s.Open.Writes)
		}
	}
}

func TestTheCursorEndsPublications(t *testing.T) {
	s := after(published(), write(true, 1), write(false, 1), write(false, 1), write(true, 1))
	for _, c := range []struct {
		cursor  lakefmt.Version
		behind  int
		through lakefmt.Instant
	}{{2, 4, 19}, {3, 2, 39}, {1, 2, 39}, {4, 1, 49}} {
		s = s.Advance(Cursors{Primary: c.cursor})
		if s.Backlog().Writes != c.behind || s.PublishedThrough() != c.through {
			t.Errorf("with the cursor at %d, the backlog is %+v", c.cursor, s.Backlog())
		}
	}
}

func TestARowIsFoundBeforeAndAfterItsRangeCloses(t *testing.T) {
	open := after(published(), write(true, 1), write(true, 1))
	closed := after(open, &Publish{})
	if instant, isOpen := open.Group(1).Current().Locate(20); instant != 20 || !isOpen {
		t.Errorf("in the open range it is at %d, %t", instant, isOpen)
	}
	if instant, isOpen := closed.Group(1).Current().Locate(20); instant != 30 || isOpen {
		t.Errorf("in the closed range it is at %d, %t", instant, isOpen)
	}
	if slice, through := open.Group(1).Covering(20); slice.Open.Instant != 20 || through != 20 {
		t.Errorf("the open range is read as %+v through %d", slice, through)
	}
	for moment, want := range map[lakefmt.Instant]lakefmt.Instant{19: 19, 20: 30, 29: 30, 30: 30, 35: 35} {
		if _, through := closed.Group(1).Covering(moment); through != want {
			t.Errorf("moment %d is covered through %d, want %d", moment, through, want)
		}
	}
}

func TestARangeCompletesAfterTheActionBeforeIt(t *testing.T) {
	s := after(published(), CompactionPlan{{Group: 1}}, write(true, 1), &Compacted{Sizes: []int64{1}})
	s = s.Apply(&Entry{Header: Header{Version: s.Version + 1, Instant: s.NextInstant(), Format: 2}, Body: &Publish{}})
	if last := s.Timeline[len(s.Timeline)-2:]; last[0].Completed >= last[1].Completed {
		t.Errorf("the timeline ends with %+v and %+v", last[0], last[1])
	}
}

func TestEveryKindComesBackFromItsJSON(t *testing.T) {
	for _, body := range []Body{
		write(true, -1), Holds{"reader": nil}, &Reservation{Holder: 1}, &Publish{}, CompactionPlan{{Group: 1}}, &Compacted{Sizes: []int64{1}},
		&Cluster{Output: 1}, &Merge{Settled: 1}, &Pack{Commits: 1}, &Clean{Bounds{Timeline: 1}}, &Archive{Size: 1}, Fence(1),
	} {
		entry := &Entry{Header: Header{ID: 1, Version: 2, Format: 2, Cursors: Cursors{Primary: 1}}, Body: body}
		payload, err := entry.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := DecodeEntry(2, payload); err != nil || !reflect.DeepEqual(got, entry) {
			t.Errorf("%s comes back as %+v, %v", payload, got, err)
		}
	}
}

func TestACheckpointKeepsUnfinishedPublications(t *testing.T) {
	s := after(published(), write(true, 1, -2), CompactionPlan{{Group: 1}}, write(true, 2))
	payload, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(2, payload); err != nil || !reflect.DeepEqual(got, s) || len(got.Pending) != 2 {
		t.Errorf("%s comes back as %+v, %v", payload, got, err)
	}
}

func TestTheUpgradeKeepsPublishingAtOnce(t *testing.T) {
	entry, err := DecodeEntry(1, []byte(`{"id":1,"version":1,"instant":"19700101000000010","published":0,"config":{"key":["id"]}}`))
	if err != nil {
		t.Fatal(err)
	}
	s := after((&State{}).Apply(entry), Fence(1))
	if want := (lakefmt.PublishPolicy{Every: new(time.Duration(0)), Formats: []lakefmt.Format{lakefmt.Hudi}}); s.FormatSince != 2 || !reflect.DeepEqual(s.Config.Publish, want) {
		t.Errorf("from version %d the policy is %+v", s.FormatSince, s.Config.Publish)
	}
}
