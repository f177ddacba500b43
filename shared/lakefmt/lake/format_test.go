package lake_test

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

var newSample = flag.String("new-sample", "", "write testdata/NAME.zip and .txt, for a new format version")

// A sample is never changed or written again, once a release has written its format.
func TestEveryReleasedFormatOpens(t *testing.T) {
	for _, name := range []string{"format1", "format2"} {
		bubble(t, func(f *fixture) {
			keys := f.unzip("testdata/" + name + ".zip")
			for _, kind := range []string{
				"/journal/", "/checkpoints/", "/uploads/", "/attic/", `\d\.cdc$`, "hoodie.properties", "partition_metadata", `_\d{17}\.parquet`, `\.log\.`,
				`\.deltacommit`, `\.commit`, `\.replacecommit`, `\.clean`, `\.requested`, "history/manifest", `history/.*\.parquet`,
			} {
				if !slices.ContainsFunc(keys, regexp.MustCompile(kind).MatchString) {
					f.Errorf("%s has no object like %s", name, kind)
				}
			}
			want, err := os.ReadFile("testdata/" + name + ".txt")
			f.must(err)
			if got := f.describe() + f.carryOn(); got != string(want) {
				f.Errorf("%s reads as\n%s\nwant\n%s", name, got, want)
			}
		})
	}
}

func (f *fixture) unzip(name string) (keys []string) {
	archive, err := zip.OpenReader(name)
	f.must(err)
	defer archive.Close()
	for _, file := range archive.File {
		body, err := fs.ReadFile(archive, file.Name)
		f.must(err)
		f.must(f.store.Store.Create(f.Context(), file.Name, body))
		keys = append(keys, file.Name)
	}
	return keys
}

// describe prints all that a reader can learn of the table.
func (f *fixture) describe() string {
	var out strings.Builder
	view := f.view()
	changes, snapshots := view.Earliest()
	for _, version := range view.Schemas() {
		for _, column := range version.Schema.Columns {
			fmt.Fprintln(&out, "schema", version.Instant, column.Name, column.Type, "dropped:", column.Dropped)
		}
	}
	for record, err := range view.Rows(f.Context(), lakefmt.RowQuery{AsOf: snapshots}) {
		f.must(err)
		fmt.Fprintln(&out, "as of", snapshots, f.text(view, record.Row))
	}
	for c, err := range view.Changes(f.Context(), lakefmt.ChangeQuery{After: changes, Through: lakefmt.Latest}) {
		f.must(err)
		fmt.Fprintf(&out, "change %s %d %d %c [%s] [%s]\n", c.Instant, c.Version, c.Seq, c.Op, f.text(view, c.Before), f.text(view, c.After))
	}
	for letter, err := range view.DeadLetters(f.Context()) {
		f.must(err)
		fmt.Fprintln(&out, "dead letter", letter.ID, letter.Instant, string(letter.Raw))
	}
	status := view.Status()
	fmt.Fprintln(&out, "rows", f.rows())
	fmt.Fprintln(&out, "mark", view.Mark("cursor"), "waiting", status.Waiting, "unpublished", status.Unpublished)
	return out.String()
}

// carryOn finishes what the sample's writers left, and tests what the index remembers.
func (f *fixture) carryOn() string {
	table := f.replica()
	batch := &lakefmt.Batch{Events: []lakefmt.Event{put(3, "replayed", 3), put(9, "truncated", 1), remove(2, 90)}}
	result, err := table.Write(f.Context(), batch)
	f.must(err)
	repeat, err := table.Write(f.Context(), &lakefmt.Batch{Events: puts(4, 1, "repeated"), IdempotencyKey: "once"})
	f.must(err)
	_, err = table.Compact(f.Context(), lakefmt.RunOptions{Force: true})
	f.must(err)
	return fmt.Sprintln("then", result.Counts, result.Replays, result.Truncated, repeat.Replays, f.rows())
}

// refusing fails the creates of some keys, as if their writer had died.
type refusing struct {
	storage.Store
	suffix string
}

func (s refusing) Create(ctx context.Context, key string, body []byte) error {
	if strings.HasSuffix(key, s.suffix) {
		return storage.ErrUnavailable
	}
	return s.Store.Create(ctx, key, body)
}

func TestWriteSample(t *testing.T) {
	if *newSample == "" {
		t.Skip("only with -new-sample")
	}
	bubble(t, func(f *fixture) {
		f.writeOldHistory()
		f.writeRanges()
		f.writeRecentHistory()
		f.apply(lakefmt.Batch{Events: []lakefmt.Event{put(4, "new", 12), put(10, "a", 12)}, PublishLater: true})
		file, err := os.OpenFile("testdata/"+*newSample+".zip", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		f.must(err)
		archive := zip.NewWriter(file)
		objects, err := f.store.List(f.Context(), storage.Listing{})
		f.must(err)
		for _, object := range objects {
			body, errGet := f.store.Get(f.Context(), object.Key)
			w, errCreate := archive.Create(object.Key)
			f.must(errors.Join(errGet, errCreate))
			_, err = w.Write(body)
			f.must(err)
		}
		f.must(errors.Join(archive.Close(), file.Close()))
		f.must(os.WriteFile("testdata/"+*newSample+".txt", []byte(f.describe()+f.carryOn()), 0o666))
	})
}

func (f *fixture) apply(batch lakefmt.Batch) {
	f.Helper()
	batch.Config = &f.config
	_, err := f.replica().Write(f.Context(), &batch)
	f.must(err)
}

// writeOldHistory leaves packs, a merged index, an attic and an archive.
func (f *fixture) writeOldHistory() {
	f.options.Tuning.InlineBytes, f.config.Partition = 200, []lakefmt.PartitionField{{Name: "note"}}
	f.apply(lakefmt.Batch{Events: []lakefmt.Event{{Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: 2}}, put(1, "a", 3), put(2, "a", 3), put(3, "b", 3)}})
	f.apply(lakefmt.Batch{Operation: lakefmt.OpBulkInsert, Events: puts(4, 2, "a"), IdempotencyKey: "once"})
	time.Sleep(f.config.Retain.Snapshots)
	f.apply(lakefmt.Batch{Events: []lakefmt.Event{put(1, "b", 4), remove(3, 5), put(6, "c", 6)}, Bad: []lakefmt.DeadLetter{{Raw: []byte("{")}}})
	f.apply(lakefmt.Batch{Operation: lakefmt.OpDeletePartition, Partitions: []string{"note=c"}})
	_, err := f.replica().Compact(f.Context(), lakefmt.RunOptions{Force: true})
	f.must(err)
	f.apply(lakefmt.Batch{Operation: lakefmt.OpInsertOverwrite, Events: puts(7, 1, "d")})
	for range 3 {
		time.Sleep(time.Hour)
		_, err = f.replica().Clean(f.Context(), lakefmt.RunOptions{Force: true})
		f.must(err)
	}
}

// writeRanges leaves a log and a base file that each net several commits.
func (f *fixture) writeRanges() {
	for i, note := range []string{"b", "e", "b"} {
		f.apply(lakefmt.Batch{Events: []lakefmt.Event{put(1, note, uint64(5+i)), put(11, "e", uint64(5+i))}, PublishLater: true})
	}
	_, err := f.replica().Publish(f.Context())
	f.must(err)
}

// writeRecentHistory leaves each action on the timeline, a pending plan, a waiting event and an unpublished commit.
func (f *fixture) writeRecentHistory() {
	wide := &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "note string", "price decimal(6,2)"), Whole: true}
	row, err := schema.Row{}.AppendInt(1).AppendString("b").AppendSmallDecimal(wide.Columns[2].Type, -1250)
	f.must(err)
	f.apply(lakefmt.Batch{Events: []lakefmt.Event{{Shape: wide, Row: row}}, Mark: &lakefmt.Mark{Name: "cursor", To: "here"}})
	f.apply(lakefmt.Batch{Operation: lakefmt.OpBulkInsert, Events: puts(8, 1, "d")})
	_, err = f.replica().Compact(f.Context(), lakefmt.RunOptions{Force: true})
	f.must(errors.Join(err, f.replica().Hold(f.Context(), "reader", lakefmt.Beginning)))
	f.apply(lakefmt.Batch{Events: []lakefmt.Event{put(5, "a", 7), rekeyed(20, 90)}})
	f.config.Logging = lakefmt.OpKeyOnly
	f.apply(lakefmt.Batch{Events: []lakefmt.Event{put(7, "a", 8)}})
	dying := func(suffix string) *lake.Table {
		table, err := lake.Open(refusing{f.store, suffix}, f.options).Table("notes")
		f.must(err)
		return table
	}
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	_, errPlan := dying(".parquet").Compact(ctx, lakefmt.RunOptions{Force: true, Progress: func(lakefmt.Step) { cancel() }})
	f.apply(lakefmt.Batch{Events: []lakefmt.Event{put(4, "b", 9)}})
	_, errWrite := dying(".deltacommit").Write(f.Context(), &lakefmt.Batch{Events: puts(10, 1, "a")})
	if errPlan == nil || errWrite == nil {
		f.Fatal("a writer survived")
	}
}

// The first release would take this one's data files for damage, so it must be refused before any is written.
func TestFinishingAnOldWritersWorkUpgradesTheTable(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.unzip("testdata/format1.zip")
		table, err := lake.Open(hooked{f.store, func(verb, key string) error {
			if verb == "create" && !strings.Contains(key, "/cdclake/") && f.view().Status().Format == 1 {
				f.Errorf("%s is written into a table of format 1", key)
			}
			return nil
		}}, f.options).Table("notes")
		f.must(err)
		if commits, err := table.Publish(f.Context()); commits != 1 || err != nil {
			f.Errorf("publishing gave %d and %v", commits, err)
		}
	})
}
