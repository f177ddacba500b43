// Package sleep waits in a way that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For reports whether the whole time passed before ctx was done.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
