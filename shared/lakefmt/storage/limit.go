package storage

// MaxKey is the most bytes that S3 allows in a key, with the store's own prefix.
const MaxKey = 1024

// prefixReserve is left for the prefix of a store that states no limit, so that its objects can be copied to a bucket.
const prefixReserve = 128

// A KeyLimiter is a store that knows how many bytes its keys may have. It refuses a longer one with [ErrBadKey].
type KeyLimiter interface{ KeyLimit() int }

// KeyLimit returns how many bytes a new key may have in a store.
func KeyLimit(store Store) int {
	if limiter, ok := store.(KeyLimiter); ok {
		return limiter.KeyLimit()
	}
	return MaxKey - prefixReserve
}

func (s *sub) KeyLimit() int     { return KeyLimit(s.store) - len(s.folder) }
func (s *counted) KeyLimit() int { return KeyLimit(s.store) }
