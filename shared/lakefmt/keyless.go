package lakefmt

import "github.com/cdclake/cdclake/shared/lakefmt/schema"

// Keyless is what an event tells a table with no key. There a Put with no Before adds a row,
// a Put with one replaces one equal row, and a Delete removes one row that equals its whole Row.
type Keyless struct {
	// Key, if set, is the row's record key, and the rest is not read. A Put then inserts or replaces that row, unless it is equal, and a Delete needs no Row.
	Key []byte

	// Before is encoded by BeforeShape.
	BeforeShape *Shape
	Before      schema.Row
	// Filler means that some values of the old row may be made up. If no row equals it, a Delete is set aside.
	Filler bool

	// The rest tells equal changes at one position from a resend of one of them.

	// Digest is a hash of the change that its resend has too. Zero stands for one of the encoded rows.
	Digest uint64
	// Alone means that no other change has its position.
	Alone bool
	// Ordinal counts the changes of a statement or a transaction from 1, or is zero.
	Ordinal int64
	// Sent is the connector's clock in nanoseconds since 1970, or zero.
	Sent int64
}
