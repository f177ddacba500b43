// Package framing finds the records in a body or file, however it was saved.
package framing

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// maxWindow is what zstd's highest level needs, short of its long mode.
const maxWindow = 128 << 20

// readSize spares system calls, since the text decoder asks for only 4 KiB at a time.
const readSize = 64 << 10

// Open returns the UTF-8 text of r. Compression and UTF-16 are told from the first bytes;
// encoding, as in HTTP's Content-Encoding, is only checked against them.
func Open(r io.Reader, encoding string) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, readSize)
	start, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, Unreadable(err)
	}
	found := "identity"
	r = buffered
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		found = "gzip"
		r, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		// With no concurrency the decoder starts no goroutine, and needs no closing.
		found = "zstd"
		r, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
	default:
		err = nil
	}
	if err != nil {
		return nil, Unreadable(err)
	}
	switch claimed := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(encoding)), "x-"); {
	case claimed == "" || claimed == "identity" || claimed == found:
	case claimed != "gzip" && claimed != "zstd":
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "Content-Encoding %.40q is not supported: use gzip, zstd or none", encoding)
	case len(start) > 0:
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "the body is not %s, as its Content-Encoding says: compress it, or drop the header", claimed)
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}

// Unreadable describes an error from reading the input.
func Unreadable(err error) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, "the input is cut short or damaged (%w): send it again, whole", err)
}
