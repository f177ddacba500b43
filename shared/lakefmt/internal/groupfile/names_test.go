package groupfile_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
)

// first is 2026-09-21 14:13:20.123.
const first = lakefmt.Instant(1_790_000_000_123)

var (
	base = groupfile.DataFile{Partition: "region=us", FileID: "f-0", Instant: first}
	log  = groupfile.DataFile{Partition: "region=us", FileID: "f-0", Instant: first + 4, Log: true}
)

func TestFieldNames(t *testing.T) {
	s := rowtest.Schema("id int", "ID_2 int")
	for column, want := range map[string]string{
		"total": "total", "Id": "Id_3", "unit price": "unit_price", "2fa": "_2fa", "größe": "gr__e", "": "_",
		"_Hoodie_is_deleted": "source_Hoodie_is_deleted", "-hoodie-record-key": "source_hoodie_record_key",
	} {
		if got := groupfile.FieldName(column, s); got != want {
			t.Errorf("%q became %q, want %q", column, got, want)
		}
	}
}

func TestPartitions(t *testing.T) {
	for value, want := range map[string]string{
		"": "p=__HIVE_DEFAULT_PARTITION__", "a b}é": "p=a b}é", "../\\%=:#\x00\x7f": "p=..%2F%5C%25%3D%3A%23%00%7F",
	} {
		if got := string(groupfile.AppendPartitionLevel(nil, "p", []byte(value))); got != want {
			t.Errorf("%q became %q, want %q", value, got, want)
		}
	}
	for partition, want := range map[string]string{
		"":        ".hoodie_partition_metadata commitTime=20260921141320123\npartitionDepth=0\n",
		"a=1/b=2": "a=1/b=2/.hoodie_partition_metadata commitTime=20260921141320123\npartitionDepth=2\n",
	} {
		if key, body := timeline.PartitionMeta(partition, first); key+" "+string(body) != want {
			t.Errorf("%q gave %s %s", partition, key, body)
		}
	}
}

// parse returns what each parser that accepts a key makes of it, with the key that this gives back.
func parse(key string) map[any]string {
	parsed := map[any]string{}
	if f, ok := groupfile.ParseDataFile(key); ok {
		parsed[f] = f.Key()
	}
	if f, ok := timeline.ParseTimelineFile(key); ok {
		parsed[f] = f.Key()
	}
	if f, ok := timeline.ParseHistoryFile(key); ok {
		parsed[f] = f.Key()
	}
	if number, ok := timeline.ParseManifest(key); ok {
		parsed[number], _ = timeline.Manifest(number, nil)
	}
	return parsed
}

var keys = map[string]any{
	"region=us/f-0_0-0-0_20260921141320123.parquet":                          base,
	"region=us/.f-0_20260921141320127.log.1_0-0-0":                           log,
	"g_0-0-0_20260921141320123.parquet":                                      groupfile.DataFile{FileID: "g", Instant: first},
	".hoodie/timeline/20260921141320123_20260921141320124.deltacommit":       timeline.TimelineFile{Action: timeline.ActionDeltaCommit, Requested: first, Completed: first + 1},
	".hoodie/timeline/20260921141320123.compaction.requested":                timeline.TimelineFile{Action: timeline.ActionCompaction, Requested: first},
	".hoodie/timeline/history/20260921141320123_20260921141320124_0.parquet": timeline.HistoryFile{First: first, Last: first + 1},
	".hoodie/timeline/history/manifest_12":                                   uint64(12),
}

func TestKeys(t *testing.T) {
	for key, want := range keys {
		if parsed := parse(key); len(parsed) != 1 || parsed[want] != key {
			t.Errorf("%s parsed as %v, want %v", key, parsed, want)
		}
	}
	for _, foreign := range []string{
		"", "notes.parquet", "f_1-2-3_20260921141320123.parquet", "f_0-0-0_20261321141320123.parquet",
		".f_20260921141320123.log.2_0-0-0", ".hoodie/f_0-0-0_20260921141320123.parquet", "/f_0-0-0_20260921141320123.parquet",
		".hoodie/timeline/20260921141320123.deltacommit", ".hoodie/timeline/20260921141320123_20260921141320124.rollback",
		".hoodie/timeline/history/manifest_012", "manifest_1",
	} {
		if parsed := parse(foreign); len(parsed) > 0 {
			t.Errorf("%s parsed as %v", foreign, parsed)
		}
	}
}

func FuzzKeys(f *testing.F) {
	for key := range keys {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		for parsed, back := range parse(key) {
			if back != key {
				t.Errorf("%q parsed as %v, whose key is %q", key, parsed, back)
			}
		}
	})
}

func TestStamperRoundTrips(t *testing.T) {
	var writer, reader groupfile.Stamper
	rng, instant := rand.New(rand.NewPCG(1, 1)), lakefmt.Beginning
	for seq := range int64(2000) {
		commitTime, seqno := writer.Format(instant, seq)
		gotInstant, gotSeq, ok := reader.Parse(seqno)
		if parsed, _ := lakefmt.ParseInstant(string(commitTime)); parsed != instant || string(seqno) != fmt.Sprintf("%s_0_%d", instant, seq) || !ok || gotInstant != instant || gotSeq != seq {
			t.Fatalf("change %d of %s became %s and %s, then change %d of %s", seq, instant, commitTime, seqno, gotSeq, gotInstant)
		}
		if rng.IntN(2) == 0 {
			instant = lakefmt.Instant(rng.Int64N(2e14))
		}
	}
}

func TestProperties(t *testing.T) {
	layout := groupfile.NewLayout("v8_trips_8i3u1d", rowtest.Schema("a int"))
	for _, test := range []struct {
		key, partition []string
		want           string
	}{
		{[]string{"a"}, nil, "hoodie.table.checksum=1197752875\n"}, // As Spark wrote it for this name.
		{[]string{"a", "b"}, nil, "AFTER\nhoodie.table.recordkey.fields=a,b\nhoodie.table.keygenerator.type=NON_PARTITION\n"},
		{[]string{"a"}, []string{"p"}, "partition.fields=p\nhoodie.table.recordkey.fields=a\nhoodie.table.keygenerator.type=SIMPLE\n"},
		{[]string{"a"}, []string{"p", "q"}, "=COMPLEX\n"},
	} {
		if got := string(timeline.Properties(layout.Table, layout, "", test.key, test.partition)); !strings.Contains(got, test.want) {
			t.Errorf("no %q in\n%s", test.want, got)
		}
	}
}
