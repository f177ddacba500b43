// Package framing finds the records in a body or file, however it was saved.
package framing

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// maxWindow is what zstd's highest level needs, short of its long mode.
const maxWindow = 128 << 20

// readSize spares system calls, since the text decoder asks for only 4 KiB at a time.
const readSize = 64 << 10

// The kinds of compression, as HTTP names them.
const (
	Identity = "identity"
	Gzip     = "gzip"
	Zstd     = "zstd"
)

// Open returns the UTF-8 text of r. Compression and UTF-16 are told from the first bytes.
func Open(r io.Reader, encoding string) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, readSize)
	start, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, Unreadable(err)
	}
	found, err := Compression(start, encoding)
	if err != nil {
		return nil, err
	}
	r = buffered
	switch found {
	case Gzip:
		r, err = gzip.NewReader(buffered)
	case Zstd:
		// With no concurrency the decoder starts no goroutine, and needs no closing.
		r, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
	}
	if err != nil {
		return nil, Unreadable(err)
	}
	return Text(r), nil
}

// Window is how much of its text the reader that Open returns for an input keeps, beyond a few small buffers.
func Window(r *bufio.Reader) int64 {
	start, _ := r.Peek(4) // Open reports a failure.
	if compressionOf(start) != Zstd {
		return 0
	}
	var header zstd.Header
	start, _ = r.Peek(zstd.HeaderMaxSize)
	_ = header.Decode(start)
	return int64(min(cmp.Or(header.WindowSize, header.FrameContentSize), maxWindow))
}

// Text returns r as UTF-8, without a byte order mark.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// IsMarked reports whether a text starts with a byte order mark.
func IsMarked(start []byte) bool {
	return bytes.HasPrefix(start, []byte(ByteOrderMark)) || bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// IsPlain reports whether Open would pass on unchanged an input that starts so.
func IsPlain(start []byte) bool { return compressionOf(start) == Identity && !IsMarked(start) }

func compressionOf(start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return Gzip
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return Zstd
	}
	return Identity
}

// Compression tells an input's from its first bytes. encoding, as in HTTP's Content-Encoding, is only checked against them.
func Compression(start []byte, encoding string) (string, error) {
	found := compressionOf(start)
	switch claimed := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(encoding)), "x-"); {
	case claimed == "" || claimed == Identity || claimed == found:
	case claimed != Gzip && claimed != Zstd:
		return "", lakefmt.Errorf(lakefmt.ErrInvalid, "Content-Encoding %.40q is not supported: use gzip, zstd or none", encoding)
	case len(start) > 0:
		return "", lakefmt.Errorf(lakefmt.ErrInvalid, "the body is not %s, as its Content-Encoding says: compress it, or drop the header", claimed)
	}
	return found, nil
}

// Unzstd decompresses a text of up to about size bytes into one buffer, which also serves as the window.
// A longer text gives io.ErrShortBuffer, and as much of its start as was decoded.
func Unzstd(compressed []byte, size int64) ([]byte, error) {
	const block = 128 << 10
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	// The decoder takes a block that does not fit for a damaged one. With room for a spare block, that happens only past size.
	room := int(size) + 2*block
	var text []byte
	// The size is a generous guess, for which an ordinary body should not go to disk.
	if paging.IsLarge(room / 2) {
		text = paging.Make(room)[:0]
	} else {
		text = make([]byte, 0, room)
	}
	text, err = decoder.DecodeAll(compressed, text)
	switch {
	case err == nil:
		return text, nil
	case errors.Is(err, zstd.ErrDecoderSizeExceeded) || int64(len(text)) > size:
		return text, io.ErrShortBuffer
	}
	return nil, Unreadable(err)
}

// Fill reads until the buffer has a size. Unlike io.ReadFull, it tells the end of the input from one that was cut short.
func Fill(r io.Reader, buffer []byte, size int) (_ []byte, err error) {
	for len(buffer) < size && err == nil {
		var n int
		n, err = r.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}

// Unreadable describes an error from reading the input.
func Unreadable(err error) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, "the input is cut short or damaged (%w): send it again, whole", err)
}
