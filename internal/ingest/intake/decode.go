package intake

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/cdclake/cdclake/internal/source/framing"
)

// decode returns the UTF-8 text of a body that has arrived.
func (s *share) decode(ctx context.Context, sent []byte, encoding string) ([]byte, error) {
	compression, err := framing.Compression(sent, encoding)
	switch {
	case err != nil:
		return nil, err
	case framing.IsPlain(sent):
		return sent, nil
	case compression == framing.Zstd:
		text, err := s.unzstd(ctx, sent)
		if err != nil || !framing.IsMarked(text) {
			return text, err
		}
		return s.readAll(ctx, framing.Text(bytes.NewReader(text)))
	}
	reader, err := framing.Open(bytes.NewReader(sent), "")
	if err != nil {
		return nil, err
	}
	return s.readAll(ctx, reader)
}

// unzstd tries ever larger buffers, since few streams state their size. A streaming decoder
// would take all of the window that the stream names, up to 128 MiB, however short its text.
func (s *share) unzstd(ctx context.Context, sent []byte) ([]byte, error) {
	const firstRatio, growth = 8, 3
	held := int64(len(sent))
	for size := min(max(firstRatio*held, smallestBlock), s.limit); ; {
		if err := s.grow(ctx, held+size); err != nil {
			return nil, err
		}
		text, err := framing.Unzstd(sent, size)
		switch {
		case !errors.Is(err, io.ErrShortBuffer):
			return text, err
		case size < s.limit:
			size = min(growth*size, s.limit)
		case size == s.limit && (len(text) == 0 || framing.IsMarked(text)):
			size = s.most(sent) // It may be UTF-16.
		default:
			return nil, s.tooLarge
		}
	}
}

func (s *share) readAll(ctx context.Context, reader io.Reader) ([]byte, error) {
	var blocks [][]byte
	held, total := s.size, int64(0)
	for size := int64(smallestBlock); ; size = min(total, largestBlock) {
		size = min(size, s.limit+1-total)
		if err := s.grow(ctx, held+total+size); err != nil {
			return nil, err
		}
		block, err := framing.Fill(reader, make([]byte, 0, size), int(size))
		blocks, total = append(blocks, block), total+int64(len(block))
		switch {
		case total > s.limit:
			return nil, s.tooLarge
		case errors.Is(err, io.EOF):
			return join(blocks, total), nil
		case err != nil:
			return nil, framing.Unreadable(err)
		}
	}
}
