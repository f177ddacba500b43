package intake

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// inflating is about what a reader of gzip or UTF-16 holds.
const inflating = 256 << 10

// decode returns the UTF-8 text of a body that has arrived, and releases that body unless it is the text.
func (l Limit) decode(ctx context.Context, sent body, encoding string) (body, error) {
	compression, err := framing.Compression(sent.bytes, encoding)
	if err == nil && framing.IsPlain(sent.bytes) {
		return sent, nil
	}
	defer sent.release()
	if err != nil {
		return body{}, err
	}
	if compression == framing.Zstd {
		return l.unzstd(ctx, sent.bytes)
	}
	drop, err := Hold(ctx, inflating)
	if err != nil {
		return body{}, err
	}
	defer drop()
	reader, err := framing.Open(bytes.NewReader(sent.bytes), "")
	if err != nil {
		return body{}, err
	}
	return l.readAll(ctx, reader)
}

// unzstd tries ever larger buffers, since few streams state their size. A streaming decoder
// would take all of the window that the stream names, up to 128 MiB, however short its text.
func (l Limit) unzstd(ctx context.Context, sent []byte) (body, error) {
	const firstRatio, growth = 8, 3
	for size := min(max(firstRatio*int64(len(sent)), smallestBlock), l.Bytes); ; {
		drop, err := Hold(ctx, size)
		if err != nil {
			return body{}, err
		}
		text, err := framing.Unzstd(sent, size)
		if err == nil {
			return l.settle(ctx, body{text, drop})
		}
		drop()
		switch {
		case !errors.Is(err, io.ErrShortBuffer):
			return body{}, err
		case size < l.Bytes:
			size = min(growth*size, l.Bytes)
		case size == l.Bytes && (len(text) == 0 || framing.IsMarked(text)):
			size = l.most(sent) // It may be UTF-16.
		default:
			return body{}, l.Passed
		}
	}
}

// settle keeps a small buffer of UTF-8. A large one would leave no room for its events, so its text is collected anew.
func (l Limit) settle(ctx context.Context, buffer body) (body, error) {
	if !framing.IsMarked(buffer.bytes) && int64(cap(buffer.bytes)) <= 2*account.From(ctx).Window() {
		return buffer, nil
	}
	defer buffer.release()
	return l.readAll(ctx, framing.Text(bytes.NewReader(buffer.bytes)))
}

func (l Limit) readAll(ctx context.Context, reader io.Reader) (body, error) {
	buffer, _ := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	c := &collector{share: account.From(ctx)}
	return c.finish(l.copy(c, reader, buffer, l.Bytes))
}
