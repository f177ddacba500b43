package table

import (
	"context"
	"errors"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// damageLife is how long an object counts as damaged if nothing reads it again. The fault may have been on the way from the store.
const damageLife = time.Hour

// sighting is the last damage that this replica met.
type sighting struct {
	*blob.DamageError
	at time.Time
}

func (t *Table) noteDamage(err error) {
	if damage, ok := errors.AsType[*blob.DamageError](err); ok {
		t.damage.Store(&sighting{damage, t.Now()})
	}
}

// KnownDamage returns the last damage that Explain was told of, unless the object has been restored or s no longer needs it.
// It makes one request if there is such damage, and otherwise none.
func (t *Table) KnownDamage(ctx context.Context, s *state.State) error {
	seen := t.damage.Load()
	if seen == nil {
		return nil
	}
	if s.Needs()[seen.Object] {
		object, err := t.Blobs.Stat(ctx, seen.Object)
		switch {
		case errors.Is(err, storage.ErrNotFound):
			return t.Explain(ctx, blob.ReadFailure(seen.Object, err))
		case err != nil:
			return blob.ReadFailure(seen.Object, err)
		case seen.Cause != nil && !object.Modified.After(seen.at) && t.Now().Sub(seen.at) < damageLife:
			return seen.DamageError
		}
	}
	t.damage.CompareAndSwap(seen, nil)
	return nil
}
