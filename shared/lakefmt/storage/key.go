package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// ErrBadKey means that a key or a folder could name something outside its store, or is too long for it.
var ErrBadKey = errors.New("not a valid object key")

// Admit is how a store begins a call. It refuses a context that is done, and any key but
// UTF-8 names joined by single slashes, none of them "." or ".." or holding a backslash or a NUL.
func Admit(ctx context.Context, key string) error {
	if key == "." || !fs.ValidPath(key) || strings.ContainsAny(key, "\\\x00") {
		return fmt.Errorf("%q: %w", key, ErrBadKey)
	}
	return ctx.Err()
}

// CheckRange refuses a negative offset or length.
func CheckRange(key string, offset, length int64) error {
	if offset < 0 || length < 0 {
		return fmt.Errorf("%s: cannot read %d bytes at offset %d", key, length, offset)
	}
	return nil
}

// Admit is [Admit] for a listing.
func (q Listing) Admit(ctx context.Context) error {
	if q.Folder == "" {
		return ctx.Err()
	}
	key, ok := strings.CutSuffix(q.Folder, "/")
	if !ok {
		return fmt.Errorf("folder %q does not end in a slash: %w", q.Folder, ErrBadKey)
	}
	return Admit(ctx, key)
}

// Full reports whether an answer has reached the limit.
func (q Listing) Full(answer []Object) bool { return q.Limit > 0 && len(answer) >= q.Limit }
