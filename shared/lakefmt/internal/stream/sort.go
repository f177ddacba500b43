package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tempfile"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Pair is one item of a Sorter.
type Pair struct{ Key, Value []byte }

// Sorter orders pairs by key, equal keys in the order added. Past the account's window, or when the
// account has no more to spare, it spills sorted runs to one temporary file. It must be closed.
type Sorter struct {
	share *account.Share
	// room is what held and spans may take, and is drawn from the share.
	room  int64
	held  []byte
	spans []span
	file  *os.File
	// ends holds where each run ends in the file.
	ends []int64
}

// span places a pair in Sorter.held, where it lies as in the file: two lengths, key, value.
type span struct{ start, key, end uint32 }

const (
	pairHeader = 8
	spanSize   = 12
	// shortestRun is taken even from a full account, since every run needs a buffer in the merge.
	shortestRun = 256 << 10
)

// NewSorter returns a sorter that draws on the context's share.
func NewSorter(ctx context.Context) *Sorter { return &Sorter{share: account.From(ctx)} }

// Add copies a pair, whose value is the given parts in a row.
func (s *Sorter) Add(key []byte, value ...[]byte) error {
	size := 0
	for _, part := range value {
		size += len(part)
	}
	header := binary.LittleEndian.AppendUint32(make([]byte, 0, pairHeader), uint32(len(key)))
	header = binary.LittleEndian.AppendUint32(header, uint32(size))
	size += pairHeader + len(key)
	if !s.makeRoom(size) {
		if err := s.spill(); err != nil {
			return diskFailure(err)
		}
		if !s.makeRoom(size) {
			return diskFailure(s.writeRun(slices.Values(append([][]byte{bytes.Clone(header), key}, value...))))
		}
	}
	start := len(s.held)
	s.held = append(append(s.held, header...), key...)
	for _, part := range value {
		s.held = append(s.held, part...)
	}
	s.spans = append(s.spans, span{uint32(start), uint32(start + pairHeader + len(key)), uint32(len(s.held))})
	return nil
}

func (s *Sorter) makeRoom(size int) bool {
	needed := int64(len(s.held) + size + spanSize*(len(s.spans)+1))
	if needed <= s.room {
		return true
	}
	room := min(max(needed, 2*s.room, 4<<10), s.share.Window())
	switch {
	case needed > room:
		return false
	case room <= shortestRun:
		s.share.Count(room - s.room)
	case !s.share.TryHold(room - s.room):
		return false
	}
	s.room, s.held = room, append(make([]byte, 0, room), s.held...)
	return true
}

func (s *Sorter) key(at span) []byte { return s.held[at.start+pairHeader : at.key] }

func (s *Sorter) sort() {
	slices.SortFunc(s.spans, func(a, b span) int {
		if order := bytes.Compare(s.key(a), s.key(b)); order != 0 {
			return order
		}
		return cmp.Compare(a.start, b.start)
	})
}

func (s *Sorter) spill() error {
	if len(s.spans) == 0 {
		return nil
	}
	s.sort()
	err := s.writeRun(func(yield func([]byte) bool) {
		for _, at := range s.spans {
			if !yield(s.held[at.start:at.end]) {
				return
			}
		}
	})
	s.held, s.spans = s.held[:0], s.spans[:0]
	return err
}

func (s *Sorter) writeRun(parts iter.Seq[[]byte]) (err error) {
	if s.file == nil {
		if s.file, err = tempfile.Create(s.share.Scratch(), "cdclake-sort-"); err != nil {
			return err
		}
		s.ends = []int64{0}
	}
	out, end := bufio.NewWriterSize(s.file, 64<<10), s.ends[len(s.ends)-1]
	for part := range parts {
		_, _ = out.Write(part) // Flush reports it.
		end += int64(len(part))
	}
	s.ends = append(s.ends, end)
	return out.Flush()
}

// cursor is the next pair of a run. Its value stays on the disk until its turn, so that many runs of large values can be merged.
type cursor struct {
	Pair
	in   *bufio.Reader
	size int
}

// Sorted returns all that was added.
func (s *Sorter) Sorted() iter.Seq2[Pair, error] {
	s.sort()
	inMemory := func(yield func(*cursor, error) bool) {
		var c cursor
		for _, at := range s.spans {
			c.Pair = Pair{s.key(at), s.held[at.key:at.end]}
			if !yield(&c, nil) {
				return
			}
		}
	}
	var runs []iter.Seq2[*cursor, error]
	for i := 1; i < len(s.ends); i++ {
		section := io.NewSectionReader(s.file, s.ends[i-1], s.ends[i]-s.ends[i-1])
		runs = append(runs, readRun(bufio.NewReaderSize(section, min(shortestRun/len(s.ends), 64<<10)), section.Size()))
	}
	merged := Merge(append(runs, inMemory), func(a, b *cursor) int { return bytes.Compare(a.Key, b.Key) })
	return Of(func(emit func(Pair) error) error {
		var value []byte
		return Each(merged, func(c *cursor) error {
			if c.in == nil {
				return emit(c.Pair)
			}
			// The consumer still points to the last value, so a large one's memory serves the next.
			if c.size < cap(value)/2 {
				value = spare.Reuse(value)
			}
			value = paging.Grow(value[:0], c.size)[:c.size]
			if _, err := io.ReadFull(c.in, value); err != nil {
				return err
			}
			return emit(Pair{c.Key, value})
		})
	})
}

// readRun gives the keys of a run. The consumer must read each one's value.
func readRun(in *bufio.Reader, left int64) iter.Seq2[*cursor, error] {
	return Of(func(emit func(*cursor) error) (err error) {
		c, header := &cursor{in: in}, make([]byte, pairHeader)
		for ; left > 0 && err == nil; left -= int64(pairHeader + len(c.Key) + c.size) {
			if _, err := io.ReadFull(in, header); err != nil {
				return err
			}
			key := int(binary.LittleEndian.Uint32(header))
			c.Key, c.size = slices.Grow(c.Key[:0], key)[:key], int(binary.LittleEndian.Uint32(header[4:]))
			if _, err = io.ReadFull(in, c.Key); err == nil {
				err = emit(c)
			}
		}
		return err
	})
}

// Close frees the memory and the file. No data can be lost, so it returns no error.
func (s *Sorter) Close() {
	if s.file != nil {
		tempfile.Discard(s.file)
	}
	s.share.Drop(s.room)
	*s = Sorter{share: s.share}
}
