package keys

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// LetterID names a dead letter by its record, so that the same record gets the same ID.
func LetterID(letter *lakefmt.DeadLetter) string {
	hash := sha256.New()
	if place := letter.Place; place.Topic != "" {
		_, _ = fmt.Fprintln(hash, place.Topic, place.Partition, place.Offset)
	}
	for bit := range paging.Bits(letter.Raw) {
		hash.Write(bit)
	}
	if len(letter.Raw) == 0 {
		hash.Write([]byte(letter.Reason))
	}
	return hex.EncodeToString(hash.Sum(nil)[:10])
}
