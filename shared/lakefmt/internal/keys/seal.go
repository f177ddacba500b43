package keys

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
)

// sealedKind follows Reserved in the index key of an erased row.
const sealedKind, sealedSize = 'e', 2 + 16

// Sealer gives the index key under which an erased row keeps its positions. It is not safe for concurrent use.
type Sealer struct{ mac hash.Hash }

// NewSealer takes a table's secret, so that equal keys of two tables cannot be matched.
func NewSealer(secret []byte) Sealer { return Sealer{hmac.New(sha256.New, secret)} }

// Seal returns the keyed hash of a record key.
func (s Sealer) Seal(key []byte) []byte {
	s.mac.Reset()
	s.mac.Write(key)
	return s.mac.Sum(append(make([]byte, 0, 2+sha256.Size), Reserved, sealedKind))[:sealedSize]
}

// IsSealed reports whether Seal gave an index key.
func IsSealed(key []byte) bool {
	return len(key) == sealedSize && key[0] == Reserved && key[1] == sealedKind
}
