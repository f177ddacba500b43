package pgcheck

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	// A bucket is a range of the keys' hashes, and a run holds the digests of neighbouring buckets.
	buckets, runs = 1 << 16, 1 << 6
	runBuffer     = 16 << 10
	headerSize    = 32
	spillBytes    = 16*buckets + 2*runs*runBuffer
)

func (id rowID) bucket() int { return int(id[0] % buckets) }

// tally sums rows in any order.
type tally struct {
	count int64
	hash  uint64
}

func (t *tally) add(sign int64, hash uint64) {
	t.count, t.hash = t.count+sign, t.hash+uint64(sign)*hash
}

// spill is the digests of one side. All but the end of each run is in a temporary file.
type spill struct {
	sums  [buckets]tally
	tails [runs][]byte
	files [runs]*os.File
}

// add takes a digest, and the size of its row.
func (s *spill) add(d digest, size int) (err error) {
	s.sums[d.id.bucket()].add(1, d.hash)
	run := d.id.bucket() / (buckets / runs)
	tail := s.tails[run]
	for _, n := range [...]uint64{d.id[0], d.id[1], d.hash, uint64(size)<<32 | uint64(len(d.key))} {
		tail = binary.LittleEndian.AppendUint64(tail, n)
	}
	s.tails[run] = append(tail, d.key...)
	if len(s.tails[run]) < runBuffer {
		return nil
	}
	if s.files[run] == nil {
		if s.files[run], err = os.CreateTemp("", "cdclake-check-"); err == nil {
			_ = os.Remove(s.files[run].Name()) // Where an open file cannot be removed, close does it.
		}
	}
	if err == nil {
		_, err = s.files[run].Write(s.tails[run])
	}
	if err != nil {
		return fmt.Errorf("keep the rows' hashes: %w: give TMPDIR a folder with room for about 100 bytes a row", err)
	}
	s.tails[run] = s.tails[run][:0]
	return nil
}

// each visits a run's digests. A key is valid until the next.
func (s *spill) each(run int, visit func(d digest, size int)) error {
	var all io.Reader = bytes.NewReader(s.tails[run])
	if file := s.files[run]; file != nil {
		all = io.MultiReader(io.NewSectionReader(file, 0, 1<<62), all)
	}
	reader, header, key := bufio.NewReader(all), make([]byte, headerSize), []byte{}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(header[8*i:]) }
	for {
		_, err := io.ReadFull(reader, header)
		if errors.Is(err, io.EOF) {
			return nil
		}
		key = append(key[:0], make([]byte, uint32(word(3)))...)
		if err == nil {
			_, err = io.ReadFull(reader, key)
		}
		if err != nil {
			return fmt.Errorf("read the rows' hashes back: %w", err)
		}
		visit(digest{rowID{word(0), word(1)}, word(2), key}, int(word(3)>>32))
	}
}

func (s *spill) close() {
	for _, file := range s.files {
		if file != nil {
			_, _ = file.Close(), os.Remove(file.Name()) // Nothing in it is needed.
		}
	}
}

// candidate is an ID whose rows were not the same on both sides when each was read.
type candidate struct {
	id  rowID
	key []byte
	// size is about what its rows take in memory.
	size int64
	net  tally
}

// unequal visits the candidates. It holds those of no more buckets at once than have so many rows, or of one.
func unequal(source, lake *spill, mostRows int64, visit func(*candidate) error) error {
	for first := 0; first < buckets; {
		run, end, rows := first/(buckets/runs), first, int64(0)
		for ; end/(buckets/runs) == run && rows < mostRows; end++ {
			if source.sums[end] != lake.sums[end] {
				rows += source.sums[end].count + lake.sums[end].count
			}
		}
		found, order := map[rowID]*candidate{}, []*candidate{}
		// The lake's key comes last and so is kept, since only that spelling is sure to find the lake's row.
		for i, side := range []*spill{source, lake} {
			if rows == 0 {
				break
			}
			err := side.each(run, func(d digest, size int) {
				if b := d.id.bucket(); b < first || b >= end || source.sums[b] == lake.sums[b] {
					return
				}
				c := found[d.id]
				if c == nil {
					c = &candidate{id: d.id}
					found[d.id], order = c, append(order, c)
				}
				c.key, c.size = append(c.key[:0], d.key...), max(c.size, int64(size))
				c.net.add(int64(1-2*i), d.hash)
			})
			if err != nil {
				return err
			}
		}
		for _, c := range order {
			if c.net == (tally{}) {
				continue
			}
			if err := visit(c); err != nil {
				return err
			}
		}
		first = end
	}
	return nil
}
