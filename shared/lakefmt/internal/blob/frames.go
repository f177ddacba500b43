package blob

import (
	"context"
	"errors"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Batch is some whole frames of an item's range.
type Batch[T any] struct {
	Item   T
	Frames [][]byte
	// Last means that the range ends with them.
	Last bool
}

// Weight is what the frames take in memory, as they are and decoded.
func (b Batch[T]) Weight() (size int64) {
	for _, f := range b.Frames {
		size += int64(len(f)) + frame.PayloadSize(f)
	}
	return size
}

// firstRead is small, so that a consumer that wants little pays for little.
const firstRead = 256 << 10

// window is a part of an item's range, which has left bytes after it.
type window[T any] struct {
	item T
	ref  Ref
	left int64
	data []byte
}

// Frames streams ranges of frames in batches, whose weight is a small part of the account's window, or that of one frame.
// An empty range is one empty batch. The frames are unchecked, and stay valid.
func Frames[T any](ctx context.Context, s *Store, items iter.Seq2[T, error], refOf func(T) Ref) iter.Seq2[Batch[T], error] {
	share := account.From(ctx)
	largest := max(share.Window()/4, 64)
	loaded := stream.Ahead(ctx, windows(items, refOf, largest), func(w window[T]) int64 { return w.ref.Length },
		func(ctx context.Context, w window[T]) (_ window[T], err error) {
			if w.ref.Length > 0 {
				w.data, err = s.Read(ctx, w.ref)
			}
			return w, err
		})
	return stream.Of(func(emit func(Batch[T]) error) error {
		c := cutter{share: share}
		defer c.reset()
		return stream.Each(loaded, func(w window[T]) error {
			frames, err := c.cut(ctx, w.data, w.left)
			if errors.Is(err, errCutShort) {
				return Damaged(w.ref.Object, err)
			}
			for more := w.left == 0 || len(frames) > 0; more && err == nil; more = len(frames) > 0 {
				n := batchOf(frames, largest)
				err = emit(Batch[T]{w.item, frames[:n], w.left == 0 && n == len(frames)})
				frames = frames[n:]
			}
			return err
		})
	})
}

func windows[T any](items iter.Seq2[T, error], refOf func(T) Ref, largest int64) iter.Seq2[window[T], error] {
	return stream.Of(func(emit func(window[T]) error) error {
		size := min(firstRead, largest)
		return stream.Each(items, func(item T) error {
			for ref := refOf(item); ; {
				length := min(size, ref.Length)
				w := window[T]{item: item, ref: ref.Slice(0, length), left: ref.Length - length}
				if err := emit(w); err != nil || w.left == 0 {
					return err
				}
				ref, size = ref.Slice(length, w.left), min(2*size, largest)
			}
		})
	})
}

// batchOf counts the first frames that decode to at most size bytes. One always does.
func batchOf(frames [][]byte, size int64) (n int) {
	for ; n < len(frames); n++ {
		size -= frame.PayloadSize(frames[n])
		if size < 0 && n > 0 {
			break
		}
	}
	return n
}

var errCutShort = errors.New("it is cut short")

// cutter finds the frames in consecutive windows.
type cutter struct {
	share *account.Share
	// partial is the start of a frame that a later window ends. held is what it may grow to.
	partial []byte
	held    int64
}

// cut returns the frames that end in data, which left more bytes follow.
func (c *cutter) cut(ctx context.Context, data []byte, left int64) (frames [][]byte, _ error) {
	for len(data) > 0 {
		if size, ok := frame.Size(data); ok && len(c.partial) == 0 && size <= int64(len(data)) {
			frames, data = append(frames, data[:size:size]), data[size:]
			continue
		}
		size, ok := frame.Size(c.partial)
		if !ok {
			c.partial, data = append(c.partial, data[0]), data[1:]
			continue
		}
		if c.held == 0 {
			if size > int64(len(c.partial)+len(data))+left {
				return nil, errCutShort
			}
			if err := c.share.Hold(ctx, size); err != nil {
				return nil, err
			}
			c.partial, c.held = append(paging.Make(int(size))[:0], c.partial...), size
		}
		n := min(len(data), int(size)-len(c.partial))
		c.partial, data = append(c.partial, data[:n]...), data[n:]
		if len(c.partial) == int(size) {
			frames = append(frames, c.partial)
			c.reset()
		}
	}
	if left == 0 && len(c.partial) > 0 {
		return nil, errCutShort
	}
	return frames, nil
}

func (c *cutter) reset() {
	c.share.Drop(c.held)
	c.partial, c.held = nil, 0
}

// Each visits a range bit by bit, and returns its CRC-32C. The bytes stay valid.
func (s *Store) Each(ctx context.Context, ref Ref, visit func([]byte)) (sum uint32, _ error) {
	all := windows(stream.Values([]Ref{ref}), func(ref Ref) Ref { return ref }, max(account.From(ctx).Window()/4, firstRead))
	loaded := stream.Ahead(ctx, all, func(w window[Ref]) int64 { return w.ref.Length },
		func(ctx context.Context, w window[Ref]) ([]byte, error) { return s.Read(ctx, w.ref) })
	err := stream.Each(loaded, func(data []byte) error {
		sum = frame.Checksum(sum, data)
		visit(data)
		return nil
	})
	return sum, err
}

// Payloads streams the payloads of a range's frames, which stay valid.
func (s *Store) Payloads(ctx context.Context, ref Ref) iter.Seq2[[]byte, error] {
	batches := Frames(ctx, s, stream.Values([]Ref{ref}), func(ref Ref) Ref { return ref })
	decoded := stream.Ahead(ctx, batches, Batch[Ref].Weight, func(_ context.Context, b Batch[Ref]) (payloads [][]byte, err error) {
		payloads = make([][]byte, len(b.Frames))
		for i := 0; err == nil && i < len(payloads); i++ {
			payloads[i], err = frame.Open(b.Frames[i])
		}
		return payloads, Damaged(ref.Object, err)
	})
	return stream.Of(func(emit func([]byte) error) error {
		return stream.Each(decoded, func(payloads [][]byte) error { return stream.Each(stream.Values(payloads), emit) })
	})
}
