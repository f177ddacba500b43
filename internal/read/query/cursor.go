package query

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"reflect"
)

// A cursor is base64url of a CRC-32 and an envelope in JSON. It holds all that its
// query needs, so any replica can go on from it. The checksum is against accidents:
// a cursor grants nothing, and its content is checked like any other input.
type envelope[T any] struct {
	// Kind is the reader that made it. A reader whose state changes shape takes a new one.
	Kind  string `json:"c"`
	Table string `json:"t"`
	State T      `json:"s"`
}

var cursorEncoding = base64.RawURLEncoding.Strict()

func encodeCursor(kind, table string, state any) string {
	body, _ := json.Marshal(envelope[any]{kind, table, state})
	return cursorEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...))
}

// decodeCursor fills in state and returns the table's name, which the caller need not know.
// With no cursor it changes neither.
func decodeCursor(text, kind, table string, state any) (string, error) {
	if text == "" {
		return table, nil
	}
	damaged := invalid("cursor is damaged: pass it exactly as an answer gave it")
	raw, err := cursorEncoding.DecodeString(text)
	if err != nil || len(raw) < crc32.Size || binary.BigEndian.Uint32(raw) != crc32.ChecksumIEEE(raw[crc32.Size:]) {
		return "", damaged
	}
	var e envelope[json.RawMessage]
	switch {
	case json.Unmarshal(raw[crc32.Size:], &e) != nil:
		return "", damaged
	case e.Kind != kind:
		return "", invalid("cursor goes on with %.20s, not with %s: pass it where it came from", e.Kind, kind)
	case cmp.Or(table, e.Table) != e.Table:
		return "", invalid("cursor belongs to table %.200q, not to %.200q: pass one that this table gave", e.Table, table)
	case json.Unmarshal(e.State, state) != nil:
		return "", damaged
	}
	return e.Table, nil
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
