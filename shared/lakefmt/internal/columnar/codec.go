package columnar

import (
	"encoding/binary"
	"runtime"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Codec is the compression of a file's pages. Base files store its number.
type Codec byte

// The codecs. Snappy is the faster, and Zstd gives the smaller file.
const (
	Snappy Codec = iota
	Zstd
)

var parquetCodecs = [...]format.CompressionCodec{Snappy: format.Snappy, Zstd: format.Zstd}

// maxPageBytes is the most that a Parquet page header can state.
const maxPageBytes = 1<<31 - 1

// All files share one encoder and one decoder, so that a tiny file sets up neither.
// Only a bad option makes either constructor fail.
var (
	zstdEncoder    = newZstdEncoder()
	zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxPageBytes))
)

func newZstdEncoder() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(128<<10),
		zstd.WithAllLitEntropyCompression(true), zstd.WithSingleSegment(true), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(runtime.GOMAXPROCS(0)))
	// The first use makes channels, which must not belong to a synctest bubble.
	e.EncodeAll([]byte(Magic), nil)
	return e
}

// compress overwrites buffer.
func (c Codec) compress(buffer, plain []byte) []byte {
	if c == Snappy {
		buffer = paging.Grow(buffer[:0], s2.MaxEncodedLen(len(plain)))
		return s2.EncodeSnappy(buffer[:cap(buffer)], plain)
	}
	return zstdEncoder.EncodeAll(plain, paging.Grow(buffer[:0], zstdEncoder.MaxEncodedSize(len(plain))))
}

// store is compress for a small page that would hardly shrink. Zstandard builds
// its tables anew for each page, in the writer and in every reader, and this spares them.
func (c Codec) store(buffer, plain []byte) []byte {
	if c == Snappy {
		return c.compress(buffer, plain)
	}
	header := zstd.Header{SingleSegment: true, HasFCS: true, FrameContentSize: uint64(len(plain))}
	frame, _ := header.AppendTo(buffer[:0]) // It never fails.
	// A block's header takes three bytes (RFC 8878, 3.1.1.2).
	const lastRawBlock, sizeShift = 1, 3
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(plain)<<sizeShift|lastRawBlock))[:len(frame)+3]
	return append(frame, plain...)
}

// The most that each codec can expand its input. A page that claims more is damaged, and gets no memory.
const (
	maxSnappyExpansion = 32
	maxZstdExpansion   = 32 << 10
)

// decompress overwrites buffer. It returns no bytes for a damaged page.
func (c Codec) decompress(buffer, page []byte) []byte {
	var plain []byte
	var err error
	if c == Snappy {
		var size int
		if size, err = s2.DecodedLen(page); err != nil || size > maxSnappyExpansion*len(page) {
			return buffer[:0]
		}
		plain, err = s2.Decode(paging.Grow(buffer[:0], size), page)
	} else {
		var header zstd.Header
		if header.Decode(page) != nil || header.FrameContentSize > maxZstdExpansion*uint64(len(page)) {
			return buffer[:0]
		}
		plain, err = zstdDecoder.DecodeAll(page, paging.Grow(buffer[:0], int(header.FrameContentSize)))
	}
	if err != nil {
		return buffer[:0]
	}
	return plain
}
