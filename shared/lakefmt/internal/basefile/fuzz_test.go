package basefile

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// FuzzIndex mends the head's checksum, so that mutations reach the decoder behind it.
func FuzzIndex(f *testing.F) {
	s, rng := rowtest.Schema("a bigint", "b array<string>"), rand.New(rand.NewPCG(1, 1))
	out := stream.NewBuffer(f.Context())
	w := NewWriter(out, groupfile.NewLayout("t", s), "", "f")
	var keys [][]byte
	rows := []schema.Row{rowtest.Random(rng, s), rowtest.Random(rng, s), rowtest.Random(rng, s)}
	for i := range byte(40) { // Enough repeats for dictionaries.
		key := []byte{'A' + i}
		keys = append(keys, key)
		if err := w.Add(&groupfile.Record{Key: key, Row: rows[i%3]}); err != nil {
			f.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		f.Fatal(err)
	}
	file, err := out.Bytes()
	if err != nil {
		f.Fatal(err)
	}
	size := headSize(file)
	f.Add(file[indexAt:size])
	f.Fuzz(func(t *testing.T, index []byte) {
		head := slices.Concat(file[:indexAt], index)
		binary.LittleEndian.PutUint32(head[headSizeAt:], uint32(len(head)))
		binary.LittleEndian.PutUint32(head[headSumAt:], headChecksum(head))
		data, store := slices.Concat(head, file[size:]), memory.New(nil)
		check := func(record *groupfile.Record, err error) {
			if record != nil {
				_, err = s.Split(record.Row, nil)
			}
			if err != nil && !errors.Is(err, lakefmt.ErrCorrupt) {
				t.Fatal(err)
			}
		}
		for record, err := range Scan(data, s, nil, nil) {
			check(record, err)
		}
		check(nil, store.Create(t.Context(), "f", data))
		if x, err := ReadIndex(t.Context(), store, "f", s); err == nil {
			check(nil, x.Lookup(t.Context(), rowtest.Uncached(store), "f", keys, func(_ int, record *groupfile.Record) { check(record, nil) }))
		}
	})
}
