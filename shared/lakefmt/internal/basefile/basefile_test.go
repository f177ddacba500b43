package basefile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const key, someInstant = "day=1/file.parquet", lakefmt.Instant(1_790_000_000_123)

func keyOf(n int) []byte { return fmt.Appendf(nil, "%08d", n) }

// sample returns records with even keys, from 2.
func sample(s *schema.Schema, count int) (records []groupfile.Record) {
	rng := rand.New(rand.NewPCG(1, uint64(count)))
	for i := range count {
		// Rows repeat for a stretch and then do not, so that a chunk starts with a dictionary and outgrows it.
		row := rowtest.Random(rng, s)
		if i >= 40 && i%4000 < 1500 {
			row = records[rng.IntN(40)].Row
		}
		records = append(records, groupfile.Record{
			Key: keyOf(2*i + 2), Row: row, Instant: someInstant + lakefmt.Instant(rng.IntN(3))*1e9, Seq: rng.Int64N(1e6),
		})
	}
	return records
}

func write(tb testing.TB, s *schema.Schema, records []groupfile.Record) []byte {
	tb.Helper()
	out := stream.NewBuffer(tb.Context())
	defer out.Close()
	w := basefile.NewWriter(out, groupfile.NewLayout("orders", s), "day=1", "file.parquet")
	for i := range records {
		if err := w.Add(&records[i]); err != nil {
			tb.Fatal(err)
		}
	}
	must(tb, w.Finish())
	data, err := out.Bytes()
	must(tb, err)
	return data
}

// eachWriter runs a test on the files of a Writer, and on those of Encode.
func eachWriter(t *testing.T, test func(t *testing.T, write writeFunc)) {
	t.Helper()
	t.Run("dense", func(t *testing.T) { test(t, write) })
	t.Run("light", func(t *testing.T) { test(t, encode) })
}

type writeFunc func(testing.TB, *schema.Schema, []groupfile.Record) []byte

func encode(tb testing.TB, s *schema.Schema, records []groupfile.Record) []byte {
	tb.Helper()
	out := stream.NewBuffer(tb.Context())
	defer out.Close()
	must(tb, basefile.Encode(tb.Context(), out, groupfile.NewLayout("orders", s), "day=1", "file.parquet", records))
	data, err := out.Bytes()
	must(tb, err)
	return data
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func clone(r *groupfile.Record) groupfile.Record {
	return groupfile.Record{Key: bytes.Clone(r.Key), Row: bytes.Clone(r.Row), Instant: r.Instant, Seq: r.Seq}
}

func scan(data []byte, s *schema.Schema, after []byte, columns []bool) (records []groupfile.Record, _ error) {
	for record, err := range basefile.Scan(data, s, after, columns) {
		if err != nil {
			return records, err
		}
		records = append(records, clone(record))
	}
	return records, nil
}

// countingStore holds one file, and counts what is read of it.
type countingStore struct {
	storage.Store
	requests, bytes atomic.Int64
}

func storeOf(tb testing.TB, data []byte) *countingStore {
	tb.Helper()
	store := &countingStore{Store: memory.New(nil)}
	must(tb, store.Create(tb.Context(), key, data))
	return store
}

func (s *countingStore) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	s.requests.Add(1)
	s.bytes.Add(length)
	return s.Store.GetRange(ctx, key, offset, length)
}

func lookup(ctx context.Context, store storage.Store, s *schema.Schema, keys ...[]byte) (records []groupfile.Record, _ error) {
	index, err := basefile.ReadIndex(ctx, store, key, s)
	if err != nil {
		return nil, err
	}
	err = index.Lookup(ctx, rowtest.Uncached(store), key, keys, func(i int, record *groupfile.Record) {
		records = append(records, clone(record))
		records[len(records)-1].Key = keys[i]
	})
	return records, err
}

func same(a, b []groupfile.Record) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }

func TestScanReturnsTheRowsAboveAnyKey(t *testing.T) {
	eachWriter(t, func(t *testing.T, write writeFunc) {
		s := rowtest.EveryType()
		for _, count := range []int{0, 1, 9, 3000} {
			records := sample(s, count)
			data := write(t, s, records)
			for _, after := range []int{0, 2, 3, count, count + 1, 2 * count, 2*count + 9} {
				got, err := scan(data, s, keyOf(after), nil)
				if want := records[min(after/2, count):]; err != nil || !same(got, want) {
					t.Errorf("%d rows, after %d: got %d rows and %v, want %d", count, after, len(got), err, len(want))
				}
			}
		}
	})
}

func TestScanLeavesOtherColumnsNull(t *testing.T) {
	s := rowtest.Schema("a unknown", "b string", "c bigint", "d array<int>")
	row := schema.Row{}.AppendString("b").AppendInt(7).AppendList(0, nil)
	got, err := scan(write(t, s, []groupfile.Record{{Key: []byte("k"), Row: row}}), s, nil, []bool{true, false, true, false})
	if want := (schema.Row{}).AppendNull(schema.String).AppendInt(7).AppendNull(schema.List); err != nil || !bytes.Equal(got[0].Row, want) {
		t.Errorf("got %v and %v, want row %v", got, err, want)
	}
}

func TestParquetGoReadsTheSameRows(t *testing.T) {
	eachWriter(t, func(t *testing.T, write writeFunc) {
		s := rowtest.EveryType()
		stored := rowtest.Schema("time string", "seqno string", "key string", "partition string", "name string")
		stored.Columns = append(stored.Columns, s.Columns[1:]...)
		for _, count := range []int{0, 5000} {
			records := sample(s, count)
			file, rows := rowtest.ReadParquet(t, write(t, s, records), stored)
			if !slices.EqualFunc(rows, records, func(row schema.Row, r groupfile.Record) bool {
				meta := schema.Row{}.AppendString(r.Instant.String()).AppendString(fmt.Sprintf("%s_0_%d", r.Instant, r.Seq))
				return bytes.Equal(row, append(meta.AppendBytes(r.Key).AppendString("day=1").AppendString("file.parquet"), r.Row...))
			}) {
				t.Errorf("parquet-go read %d rows that differ from the %d written", len(rows), count)
			}
			if highest, _ := file.Lookup("hoodie_max_record_key"); count > 0 && (highest != "00010000" || len(file.RowGroups()) < 2) {
				t.Errorf("highest key %q in %d row groups, want 00010000 in several", highest, len(file.RowGroups()))
			}
		}
	})
}

func TestLookupFindsExactlyTheKeysThatAreThere(t *testing.T) {
	eachWriter(t, func(t *testing.T, write writeFunc) {
		s := rowtest.EveryType()
		records := sample(s, 6000)
		store, rng := storeOf(t, write(t, s, records)), rand.New(rand.NewPCG(2, 2))
		for _, oneIn := range []int{1, 7, 300, 5000} {
			var keys [][]byte
			var want []groupfile.Record
			for n := range 2*len(records) + 50 {
				if rng.IntN(oneIn) == 0 {
					keys = append(keys, keyOf(n))
					if n%2 == 0 && n >= 2 && n <= 2*len(records) {
						want = append(want, records[n/2-1])
					}
				}
			}
			if got, err := lookup(t.Context(), store, s, keys...); err != nil || !same(got, want) {
				t.Errorf("one key in %d: got %d rows and %v, want %d", oneIn, len(got), err, len(want))
			}
		}
	})
}

func TestAColdLookupFetchesLittleOfALargeFile(t *testing.T) {
	s := rowtest.Schema("text string")
	records, rng := make([]groupfile.Record, 1500), rand.NewChaCha8([32]byte{})
	for i := range records {
		text := make([]byte, 13<<10)
		_, _ = rng.Read(text)
		// Long keys make the index outgrow the first request.
		records[i] = groupfile.Record{Key: bytes.Repeat(keyOf(i), 300), Row: schema.Row{}.AppendBytes(text)}
	}
	data := write(t, s, records)
	store := storeOf(t, data)
	got, err := lookup(t.Context(), store, s, records[777].Key)
	if err != nil || !same(got, records[777:778]) || store.requests.Load() != 3 || store.bytes.Load() > int64(len(data))/15 {
		t.Errorf("%d rows and %v, by %d requests for %d of %d bytes", len(got), err, store.requests.Load(), store.bytes.Load(), len(data))
	}
}

func TestDamageToAnyByteIsNoticed(t *testing.T) {
	eachWriter(t, func(t *testing.T, write writeFunc) {
		s := rowtest.Schema("a bigint", "b array<string>")
		records := sample(s, 20)
		data := write(t, s, records)
		for i := range data {
			flipped := bytes.Clone(data)
			flipped[i] ^= 1 << (i % 8)
			for _, damaged := range [][]byte{flipped, data[:i], append(bytes.Clone(data), byte(i))} {
				if got, err := scan(damaged, s, nil, nil); !errors.Is(err, lakefmt.ErrCorrupt) || len(got) > 0 {
					t.Fatalf("byte %d: scan gave %d rows and %v", i, len(got), err)
				}
				got, err := lookup(t.Context(), storeOf(t, damaged), s, records[3].Key)
				if !errors.Is(err, lakefmt.ErrCorrupt) && !same(got, records[3:4]) {
					t.Fatalf("byte %d: lookup gave %v and %v", i, got, err)
				}
			}
		}
	})
}

func TestMisuseIsRefused(t *testing.T) {
	s := rowtest.Schema("a bigint")
	records := sample(s, 2)
	w := basefile.NewWriter(stream.NewBuffer(t.Context()), groupfile.NewLayout("t", s), "", "f")
	must(t, w.Add(&records[1]))
	for name, record := range map[string]groupfile.Record{"lower key": records[0], "same key": records[1]} {
		if w.Add(&record) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	for _, row := range []string{"", "\x02", "\x02\x80", "\x02\x01\x00", "\x01\x01"} {
		malformed := []groupfile.Record{{Key: keyOf(0), Row: []byte(row)}, records[1]}
		if err := basefile.Encode(t.Context(), stream.NewBuffer(t.Context()), groupfile.NewLayout("t", s), "", "f", malformed); !errors.Is(err, schema.ErrMalformed) {
			t.Errorf("row %q gives %v", row, err)
		}
	}
	if _, err := scan(write(t, s, records), rowtest.Schema("a double"), nil, nil); !errors.Is(err, lakefmt.ErrCorrupt) {
		t.Errorf("scan by another schema: %v", err)
	}
	if _, err := lookup(t.Context(), memory.New(nil), s); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("lookup in a missing file: %v", err)
	}
}
