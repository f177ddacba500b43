package blob

import (
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// DamageError is an [lakefmt.ErrCorrupt] that knows its object.
type DamageError struct {
	Object string
	// Cause is nil if the object is missing.
	Cause error
}

func (e *DamageError) Error() string {
	const remedy = "restore it from a backup or an earlier version in the bucket; cdclake verify lists all damage"
	if e.Cause == nil {
		return fmt.Sprintf("%s is missing: %s", e.Object, remedy)
	}
	return fmt.Sprintf("%s is damaged (%v): %s", e.Object, e.Cause, remedy)
}

func (e *DamageError) Unwrap() error { return lakefmt.ErrCorrupt }

// Damaged blames an object for a failure to decode it. It returns nil if cause is nil.
func Damaged(object string, cause error) error {
	if cause == nil {
		return nil
	}
	if errors.Is(cause, lakefmt.ErrUnsupported) {
		return fmt.Errorf("%s: %w", object, cause)
	}
	return &DamageError{Object: object, Cause: cause}
}

// ReadFailure describes the outcome of reading an object that ought to exist.
func ReadFailure(object string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, storage.ErrNotFound):
		return &DamageError{Object: object}
	case errors.Is(err, lakefmt.ErrCorrupt):
		return Damaged(object, err)
	}
	return fmt.Errorf("read %s: %w", object, err)
}

// Missing returns the object whose absence caused err.
func Missing(err error) (object string, ok bool) {
	damage, ok := errors.AsType[*DamageError](err)
	if !ok || damage.Cause != nil {
		return "", false
	}
	return damage.Object, true
}
