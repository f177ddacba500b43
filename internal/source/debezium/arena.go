package debezium

import "github.com/cdclake/cdclake/shared/lakefmt/account"

// Arena holds the bytes of many events. The zero value is ready for use, and keeps them on the heap.
type Arena struct {
	Keeper account.Keeper
	// Stored counts those bytes, and Size what else the builders hold, so that the caller can bound them.
	Stored, Size int64
}

// store returns a copy of b that lies in the arena.
func (a *Arena) store(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	a.Stored += int64(len(b))
	return a.Keeper.Keep(b)
}
