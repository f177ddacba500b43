package storage

import "context"

// Range is some bytes of an object.
type Range struct{ Offset, Length int64 }

// A Gatherer is a [Store] from which many small ranges of an object come cheaper than one that covers them.
type Gatherer interface {
	Store
	// Gather is GetRange for each range in turn. The bytes are valid during the call of use, whose error ends it.
	Gather(ctx context.Context, key string, ranges []Range, use func(i int, b []byte) error) error
}
