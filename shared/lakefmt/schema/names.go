package schema

import "encoding/json"

// Names is a list of names that, unlike a slice, leaves a [Column] comparable. In JSON it is an array.
type Names struct{ array string }

// NamesOf returns the list of some names.
func NamesOf(names ...string) Names {
	if len(names) == 0 {
		return Names{}
	}
	array, _ := json.Marshal(names) // Strings never fail.
	return Names{string(array)}
}

// All returns the names.
func (n Names) All() (names []string) {
	_ = json.Unmarshal([]byte(n.array), &names) // Only the empty list fails.
	return names
}

// MarshalJSON implements [json.Marshaler].
func (n Names) MarshalJSON() ([]byte, error) { return json.Marshal(n.All()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Names) UnmarshalJSON(array []byte) error {
	var names []string
	err := json.Unmarshal(array, &names)
	*n = NamesOf(names...)
	return err
}
