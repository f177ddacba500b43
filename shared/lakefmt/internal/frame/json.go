package frame

import (
	"encoding/json"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// An Attacher is a value with byte strings that may be large, of which JSON would make several copies in memory.
// They are attached instead: they follow in a second frame.
type Attacher interface {
	// Attachments points to the byte strings. Their number must follow from the rest of the value.
	Attachments() []*[]byte
	// BareJSON is the value's JSON, which may leave out any attachment that is not empty.
	BareJSON() ([]byte, error)
}

// AppendJSON adds a frame that holds v as JSON, and for an [Attacher] one more.
func AppendJSON(dst []byte, codec Codec, v any) ([]byte, error) {
	whole, ok := v.(Attacher)
	if !ok {
		payload, err := json.Marshal(v)
		return Append(dst, codec, payload), err
	}
	var attached []byte
	for _, field := range whole.Attachments() {
		attached = AppendBytes(paging.Grow(attached, BytesSize(*field)), *field)
	}
	payload, err := whole.BareJSON()
	return Append(Append(dst, codec, payload), codec, attached), err
}

// OpenJSON reads what AppendJSON wrote. Format 1 has no attachments, so its JSON holds the byte strings.
func OpenJSON(b []byte, into any) error {
	payload, rest, err := Cut(b)
	if err == nil {
		err = json.Unmarshal(payload, into)
	}
	if err != nil || len(rest) == 0 {
		return err
	}
	bare, ok := into.(Attacher)
	if !ok {
		return errTrailing
	}
	if payload, err = Open(rest); err != nil {
		return err
	}
	attached := NewFields(payload)
	for _, field := range bare.Attachments() {
		if value := attached.Bytes(); value != nil {
			*field = value
		}
	}
	if attached.More() {
		return errors.New("it has more attachments than its JSON")
	}
	return attached.Err()
}
