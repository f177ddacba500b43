package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// vector locates a deletion vector.
type vector struct {
	Storage string `json:"storageType" parquet:"storageType"`
	// Name is a folder, and then a UUID in Z85.
	Name   string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset int32  `json:"offset" parquet:"offset,optional"`
	Size   int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Rows   int64  `json:"cardinality" parquet:"cardinality"`
}

// A file of vectors is one byte, and then for each a frame: a length, the magic number and a bitmap, and a checksum.
const (
	fileVersion = 1
	magic       = "\xd1\xd3\x39\x64"
	wordSize    = 4
)

// writeVectors stores all masks that are new in one file.
func (c *commit) writeVectors(ctx context.Context) error {
	var masked []*view.Group
	for _, d := range c.differences {
		if old, now := d.Sides(); now.Mask != nil && !now.Mask.Same(old.Mask) {
			masked = append(masked, now)
		}
	}
	if len(masked) == 0 {
		return nil
	}
	weight := func(g *view.Group) int64 { return g.Mask.Weight() }
	frames := stream.Ahead(ctx, stream.Values(masked), weight, func(ctx context.Context, g *view.Group) ([]byte, error) {
		positions, err := c.Source.Positions(ctx, g.Mask)
		if err != nil {
			return nil, err
		}
		return encodeFrame(positions)
	})
	id := uuid.UUID(view.Identifier(c.TableID, c.Number))
	key, file := vectorKey(id), []byte{fileVersion}
	for frame, err := range frames {
		if err != nil {
			return err
		}
		file = append(file, frame...)
	}
	existed, err := c.Store.Create(ctx, key, file)
	if existed && err == nil {
		// Another release may have encoded the same masks in other sizes.
		file, err = c.Store.Get(ctx, key)
		err = blob.ReadFailure(key, err)
	}
	if err != nil {
		return err
	}
	c.written = vectors{}
	offset := 1
	for _, g := range masked {
		content, err := frameAt(file, offset)
		if err != nil {
			return blob.Damaged(key, err)
		}
		c.written[pathOf(g.Base.Key)] = &vector{"u", vectorFolder + z85(id), int32(offset), int32(len(content)), g.Mask.Rows}
		offset += wordSize + len(content) + wordSize
	}
	return nil
}

func encodeFrame(positions []int64) ([]byte, error) {
	bitmap := roaring64.New()
	for _, position := range positions {
		bitmap.Add(uint64(position))
	}
	bitmap.RunOptimize()
	encoded, err := bitmap.ToBytes()
	content := append([]byte(magic), encoded...)
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(content)), err
}

// frameAt returns the magic number and the bitmap of the frame at an offset.
func frameAt(file []byte, offset int) ([]byte, error) {
	if offset < 1 || offset+2*wordSize > len(file) || file[0] != fileVersion {
		return nil, errors.New("it has no vector where one should be")
	}
	size, rest := int(binary.BigEndian.Uint32(file[offset:])), file[offset+wordSize:]
	if size > len(rest)-wordSize || crc32.ChecksumIEEE(rest[:size]) != binary.BigEndian.Uint32(rest[size:]) || !bytes.HasPrefix(rest[:size], []byte(magic)) {
		return nil, errors.New("a vector's checksum does not match")
	}
	return rest[:size], nil
}

// positions decodes the vector from its file.
func (v *vector) positions(file []byte) (positions []int64, _ error) {
	content, err := frameAt(file, int(v.Offset))
	if err != nil {
		return nil, err
	}
	bitmap := roaring64.New()
	if err := bitmap.UnmarshalBinary(content[len(magic):]); err != nil {
		return nil, err
	}
	if len(content) != int(v.Size) || bitmap.GetCardinality() != uint64(v.Rows) {
		return nil, errors.New("a vector is not as the log describes it")
	}
	for _, position := range bitmap.ToArray() {
		positions = append(positions, int64(position))
	}
	return positions, nil
}

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// z85 writes each four bytes as five digits in base 85.
func z85(id uuid.UUID) string {
	var text [20]byte
	for w := range 4 {
		word := binary.BigEndian.Uint32(id[4*w:])
		for i := 4; i >= 0; i-- {
			text[5*w+i], word = z85Digits[word%85], word/85
		}
	}
	return string(text[:])
}

// key names the vector's file.
func (v *vector) key() string {
	var id uuid.UUID
	text := strings.TrimPrefix(v.Name, vectorFolder)
	for w := range min(len(text)/5, 4) {
		var word uint32
		for _, digit := range []byte(text[5*w:][:5]) {
			word = word*85 + uint32(strings.IndexByte(z85Digits, digit))
		}
		binary.BigEndian.PutUint32(id[4*w:], word)
	}
	return vectorKey(id)
}
