package frame

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
)

func TestEveryDamageIsNoticed(t *testing.T) {
	payload := bytes.Repeat([]byte("a row, "), 20)
	for _, codec := range []Codec{Plain, Fast, Small} {
		framed := Append([]byte("before"), codec, payload)[len("before"):]
		if got, err := Open(framed); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("codec %d: got %q, %v", codec, got, err)
		}
		for i := range framed {
			flipped := bytes.Clone(framed)
			flipped[i] ^= 0x10
			for _, damaged := range [][]byte{flipped, framed[:i], append(bytes.Clone(framed), framed[:i+1]...)} {
				if _, err := Open(damaged); err == nil {
					t.Fatalf("codec %d: %x is accepted", codec, damaged)
				}
			}
		}
	}
}

func TestNewerFormatAsksForAnUpgrade(t *testing.T) {
	framed := Append(nil, Plain, nil)[:headerSize]
	framed[len(magic)]++
	_, err := Open(binary.LittleEndian.AppendUint32(framed, Checksum(0, framed)))
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func FuzzCut(f *testing.F) {
	f.Add(Append(Append(nil, Fast, []byte("one")), Small, []byte("two")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, rest, err := Cut(data); err == nil && len(data)-len(rest) < headerSize+trailerSize {
			t.Errorf("a frame of %d bytes is accepted", len(data)-len(rest))
		}
	})
}

func TestAFrameStatesItsSizes(t *testing.T) {
	payload := bytes.Repeat([]byte("aaaaaaaa row, row, row "), 500)
	for _, codec := range []Codec{Plain, Fast, Small} {
		b := Append(nil, codec, payload)
		if size, ok := Size(b[:headerSize]); !ok || size != int64(len(b)) || PayloadSize(b) != int64(len(payload)) {
			t.Errorf("codec %d: %d bytes for %d claim to be %d for %d", codec, len(b), len(payload), size, PayloadSize(b))
		}
	}
}
