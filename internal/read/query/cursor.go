package query

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"reflect"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// A cursor is base64url of a CRC-32 and an envelope in JSON. It holds all that its
// query needs, so any replica can go on from it. The checksum is against accidents:
// a cursor grants nothing, and its content is checked like any other input.
type envelope[T any] struct {
	// Kind is the reader that made it. A reader whose state changes shape takes a new one.
	Kind  string `json:"c"`
	Table string `json:"t"`
	// ID is the table's. A cursor of the first release has none.
	ID    uint64 `json:"id,omitempty"`
	State T      `json:"s"`
}

var cursorEncoding = base64.RawURLEncoding.Strict()

func encodeCursor(kind, table string, id uint64, state any) string {
	body, _ := json.Marshal(envelope[any]{kind, table, id, state})
	return cursorEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...))
}

// openAt opens a table, which the caller need not name if there is a cursor, and fills in state from that.
// reached, if not nil, points to a commit in state. It shows a cursor with no ID to be an earlier table's.
func openAt(ctx context.Context, l *lake.Lake, cursor, kind, name string, state any, reached *lakefmt.Instant) (*lake.Table, *lake.View, error) {
	if cursor == "" {
		return open(ctx, l, name)
	}
	e, err := decodeCursor(cursor, kind, name, state)
	if err != nil {
		return nil, nil, err
	}
	table, view, err := open(ctx, l, e.Table)
	if err == nil && (e.ID != 0 && e.ID != view.ID() || e.ID == 0 && reached != nil && view.Predates(*reached)) {
		err = errRebuilt(e.Table)
	}
	return table, view, err
}

func errRebuilt(table string) error {
	return lakefmt.Errorf(lakefmt.ErrConflict, "table %s has been rebuilt under its name, and this reader's place is in the earlier table: "+
		"discard what was read from that, and start again without the cursor", table)
}

func decodeCursor(text, kind, table string, state any) (e envelope[json.RawMessage], err error) {
	damaged := invalid("cursor is damaged: pass it exactly as an answer gave it")
	raw, err := cursorEncoding.DecodeString(text)
	if err != nil || len(raw) < crc32.Size || binary.BigEndian.Uint32(raw) != crc32.ChecksumIEEE(raw[crc32.Size:]) {
		return e, damaged
	}
	switch {
	case json.Unmarshal(raw[crc32.Size:], &e) != nil:
		return e, damaged
	case e.Kind != kind:
		return e, invalid("cursor goes on with %.20s, not with %s: pass it where it came from", e.Kind, kind)
	case cmp.Or(table, e.Table) != e.Table:
		return e, invalid("cursor belongs to table %.200q, not to %.200q: pass one that this table gave", e.Table, table)
	case json.Unmarshal(e.State, state) != nil:
		return e, damaged
	}
	return e, nil
}

// agree lets a parameter be repeated beside a cursor, but not changed. A zero value was not given.
func agree[T any](name string, given, carried T) error {
	if reflect.ValueOf(given).IsZero() || reflect.DeepEqual(given, carried) {
		return nil
	}
	return invalid("%s differs from the query that the cursor carries: leave out %s, or start again without the cursor", name, name)
}

// isSet reads a parameter that is false unless given.
func isSet(flag *bool) bool { return flag != nil && *flag }
