package stream

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tempfile"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Buffer collects an object that is being encoded: in memory while the account can spare that, up to
// its window, and then in a temporary file. It is a storage.Body once it is finished, and must be closed.
type Buffer struct {
	share *account.Share
	// head comes first. The rest is blocks, each of which ends where ends says, or else the file.
	head   []byte
	blocks [][]byte
	ends   []int64
	file   *os.File
	out    *bufio.Writer
	// size leaves out the head.
	size, held int64
	err        error
}

// unspilled is a size that is never worth a file.
const unspilled = 128 << 10

// NewBuffer returns an empty buffer that draws on the context's share.
func NewBuffer(ctx context.Context) *Buffer { return &Buffer{share: account.From(ctx)} }

// Add appends a copy of some bytes. Finish reports a failure.
func (b *Buffer) Add(p []byte) {
	if b.keeps(len(p)) {
		p = append([]byte(nil), p...)
	}
	b.add(p)
}

// Adopt is Add for bytes that the caller leaves unchanged until the buffer is closed.
func (b *Buffer) Adopt(p []byte) {
	b.keeps(cap(p))
	b.add(p)
}

// Sibling returns an empty buffer that draws on the same share.
func (b *Buffer) Sibling() *Buffer { return &Buffer{share: b.share} }

// Append is Add for the content of a finished buffer.
func (b *Buffer) Append(other *Buffer) {
	err := other.each(0, b.Add)
	b.err = cmp.Or(b.err, err)
}

// keeps takes memory for more bytes, or else moves the buffer to a file.
func (b *Buffer) keeps(more int) bool {
	switch total := b.held + int64(more); {
	case b.file != nil || b.err != nil:
		return false
	case total <= min(unspilled, b.share.Window()):
		b.share.Count(int64(more))
	case total > b.share.Window() || !b.share.TryHold(int64(more)):
		b.spill()
		return false
	}
	b.held += int64(more)
	return true
}

func (b *Buffer) spill() {
	if b.file, b.err = tempfile.Create(b.share.Scratch(), "cdclake-file-"); b.err != nil {
		return
	}
	b.out = bufio.NewWriterSize(b.file, 64<<10)
	for _, block := range b.blocks {
		_, _ = b.out.Write(block) // Flush reports it.
	}
	b.share.Drop(b.held)
	b.blocks, b.ends, b.held = nil, nil, 0
}

func (b *Buffer) add(p []byte) {
	b.size += int64(len(p))
	defer paging.Touch(len(p))
	switch {
	case b.file != nil:
		_, _ = b.out.Write(p) // Flush reports it.
	case b.err == nil && len(p) > 0:
		b.blocks, b.ends = append(b.blocks, p), append(b.ends, b.size)
	}
}

// Finish puts a head, which may be empty, before all that was added. Our files begin with what only their end can tell.
// If it fails, it closes the buffer.
func (b *Buffer) Finish(head []byte) error {
	b.head = head
	if b.file != nil && b.err == nil {
		b.err = b.out.Flush()
	}
	err := diskFailure(b.err)
	if err != nil {
		b.Close()
	}
	return err
}

// diskFailure is worth a retry, since other work frees its files, and another replica has another disk.
func diskFailure(err error) error {
	if err == nil {
		return nil
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "%w", tempfile.Explain(err))
}

// Size counts the bytes so far.
func (b *Buffer) Size() int64 { return int64(len(b.head)) + b.size }

// ReadAt implements [io.ReaderAt]. It is safe for concurrent use.
func (b *Buffer) ReadAt(p []byte, offset int64) (n int, _ error) {
	if offset < int64(len(b.head)) {
		n = copy(p, b.head[offset:])
	}
	offset += int64(n - len(b.head))
	if b.file != nil && n < len(p) {
		more, err := b.file.ReadAt(p[n:], offset)
		return n + more, err
	}
	for i := sort.Search(len(b.ends), func(i int) bool { return b.ends[i] > offset }); i < len(b.ends) && n < len(p); i++ {
		n, offset = n+copy(p[n:], b.blocks[i][int64(len(b.blocks[i]))-(b.ends[i]-offset):]), b.ends[i]
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Bytes returns all of a finished buffer, which must not be changed.
func (b *Buffer) Bytes() ([]byte, error) {
	if len(b.head) == 0 && len(b.blocks) == 1 {
		return b.blocks[0], nil
	}
	whole := paging.Make(int(b.Size()))
	_, err := b.ReadAt(whole, 0)
	return whole, diskFailure(err)
}

// Checksum extends a CRC-32C by a finished buffer, from an offset on.
func (b *Buffer) Checksum(sum uint32, offset int64) (uint32, error) {
	err := b.each(offset, func(part []byte) { sum = frame.Checksum(sum, part) })
	return sum, diskFailure(err)
}

func (b *Buffer) each(offset int64, use func(part []byte)) error {
	for part := make([]byte, min(b.Size(), unspilled)); offset < b.Size(); offset += int64(len(part)) {
		part = part[:min(int64(len(part)), b.Size()-offset)]
		if _, err := b.ReadAt(part, offset); err != nil {
			return err
		}
		use(part)
	}
	return nil
}

// Close frees the memory or the file. A nil buffer needs no closing.
func (b *Buffer) Close() {
	if b == nil {
		return
	}
	if b.file != nil {
		tempfile.Discard(b.file)
	}
	b.share.Drop(b.held)
	*b = Buffer{share: b.share}
}
