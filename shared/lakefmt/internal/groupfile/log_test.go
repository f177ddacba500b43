package groupfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/hamba/avro/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// sample returns rows, then deletes.
func sample(s *schema.Schema, rows, deletes int) (records []groupfile.Record) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range rows + deletes {
		record := groupfile.Record{Key: fmt.Appendf(nil, "key %d", i)}
		if i < rows {
			record.Row, record.Instant, record.Seq = rowtest.Random(rng, s), log.Instant, int64(i*i)
		}
		records = append(records, record)
	}
	return records
}

func encodeLog(tb testing.TB, layout *groupfile.Layout, records []groupfile.Record) []byte {
	tb.Helper()
	out := stream.NewBuffer(tb.Context())
	return contentOf(tb, out, layout.WriteLog(out, log, records, 1<<20))
}

func contentOf(tb testing.TB, out *stream.Buffer, finished error) []byte {
	tb.Helper()
	defer out.Close()
	data, err := out.Bytes()
	if err := errors.Join(finished, err); err != nil {
		tb.Fatal(err)
	}
	return data
}

// readBlock decodes a file of one block with hamba/avro, by the schema in the block's header.
func readBlock(t *testing.T, file []byte, kind uint32) (records []map[string]any) {
	t.Helper()
	word := func(at int) int { return int(binary.BigEndian.Uint32(file[at:])) }
	const schemaAt = 6 + 8 + 4 + 4 + 4 + 8 + 17 + 8
	end := schemaAt + word(schemaAt-4)
	if string(file[:6]) != "#HUDI#" || word(10) != len(file)-14 || word(len(file)-4) != len(file)-8 ||
		word(18) != int(kind) || word(end+4) != len(file)-end-8-12 {
		t.Fatalf("bad framing: %q", file)
	}
	writer, err := avro.ParseWithCache(string(file[schemaAt:end]), "", &avro.SchemaCache{})
	if err != nil {
		t.Fatal(err)
	}
	for at, count := end+16, word(end+12); len(records) < count; at += 4 + word(at) {
		var record map[string]any
		// The byte after the record shows that the schema takes all of it, and no more.
		r := avro.NewReader(nil, 0).Reset(append(slices.Clip(file[at+4:][:word(at)]), 42<<1))
		r.ReadVal(writer, &record)
		if r.ReadLong() != 42 || r.Error != nil {
			t.Fatalf("record %d does not fit the schema: %v", len(records), r.Error)
		}
		records = append(records, record)
	}
	return records
}

func TestHambaReadsALogOfEveryType(t *testing.T) {
	s := rowtest.EveryType()
	records := readBlock(t, encodeLog(t, groupfile.NewLayout("2-odd", s), sample(s, 200, 0)), 3)
	last := records[199]
	got := fmt.Sprintln(last[groupfile.CommitTimeField], last[groupfile.SeqnoField], last[groupfile.KeyField], last[groupfile.PartitionField], last[groupfile.FileNameField], len(last))
	if want := "20260921141320127 20260921141320127_0_39601 key 199 region=us f-0 33\n"; got != want {
		t.Errorf("got %s want %s", got, want)
	}
}

func TestHambaReadsACDCFile(t *testing.T) {
	out := stream.NewBuffer(t.Context())
	w := groupfile.NewLayout("t", rowtest.Schema("a bigint")).NewCDCWriter(out, first)
	one, two := schema.Row{}.AppendInt(1), schema.Row{}.AppendInt(2)
	w.Add(lakefmt.Inserted, nil, one)
	w.Add(lakefmt.Updated, one, two)
	w.Add(lakefmt.Deleted, two, nil)
	const want = "[map[after:map[hoodie.t.t_record:map[a:1]] before:<nil> op:i ts_ms:20260921141320123] " +
		"map[after:map[hoodie.t.t_record:map[a:2]] before:map[hoodie.t.t_record:map[a:1]] op:u ts_ms:20260921141320123] " +
		"map[after:<nil> before:map[hoodie.t.t_record:map[a:2]] op:d ts_ms:20260921141320123]]"
	if got := fmt.Sprint(readBlock(t, contentOf(t, out, w.Finish()), 6)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestADeleteIsWrittenAsSparkDoes(t *testing.T) {
	const want = "\x00\x00\x00\x03\x00\x00\x00\x18\x02\x02\x0eTXN-002\x02\x12region=us\x04\x00\x00"
	if got := encodeLog(t, groupfile.NewLayout("t", rowtest.Schema("a int")), []groupfile.Record{{Key: []byte("TXN-002")}}); !bytes.Contains(got, []byte(want)) {
		t.Errorf("no %q in %q", want, got)
	}
}

func TestLogsRoundTrip(t *testing.T) {
	s := rowtest.EveryType()
	for _, size := range [][2]int{{0, 0}, {3, 0}, {0, 3}, {100, 100}} {
		records := sample(s, size[0], size[1])
		deletesFirst := slices.Concat(records[size[0]:], records[:size[0]])
		got, err := groupfile.DecodeLog(nil, log, encodeLog(t, groupfile.NewLayout("t", s), deletesFirst))
		if err != nil || !reflect.DeepEqual(got, records) {
			t.Errorf("%v rows and deletes came back as %d records and %v", size, len(got), err)
		}
	}
}

func TestACutChangedOrMisplacedLogIsCorrupt(t *testing.T) {
	s := rowtest.Schema("a string")
	data := encodeLog(t, groupfile.NewLayout("t", s), sample(s, 3, 0))
	check := func(file groupfile.DataFile, data []byte) {
		if got, err := groupfile.DecodeLog(nil, file, data); !errors.Is(err, lakefmt.ErrCorrupt) || got != nil {
			t.Errorf("%d bytes as %s: %d records and %v", len(data), file.Key(), len(got), err)
		}
	}
	for size := range data {
		check(log, data[:size])
		flipped := bytes.Clone(data)
		flipped[size] ^= 1
		// One that no longer seems to have a checksum is held against the journal's.
		if groupfile.HasChecksum(flipped) {
			check(log, flipped)
		}
	}
	check(log, slices.Concat(data, data))
	check(groupfile.DataFile{Partition: "other", FileID: log.FileID, Instant: log.Instant}, data)
	check(groupfile.DataFile{Partition: log.Partition, FileID: "other", Instant: log.Instant}, data)
	check(groupfile.DataFile{Partition: log.Partition, FileID: log.FileID, Instant: first}, data)
}

func TestChunksOfALargeLogHoldItsRecordsByKey(t *testing.T) {
	s := rowtest.Schema("a string")
	for _, size := range [][2]int{{300, 0}, {0, 300}, {300, 300}} {
		records, out := sample(s, size[0], size[1]), stream.NewBuffer(t.Context())
		layout := groupfile.NewLayout("t", s)
		data := contentOf(t, out, layout.WriteLog(out, log, records, 200))
		whole, err := groupfile.DecodeLog(nil, log, data)
		if err != nil || len(whole) != len(records) || !layout.StatesSchema(log, data) {
			t.Fatalf("%v: read whole, it has %d records: %v", size, len(whole), err)
		}
		d, err := groupfile.ReadDirectory(log, data[:groupfile.HeadSize(data)])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range whole {
			chunk := map[bool]groupfile.Chunks{true: d.Deletes, false: d.Rows}[want.Row == nil].Holding(want.Key)
			own := bytes.Clone(data[chunk[0].Offset:][:chunk.Length()])
			got, err := chunk.Decode(nil, log, own)
			if err != nil || len(got) > 10 || !slices.ContainsFunc(got, func(r groupfile.Record) bool { return reflect.DeepEqual(r, want) }) {
				t.Fatalf("%v: the chunk of %s has %v: %v", size, want.Key, got, err)
			}
			own[len(own)-1] ^= 1
			if _, err := chunk.Decode(nil, log, own); !errors.Is(err, lakefmt.ErrCorrupt) {
				t.Fatalf("%v: a damaged chunk gives %v", size, err)
			}
		}
	}
}

func FuzzDecodeLog(f *testing.F) {
	s := rowtest.Schema("a string")
	layout := groupfile.NewLayout("t", s)
	f.Add(encodeLog(f, layout, sample(s, 2, 2)))
	f.Fuzz(func(t *testing.T, data []byte) {
		records, err := groupfile.DecodeLog(nil, log, data)
		if again, _ := groupfile.DecodeLog(nil, log, encodeLog(t, layout, records)); err == nil && !reflect.DeepEqual(again, records) {
			t.Errorf("%v came back as %v", records, again)
		}
	})
}

func BenchmarkLog(b *testing.B) {
	layout, rng := groupfile.NewLayout("orders", rowtest.Orders()), rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{3, 3000} {
		records := sample(layout.Schema, count, 0)
		for i := range records {
			records[i].Row = rowtest.Order(rng, i)
		}
		data := encodeLog(b, layout, records)
		b.Run(fmt.Sprint("encode ", count), func(b *testing.B) {
			for b.Loop() {
				encodeLog(b, layout, records)
			}
		})
		b.Run(fmt.Sprint("decode ", count), func(b *testing.B) {
			for b.Loop() {
				records, _ = groupfile.DecodeLog(records[:0], log, data)
			}
		})
	}
}
