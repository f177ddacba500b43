package mask

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A hashed value is a digest and then a check of that digest, in hex. Only the key's holder can make
// the check, so a value that has one is known to be hashed already.
const (
	checkBytes  = 8
	digestBytes = lakefmt.HashedLength/2 - checkBytes
)

// The first byte of what is signed keeps the key's three uses apart.
const (
	forDigest byte = iota
	forCheck
	forFingerprint
)

type hasher struct {
	key Secret
	mac hash.Hash
	// These are members so that no call allocates.
	use   [1]byte
	sum   [sha256.Size]byte
	value [digestBytes + checkBytes]byte
}

func newHasher(key Secret) *hasher { return &hasher{key: key, mac: hmac.New(sha256.New, []byte(key))} }

// sign returns bytes that are valid until the next call.
func (h *hasher) sign(use byte, text []byte) []byte {
	h.use[0] = use
	h.mac.Reset()
	h.mac.Write(h.use[:])
	h.mac.Write(text)
	return h.mac.Sum(h.sum[:0])
}

func (h *hasher) fingerprint() string { return hex.EncodeToString(h.sign(forFingerprint, nil)[:8]) }

func (h *hasher) append(dst, text []byte) []byte {
	digest, check := h.value[:digestBytes], h.value[digestBytes:]
	if !h.decodeHashed(text) {
		copy(digest, h.sign(forDigest, text))
		copy(check, h.sign(forCheck, digest))
	}
	return hex.AppendEncode(dst, h.value[:])
}

// decodeHashed reports whether text is a hashed value, and then leaves it in h.value.
func (h *hasher) decodeHashed(text []byte) bool {
	if !lakefmt.LooksHashed(text) {
		return false
	}
	_, err := hex.Decode(h.value[:], text)
	return err == nil && hmac.Equal(h.value[digestBytes:], h.sign(forCheck, h.value[:digestBytes])[:checkBytes])
}

// appendLast writes a star for each character but the last n. A text that has no more than those would show whole, so it is all stars.
func appendLast(dst, text []byte, n int) []byte {
	count, start := utf8.RuneCount(text), len(text)
	if count <= n {
		n = 0
	}
	for range n {
		_, size := utf8.DecodeLastRune(text[:start])
		start -= size
	}
	return append(append(dst, bytes.Repeat([]byte("*"), count-n)...), text[start:]...)
}
