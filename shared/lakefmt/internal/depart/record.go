package depart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const recordFolder = ".cdclake/departed/"

// record stores a sealed table's departure, unless that has been done, and returns its time by the store's clock.
func (l *Lake) record(ctx context.Context, name string, sealed *state.State) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Lease)
	defer cancel()
	// Keys count down, so that a listing starts with the newest.
	key := fmt.Sprintf("%s%s/%019d-%016x", recordFolder, name, math.MaxInt64-int64(sealed.Instant), sealed.EntryID)
	body, err := json.Marshal(lakefmt.Departure{Audit: sealed.Audit[len(sealed.Audit)-1], ID: sealed.Table.ID, To: sealed.Seal.To})
	if err == nil {
		err = l.Store.Create(ctx, key, body)
	}
	if err != nil && !errors.Is(err, storage.ErrExists) {
		return time.Time{}, fmt.Errorf("write %s: %w", key, err)
	}
	object, err := l.Store.Stat(ctx, key)
	return object.Modified, err
}

// Departures returns the records of the tables that have left a name, newest first. A limit of zero is none.
func Departures(ctx context.Context, store storage.Store, name string, limit int) ([]lakefmt.Departure, error) {
	objects, err := store.List(ctx, storage.Listing{Folder: recordFolder + name + "/", Limit: limit})
	if err != nil {
		return nil, fmt.Errorf("look for a rename of table %s: %w", name, err)
	}
	departures := make([]lakefmt.Departure, len(objects))
	for i, object := range objects {
		body, err := store.Get(ctx, object.Key)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", object.Key, err)
		}
		if json.Unmarshal(body, &departures[i]) != nil {
			return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "%s is damaged: delete it, and if it told of a rename, route the table's source with the setting topics", object.Key)
		}
	}
	return departures, nil
}
