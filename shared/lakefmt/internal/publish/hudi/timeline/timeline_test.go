package hudi_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var (
	layout = hudi.NewLayout("t", rowtest.Schema("a int"))
	upsert = hudi.Commit{Operation: "UPSERT", Stats: []hudi.WriteStat{
		{File: hudi.DataFile{Partition: "region=eu", FileID: "g", Instant: log.Instant}, Size: 800, Rows: 5, Counts: lakefmt.Counts{Inserted: 5}},
		{
			File: log, Size: 900, Counts: lakefmt.Counts{Inserted: 1, Updated: 2, Deleted: 4},
			Base: first, Logs: []lakefmt.Instant{first + 2}, CDC: ".hoodie/changes", CDCSize: 70,
		},
	}}
	compaction = hudi.Commit{Operation: "COMPACT", Stats: []hudi.WriteStat{{File: base, Base: first - 100}}}
	drop       = hudi.Commit{Operation: "DELETE_PARTITION", Replaced: map[string][]string{"b=1": {"x", "y"}, "a=1": {"z"}}}
)

func TestHambaReadsTimelineFiles(t *testing.T) {
	for name, test := range map[string]struct {
		file []byte
		want []string
	}{
		"upsert": {layout.EncodeCommit(hudi.ActionDeltaCommit, &upsert), []string{
			`"operationType":"UPSERT"`, `"compacted":false`, `{"schema":"{\"type\":\"record\",\"name\":\"t_record\"`,
			`"numDeletes":0,"numInserts":5,"numUpdateWrites":0,"numUpdates":0,"numWrites":5,"partitionPath":"region=eu"`, `"prevCommit":"null"`,
			`"baseFile":"f-0_0-0-0_20260921141320123.parquet","cdcStats":{"map":{".hoodie/changes":70}},"fileId":"f-0","fileSizeInBytes":900`,
			`[".f-0_20260921141320125.log.1_0-0-0",".f-0_20260921141320127.log.1_0-0-0"]},"logOffset":0,"logVersion":1`,
			`"numDeletes":4,"numInserts":1,"numUpdateWrites":2,"numUpdates":0,"numWrites":3`, `"path":"` + log.Key(),
		}},
		"compaction": {layout.EncodeCommit(hudi.ActionCommit, &compaction), []string{
			`"compacted":true`, `"prevBaseFile":"f-0_0-0-0_20260921141320023.parquet","prevCommit":"20260921141320023"`,
		}},
		"replace": {layout.EncodeCommit(hudi.ActionReplace, &drop), []string{`"partitionToReplaceFileIds":{"map":{"a=1":["z"],"b=1":["x","y"]}}`}},
		"plan": {hudi.EncodeCompactionPlan([]hudi.Slice{{Base: base, Logs: []lakefmt.Instant{log.Instant}}}), []string{
			`"baseInstantTime":"20260921141320123"`, `"dataFilePath":"` + base.Name(), `["` + log.Name() + `"]},"fileId":"f-0"`,
			`"partitionPath":"region=us"`, `"preserveHoodieMetadata":false`, `"version":2`,
		}},
		"clean": {hudi.EncodeClean(first+9, first+1, first+7, []hudi.DataFile{base, log}), []string{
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

func TestDecodeCommit(t *testing.T) {
	files := hudi.Commit{Operation: "UPSERT", Stats: []hudi.WriteStat{
		{File: upsert.Stats[0].File, Size: 800}, {File: log, Size: 900, CDC: ".hoodie/changes", CDCSize: 70},
	}}
	for want, data := range map[*hudi.Commit][]byte{
		&files: layout.EncodeCommit(hudi.ActionDeltaCommit, &upsert),
		&drop:  layout.EncodeCommit(hudi.ActionReplace, &drop),
	} {
		if got, err := hudi.DecodeCommit(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
		for size := range data {
			if _, err := hudi.DecodeCommit(data[:size]); !errors.Is(err, lakefmt.ErrCorrupt) {
				t.Fatalf("the first %d bytes gave %v", size, err)
			}
		}
	}
}

func FuzzDecodeCommit(f *testing.F) {
	f.Add(layout.EncodeCommit(hudi.ActionDeltaCommit, &upsert))
	f.Add(layout.EncodeCommit(hudi.ActionReplace, &drop))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := hudi.DecodeCommit(data); (c == nil) != errors.Is(err, lakefmt.ErrCorrupt) {
			t.Errorf("got %v and %v", c, err)
		}
	})
}

func TestHistory(t *testing.T) {
	data, err := hudi.EncodeHistory([]hudi.Archived{
		{TimelineFile: hudi.TimelineFile{Action: hudi.ActionCommit, Requested: first, Completed: first + 1}, Metadata: []byte("m")},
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
	if _, got := hudi.Manifest(1, []hudi.HistoryFile{{First: first, Last: first + 1, Size: 7}}); string(got) != manifest {
		t.Errorf("got %s, want %s", got, manifest)
	}
}

func BenchmarkEncodeCommit(b *testing.B) {
	commit := hudi.Commit{Operation: "UPSERT"}
	for i := range 30 {
		stat := upsert.Stats[1]
		stat.File.Partition += strings.Repeat("x", i)
		commit.Stats = append(commit.Stats, stat)
	}
	for b.Loop() {
		layout.EncodeCommit(hudi.ActionDeltaCommit, &commit)
	}
}
