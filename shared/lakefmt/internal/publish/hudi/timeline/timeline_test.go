package timeline_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// first is 2026-09-21 14:13:20.123.
const first = lakefmt.Instant(1_790_000_000_123)

var (
	base   = groupfile.DataFile{Partition: "region=us", FileID: "f-0", Instant: first}
	log    = groupfile.DataFile{Partition: "region=us", FileID: "f-0", Instant: first + 4, Log: true}
	layout = groupfile.NewLayout("t", rowtest.Schema("a int"))
	upsert = timeline.Commit{Operation: "UPSERT", Stats: []timeline.WriteStat{
		{File: groupfile.DataFile{Partition: "region=eu", FileID: "g", Instant: log.Instant}, Size: 800, Rows: 5, Counts: lakefmt.Counts{Inserted: 5}},
		{
			File: log, Size: 900, Counts: lakefmt.Counts{Inserted: 1, Updated: 2, Deleted: 4},
			Base: first, Logs: []lakefmt.Instant{first + 2}, CDC: ".hoodie/changes", CDCSize: 70,
		},
	}}
	compaction = timeline.Commit{Operation: "COMPACT", Stats: []timeline.WriteStat{{File: base, Base: first - 100}}}
	drop       = timeline.Commit{Operation: "DELETE_PARTITION", Replaced: map[string][]string{"b=1": {"x", "y"}, "a=1": {"z"}}}
)

func TestHambaReadsTimelineFiles(t *testing.T) {
	for name, test := range map[string]struct {
		file []byte
		want []string
	}{
		"upsert": {timeline.EncodeCommit(layout, timeline.ActionDeltaCommit, &upsert), []string{
			`"operationType":"UPSERT"`, `"compacted":false`, `{"schema":"{\"type\":\"record\",\"name\":\"t_record\"`,
			`"numDeletes":0,"numInserts":5,"numUpdateWrites":0,"numUpdates":0,"numWrites":5,"partitionPath":"region=eu"`, `"prevCommit":"null"`,
			`"baseFile":"f-0_0-0-0_20260921141320123.parquet","cdcStats":{"map":{".hoodie/changes":70}},"fileId":"f-0","fileSizeInBytes":900`,
			`[".f-0_20260921141320125.log.1_0-0-0",".f-0_20260921141320127.log.1_0-0-0"]},"logOffset":0,"logVersion":1`,
			`"numDeletes":4,"numInserts":1,"numUpdateWrites":2,"numUpdates":0,"numWrites":3`, `"path":"` + log.Key(),
		}},
		"compaction": {timeline.EncodeCommit(layout, timeline.ActionCommit, &compaction), []string{
			`"compacted":true`, `"prevBaseFile":"f-0_0-0-0_20260921141320023.parquet","prevCommit":"20260921141320023"`,
		}},
		"replace": {timeline.EncodeCommit(layout, timeline.ActionReplace, &drop), []string{`"partitionToReplaceFileIds":{"map":{"a=1":["z"],"b=1":["x","y"]}}`}},
		"plan": {timeline.EncodeCompactionPlan([]timeline.Slice{{Base: base, Logs: []lakefmt.Instant{log.Instant}}}), []string{
			`"baseInstantTime":"20260921141320123"`, `"dataFilePath":"` + base.Name(), `["` + log.Name() + `"]},"fileId":"f-0"`,
			`"partitionPath":"region=us"`, `"preserveHoodieMetadata":false`, `"version":2`,
		}},
		"clean": {timeline.EncodeClean(first+9, first+1, first+7, []groupfile.DataFile{base, log}), []string{
			`"earliestCommitToRetain":"20260921141320124"`, `"lastCompletedCommitTimestamp":"20260921141320130"`,
			`"successDeleteFiles":["` + base.Name() + `","` + log.Name(), `"startCleanTime":"20260921141320132"`, `"totalFilesDeleted":2,"version":2`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			decoder, err := ocf.NewDecoder(bytes.NewReader(test.file), ocf.WithDecoderSchemaCache(&avro.SchemaCache{}))
			var record map[string]any
			if err != nil || !decoder.HasNext() || decoder.Decode(&record) != nil || decoder.HasNext() || decoder.Error() != nil {
				t.Fatalf("not a container of one record: %v", err)
			}
			text, _ := json.Marshal(record)
			for _, want := range test.want {
				if !strings.Contains(string(text), want) {
					t.Errorf("no %s in %s", want, text)
				}
			}
		})
	}
}

// The marker is a checksum of the file. These are the markers that release f590d1f wrote for the same input.
func TestEqualInputGivesTheBytesOfTheFirstRelease(t *testing.T) {
	other := groupfile.DataFile{Partition: "region=eu", FileID: "g", Instant: first}
	for range 20 { // Go's maps change their order from one loop to the next.
		var markers []string
		for _, file := range [][]byte{
			timeline.EncodeCommit(layout, timeline.ActionDeltaCommit, &upsert),
			timeline.EncodeCommit(layout, timeline.ActionDeltaCommit, &timeline.Commit{Operation: "UPSERT"}),
			timeline.EncodeCommit(layout, timeline.ActionCommit, &compaction),
			timeline.EncodeCommit(layout, timeline.ActionReplace, &drop),
			timeline.EncodeCommit(layout, timeline.ActionReplace, &upsert),
			timeline.EncodeCompactionPlan([]timeline.Slice{{Base: base, Logs: []lakefmt.Instant{log.Instant}}, {Base: other}}),
			timeline.EncodeCompactionPlan(nil),
			timeline.EncodeClean(first+9, first+1, first+7, []groupfile.DataFile{base, other, log}),
			timeline.EncodeClean(first+9, first+1, first+7, nil),
		} {
			if err := timeline.CheckTimelineFile(file); err != nil {
				t.Fatal(err)
			}
			markers = append(markers, hex.EncodeToString(file[len(file)-8:]))
		}
		const want = "ccbba8a9cf25370a 828495d33ac349ea e255f45abe93070f 40fcc17c0e62570d " +
			"fc8ba1e1ad700638 71631b1a056e389a fd3993480da686ad 787ae110c70be99b e3175e6a8987c16e"
		if got := strings.Join(markers, " "); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestDecodeCommit(t *testing.T) {
	files := timeline.Commit{Operation: "UPSERT", Stats: []timeline.WriteStat{
		{File: upsert.Stats[0].File, Size: 800}, {File: log, Size: 900, CDC: ".hoodie/changes", CDCSize: 70},
	}}
	for want, data := range map[*timeline.Commit][]byte{
		&files: timeline.EncodeCommit(layout, timeline.ActionDeltaCommit, &upsert),
		{Operation: "CLUSTER", Replaced: map[string][]string{}}: timeline.EncodeCommit(layout, timeline.ActionReplace, &timeline.Commit{Operation: "CLUSTER"}),
		&drop: timeline.EncodeCommit(layout, timeline.ActionReplace, &drop),
	} {
		if got, err := timeline.DecodeCommit(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
		for size := range data {
			if _, err := timeline.DecodeCommit(data[:size]); !errors.Is(err, lakefmt.ErrCorrupt) {
				t.Fatalf("the first %d bytes gave %v", size, err)
			}
		}
	}
}

func FuzzDecodeCommit(f *testing.F) {
	f.Add(timeline.EncodeCommit(layout, timeline.ActionDeltaCommit, &upsert))
	f.Add(timeline.EncodeCommit(layout, timeline.ActionReplace, &drop))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := timeline.DecodeCommit(data); (c == nil) != errors.Is(err, lakefmt.ErrCorrupt) {
			t.Errorf("got %v and %v", c, err)
		}
	})
}

func TestHistory(t *testing.T) {
	data, err := timeline.EncodeHistory([]timeline.Archived{
		{TimelineFile: timeline.TimelineFile{Action: timeline.ActionCommit, Requested: first, Completed: first + 1}, Metadata: []byte("m")},
	})
	if err != nil {
		t.Fatal(err)
	}
	file, rows := rowtest.ReadParquet(t, data, rowtest.Schema("r string", "c string", "action string", "metadata bytes", "plan bytes", "version int"))
	want := schema.Row{}.AppendString("20260921141320123").AppendString("20260921141320124").AppendString("commit")
	if want = want.AppendString("m").AppendNull(schema.Bytes).AppendInt(1); !reflect.DeepEqual(rows, []schema.Row{want}) {
		t.Errorf("got %q, want %q", rows, want)
	}
	text, _ := file.Lookup("parquet.avro.schema")
	if _, err := avro.ParseWithCache(text, "", &avro.SchemaCache{}); err != nil {
		t.Errorf("footer schema %q: %v", text, err)
	}
	const manifest = `{"files":[{"fileName":"20260921141320123_20260921141320124_0.parquet","fileLen":7}]}`
	if _, got := timeline.Manifest(1, []timeline.HistoryFile{{First: first, Last: first + 1, Size: 7}}); string(got) != manifest {
		t.Errorf("got %s, want %s", got, manifest)
	}
}

func BenchmarkEncodeCommit(b *testing.B) {
	commit := timeline.Commit{Operation: "UPSERT"}
	for i := range 30 {
		stat := upsert.Stats[1]
		stat.File.Partition += strings.Repeat("x", i)
		commit.Stats = append(commit.Stats, stat)
	}
	for b.Loop() {
		timeline.EncodeCommit(layout, timeline.ActionDeltaCommit, &commit)
	}
}
