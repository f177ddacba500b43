package s3

import (
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// maxPrefix leaves room for the longest object of an unpartitioned table with a short name.
const maxPrefix = storage.MaxKey - 128

// KeyLimit implements [storage.KeyLimiter].
func (s *Store) KeyLimit() int { return storage.MaxKey - len(s.prefix) }

// checkLength refuses a key before it is sent, since the answer to a HEAD would not say what is wrong.
func (s *Store) checkLength(key string) error {
	if len(key) > s.KeyLimit() {
		return fmt.Errorf("%.100q has %d bytes with its prefix, and S3 allows %d: %w", key, len(s.prefix)+len(key), storage.MaxKey, storage.ErrBadKey)
	}
	return nil
}
