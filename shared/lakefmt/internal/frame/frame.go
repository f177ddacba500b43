// Package frame wraps the bytes of every private object with a format version and a checksum:
//
//	"CDCL" | version | codec | payload length (4) | payload | CRC-32C of all before (4)
//
// Integers are little-endian. An object is one frame or several in a row.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Version is the format that this release writes. It reads all from 1 on.
const Version = 2

// Codec is a payload's compression.
type Codec byte

// The codecs: Fast is an S2 block, and Small is Zstandard.
const (
	Plain Codec = iota
	Fast
	Small
)

const (
	magic       = "CDCL"
	headerSize  = len(magic) + 1 + 1 + 4
	trailerSize = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	encoder    = newEncoder()
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(2)) // Only a bad option fails.
)

func newEncoder() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	// The first use makes channels, which must not belong to a synctest bubble.
	e.EncodeAll([]byte(magic), nil)
	return e
}

// Checksum extends a CRC-32C.
func Checksum(crc uint32, b []byte) uint32 {
	for bit := range paging.Bits(b) {
		crc = crc32.Update(crc, castagnoli, bit)
	}
	return crc
}

// Append adds one frame to dst.
func Append(dst []byte, codec Codec, payload []byte) []byte {
	return AppendVersion(dst, Version, codec, payload)
}

// VersionOf returns the format of a frame that has passed its checks.
func VersionOf(b []byte) int { return int(b[len(magic)]) }

// AppendVersion is Append in a given format.
func AppendVersion(dst []byte, version int, codec Codec, payload []byte) []byte {
	start := len(dst)
	dst = appendHeader(dst, version, codec)
	switch codec {
	case Plain:
		dst = paging.Append(paging.Grow(dst, len(payload)+trailerSize), payload)
	case Fast:
		dst = paging.Grow(dst, s2.MaxEncodedLen(len(payload))+trailerSize)
		dst = dst[:len(dst)+len(s2.Encode(dst[len(dst):cap(dst)], payload))]
	case Small:
		dst = encoder.EncodeAll(payload, paging.Grow(dst, encoder.MaxEncodedSize(len(payload))+trailerSize))
	}
	return finish(dst, start)
}

// finish fills in the length of the frame that begins at start, and adds its checksum.
func finish(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start+headerSize-4:], uint32(len(dst)-start-headerSize))
	return binary.LittleEndian.AppendUint32(dst, Checksum(0, dst[start:]))
}

// WritePlain passes on a Plain frame bit by bit, for a payload that is given in parts.
func WritePlain(write func([]byte), parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	header := appendHeader(nil, Version, Plain)
	binary.LittleEndian.PutUint32(header[headerSize-4:], uint32(size))
	var sum uint32
	for _, part := range append([][]byte{header}, parts...) {
		for bit := range paging.Bits(part) {
			sum = Checksum(sum, bit)
			write(bit)
		}
	}
	write(binary.LittleEndian.AppendUint32(nil, sum))
}

// Size returns the length of the frame that starts b, or false if b is too short to tell.
func Size(b []byte) (int64, bool) {
	if len(b) < headerSize {
		return 0, false
	}
	return int64(headerSize+trailerSize) + int64(binary.LittleEndian.Uint32(b[headerSize-4:])), true
}

// PayloadSize is what a whole frame says that it decodes to. That is only a guess until the frame has passed its checks.
func PayloadSize(b []byte) int64 {
	stored := b[headerSize : len(b)-trailerSize]
	switch Codec(b[len(magic)+1]) {
	case Fast:
		size, _ := s2.DecodedLen(stored)
		return int64(size)
	case Small:
		var header zstd.Header
		_ = header.Decode(stored)
		return int64(min(header.FrameContentSize, math.MaxUint32))
	default:
		return int64(len(stored))
	}
}

// MaxSize is the most that Append adds for a Plain or Fast payload.
func MaxSize(payload int) int { return headerSize + s2.MaxEncodedLen(payload) + trailerSize }

func appendHeader(dst []byte, version int, codec Codec) []byte {
	return append(append(dst, magic...), byte(version), byte(codec), 0, 0, 0, 0)
}

// Cut checks the frame that starts b, and returns its payload and what follows it.
// A Plain payload points into b.
func Cut(b []byte) (payload, rest []byte, err error) { return cut(b, nil) }

func cut(b []byte, loan *spare.Loan) (payload, rest []byte, err error) {
	if len(b) < headerSize+trailerSize || string(b[:len(magic)]) != magic {
		return nil, nil, errors.New("it does not start with a frame")
	}
	length := int64(binary.LittleEndian.Uint32(b[headerSize-4:]))
	if length > int64(len(b)-headerSize-trailerSize) {
		return nil, nil, errors.New("it is cut short")
	}
	end := headerSize + int(length)
	if Checksum(0, b[:end]) != binary.LittleEndian.Uint32(b[end:]) {
		return nil, nil, errors.New("its checksum does not match")
	}
	if version := VersionOf(b); version < 1 || version > Version {
		return nil, nil, lakefmt.Errorf(lakefmt.ErrUnsupported, "it has format version %d and this release reads 1 to %d, so upgrade cdclake", version, Version)
	}
	payload, err = decompress(Codec(b[len(magic)+1]), b[headerSize:end:end], loan)
	return payload, b[end+trailerSize:], err
}

func decompress(codec Codec, stored []byte, loan *spare.Loan) ([]byte, error) {
	switch codec {
	case Plain:
		return stored, nil
	case Fast:
		size, err := s2.DecodedLen(stored)
		if err != nil {
			return nil, err
		}
		return s2.Decode(spare.RowBytes(loan, size), stored)
	case Small:
		var header zstd.Header
		if err := header.Decode(stored); err != nil {
			return nil, err
		}
		return decoder.DecodeAll(stored, paging.Make(int(min(header.FrameContentSize, math.MaxUint32)))[:0])
	}
	return nil, fmt.Errorf("its codec %d is unknown", codec)
}

var errTrailing = errors.New("bytes follow its frame")

// Open is Cut for bytes that hold exactly one frame.
func Open(b []byte) ([]byte, error) { return Borrow(b, nil) }

// Borrow is Open with a payload that may be part of a loan.
func Borrow(b []byte, loan *spare.Loan) ([]byte, error) {
	payload, rest, err := cut(b, loan)
	if err == nil && len(rest) > 0 {
		err = errTrailing
	}
	return payload, err
}
