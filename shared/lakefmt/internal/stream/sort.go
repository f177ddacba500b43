package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/tempfile"
)

// Pair is one item of a Sorter.
type Pair struct{ Key, Value []byte }

// Sorter orders pairs by key, equal keys in the order added. Past its budget it spills
// sorted runs to one temporary file. It must be closed.
type Sorter struct {
	folder string
	budget int
	held   []byte
	spans  []span
	file   *os.File
	// ends holds where each run ends in the file.
	ends []int64
}

// span places a pair in Sorter.held, where it lies as in the file: two lengths, key, value.
type span struct{ start, key, end uint32 }

const (
	pairHeader = 8
	spanSize   = 12
)

// NewSorter returns a sorter that holds about budget bytes, and spills to folder.
func NewSorter(folder string, budget int) *Sorter { return &Sorter{folder: folder, budget: budget} }

// Add copies a pair.
func (s *Sorter) Add(key, value []byte) error {
	start := len(s.held)
	s.held = binary.LittleEndian.AppendUint32(s.held, uint32(len(key)))
	s.held = binary.LittleEndian.AppendUint32(s.held, uint32(len(value)))
	s.held = append(append(s.held, key...), value...)
	s.spans = append(s.spans, span{uint32(start), uint32(start + pairHeader + len(key)), uint32(len(s.held))})
	if len(s.held)+spanSize*len(s.spans) < s.budget {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("sort on disk: %w: give the temporary folder (TMPDIR) more space, or ask for less", err)
	}
	return nil
}

func (s *Sorter) pair(at span) Pair {
	return Pair{s.held[at.start+pairHeader : at.key], s.held[at.key:at.end]}
}

func (s *Sorter) sort() {
	slices.SortFunc(s.spans, func(a, b span) int {
		return cmp.Or(bytes.Compare(s.pair(a).Key, s.pair(b).Key), cmp.Compare(a.start, b.start))
	})
}

func (s *Sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = tempfile.Create(s.folder, "cdclake-sort-"); err != nil {
			return err
		}
		s.ends = []int64{0}
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, 64<<10)
	for _, at := range s.spans {
		_, _ = out.Write(s.held[at.start:at.end]) // Flush reports it.
	}
	s.ends = append(s.ends, s.ends[len(s.ends)-1]+int64(len(s.held)))
	s.held, s.spans = s.held[:0], s.spans[:0]
	return out.Flush()
}

// Sorted returns all that was added.
func (s *Sorter) Sorted() iter.Seq2[Pair, error] {
	var runs []iter.Seq2[Pair, error]
	for i := 1; i < len(s.ends); i++ {
		section := io.NewSectionReader(s.file, s.ends[i-1], s.ends[i]-s.ends[i-1])
		runs = append(runs, readRun(bufio.NewReaderSize(section, min(s.budget/len(s.ends), 64<<10))))
	}
	s.sort()
	runs = append(runs, func(yield func(Pair, error) bool) {
		for _, at := range s.spans {
			if !yield(s.pair(at), nil) {
				return
			}
		}
	})
	return Merge(runs, func(a, b Pair) int { return bytes.Compare(a.Key, b.Key) })
}

func readRun(in io.Reader) iter.Seq2[Pair, error] {
	return Of(func(emit func(Pair) error) error {
		var body []byte
		header := make([]byte, pairHeader)
		for {
			if _, err := io.ReadFull(in, header); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			key := int(binary.LittleEndian.Uint32(header))
			size := key + int(binary.LittleEndian.Uint32(header[4:]))
			body = slices.Grow(body[:0], size)[:size]
			if _, err := io.ReadFull(in, body); err != nil {
				return err
			}
			if err := emit(Pair{body[:key], body[key:]}); err != nil {
				return err
			}
		}
	})
}

// Close removes the temporary file. No data can be lost, so it returns no error.
func (s *Sorter) Close() {
	if s.file != nil {
		tempfile.Discard(s.file)
	}
}
