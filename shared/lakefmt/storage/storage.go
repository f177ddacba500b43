// Package storage is the object store beneath a lake: immutable objects under
// slash-separated keys. There is no rename, and only an [Updater] overwrites.
// The only coordination that a table needs is that one Create of a key wins.
package storage

import (
	"context"
	"errors"
	"time"
)

// A Store wraps these, so that callers choose their next move with [errors.Is].
var (
	// ErrNotFound means that no object has the key.
	ErrNotFound = errors.New("object not found")
	// ErrExists means that the key is taken, possibly by an earlier attempt of the same Create.
	ErrExists = errors.New("object already exists")
	// ErrUnavailable means that the store kept failing or timed out. A later call may succeed.
	ErrUnavailable = errors.New("store unavailable")
	// ErrDenied means that the store refused the credentials or the operation.
	ErrDenied = errors.New("access to the store denied")
	// ErrFull means that the disk or the quota is used up.
	ErrFull = errors.New("store is full")
	// ErrUnconditional means that the store lets a second Create of a key succeed.
	ErrUnconditional = errors.New("store ignores conditional writes")
)

// Store is safe for concurrent use, also by several processes. Reads and
// listings see every write and delete that returned before they began.
type Store interface {
	// Get returns a whole object.
	Get(ctx context.Context, key string) ([]byte, error)
	// GetRange returns length bytes from offset, or fewer if the object ends first.
	GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error)
	// Stat describes an object without reading it.
	Stat(ctx context.Context, key string) (Object, error)
	// Create stores an object durably and all at once, or returns ErrExists.
	// After any other error the object may or may not have been stored.
	// It starts no attempt once ctx is done.
	Create(ctx context.Context, key string, body []byte) error
	// Delete removes an object. A missing one is no error.
	Delete(ctx context.Context, key string) error
	// List returns objects in the byte order of their keys.
	List(ctx context.Context, q Listing) ([]Object, error)
}

// Object describes a stored object.
type Object struct {
	Key  string
	Size int64
	// Modified is by the store's clock, the only one that all replicas share.
	Modified time.Time
}

// Listing selects objects.
type Listing struct {
	// Folder is empty or ends in a slash.
	Folder string
	// After skips this key and all before it.
	After string
	// Limit caps the answer; zero means no cap.
	Limit int
	// Shallow reports each subfolder as one Object whose Key ends in a slash.
	Shallow bool
}
