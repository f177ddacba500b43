// Package intake brings in bodies. One lies in memory if the context's share of the account can spare that, and else in a temporary file.
//
// A body is first received as it was sent, and only then decompressed. So all that depends on
// its client is the first step, which waits for no memory, and moves to the file if it takes long.
package intake

import (
	"context"
	"fmt"
	"io"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// ErrFull means that a request's time ran out while it waited for memory.
var ErrFull = lakefmt.Errorf(lakefmt.ErrRetry, "other requests fill the memory: send this one again, or raise LAKE_MEMORY")

// Hold waits for bytes of the context's share, and returns the function that gives them back.
func Hold(ctx context.Context, bytes int64) (drop func(), _ error) {
	share := account.From(ctx)
	if err := share.Hold(ctx, bytes); err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrFull, err)
	}
	return func() { share.Drop(bytes) }, nil
}

// Limit bounds a body. One of over Bytes, once decoded, fails with Passed.
type Limit struct {
	Bytes  int64
	Passed error
}

// Source is a body as it is sent.
type Source struct {
	Reader io.Reader
	// Length is the announced number of bytes, if it is above zero.
	Length int64
	// Encoding is as in HTTP's Content-Encoding.
	Encoding string
	// Binary takes the bytes as they are, whatever their first ones suggest.
	Binary bool
}

// Read returns a body's UTF-8 text, which must not be changed, and is valid until release is called. After an error nothing is held.
func (l Limit) Read(ctx context.Context, source Source) (text []byte, release func(), err error) {
	if source.Length > l.Bytes {
		return nil, nil, l.Passed
	}
	body, err := l.receive(ctx, source)
	if err == nil && !source.Binary {
		body, err = l.decode(ctx, body, source.Encoding)
	}
	if err != nil {
		return nil, nil, err
	}
	if int64(len(body.bytes)) > l.Bytes {
		body.release()
		return nil, nil, l.Passed
	}
	return body.bytes, body.release, nil
}

// most is how many bytes a body that starts so may have. UTF-16 takes up to twice those of its text.
func (l Limit) most(start []byte) int64 {
	if framing.IsPlain(start) {
		return l.Bytes
	}
	return 2*l.Bytes + 2
}
