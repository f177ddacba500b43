package debezium

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// DefaultPlaceholder is the default of the connector's unavailable.value.placeholder.
const DefaultPlaceholder = "__debezium_unavailable_value"

// Unavailable recognises the placeholder that Debezium sends for a large (TOAST) value which an
// update did not change. Each column type spells it differently. It is safe for concurrent use.
type Unavailable struct {
	// texts holds the spellings that are strings, and containers the compact JSON of the others.
	texts, containers map[string]bool
	shortest, longest int
}

// NewUnavailable works out the spellings of a placeholder, which may be given as "hex:" and its bytes.
func NewUnavailable(placeholder string) *Unavailable {
	if digits, ok := strings.CutPrefix(placeholder, "hex:"); ok {
		if b, err := hex.DecodeString(digits); err == nil {
			placeholder = string(b)
		}
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(placeholder))
	hstore := compact(map[string]string{placeholder: placeholder})
	// Java's UUID.nameUUIDFromBytes: version 3, with no namespace.
	id := uuid.UUID(md5.Sum([]byte(placeholder)))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	numbers := make([]string, len(placeholder))
	for i := range len(placeholder) {
		numbers[i] = strconv.Itoa(int(int8(placeholder[i])))
	}
	return &Unavailable{
		texts: map[string]bool{placeholder: true, encoded: true, hstore: true},
		containers: map[string]bool{
			compact([]string{placeholder}): true, compact([]string{encoded}): true, compact([]uuid.UUID{id}): true,
			"[" + strings.Join(numbers, ",") + "]": true, hstore: true,
		},
		shortest: min(len(placeholder), len(id.String())),
		// Long enough for an array with each number on an indented line of its own.
		longest: 64 * (len(placeholder) + 1),
	}
}

func compact(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // Strings always encode.
	return strings.TrimSpace(text.String())
}

func (u *Unavailable) match(v jsontape.Value) bool {
	if size := len(v.Raw()); size < u.shortest || size > u.longest {
		return false
	}
	if v.Kind() == jsontape.String {
		return u.texts[string(v.Text())]
	}
	var buffer [256]byte
	return u.containers[string(v.AppendCompact(buffer[:0]))]
}
