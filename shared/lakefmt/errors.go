package lakefmt

import (
	"errors"
	"fmt"
)

// Errors are sorted by the caller's next move. Test for them with [errors.Is].
// Those of package storage pass through as well.
var (
	// ErrInvalid is bad input or a bad setting. Nothing was written.
	ErrInvalid = errors.New("invalid input")
	// ErrNoTable means that the table does not exist.
	ErrNoTable = errors.New("no such table")
	// ErrConflict means that the request contradicts the table's settings, schema or keys.
	ErrConflict = errors.New("conflict with the table")
	// ErrUnsupported means that a newer release has written the table: upgrade. It is an ErrConflict too.
	ErrUnsupported = Errorf(ErrConflict, "the table needs a newer release")
	// ErrRekeyed means that a reader asks for changes from before the rows were given new keys: start again. It is an ErrConflict too.
	ErrRekeyed = Errorf(ErrConflict, "the rows have new keys")
	// ErrStale means that a batch's precondition no longer holds: compute it again.
	ErrStale = errors.New("the table has moved on")
	// ErrTooLarge means that a stated limit was passed: send less at once.
	ErrTooLarge = errors.New("over a limit")
	// ErrKeyReused comes with ErrConflict, when an IdempotencyKey is known with another Digest.
	ErrKeyReused = errors.New("idempotency key reused")
	// ErrRetry means that the call ran out of time, or cannot tell whether it committed: send it again.
	ErrRetry = errors.New("try again")
	// ErrCorrupt means that a stored object is damaged or missing.
	ErrCorrupt = errors.New("table is damaged")
)

// Errorf formats an error of one of the kinds above, without adding the kind's own words.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, cause: fmt.Errorf(format, args...)}
}

type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// CleanedError means that a query reaches back past the table's retention.
type CleanedError struct {
	// Asked is the bound that was refused, and Earliest the oldest that is accepted.
	Asked, Earliest Instant
	// Setting names the retention that applies.
	Setting string
}

func (e *CleanedError) Error() string {
	return fmt.Sprintf("history at %s has been cleaned: ask from %s or later, and raise %s to keep more",
		e.Asked, e.Earliest, e.Setting)
}
