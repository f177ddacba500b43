package schema

import "encoding/json"

// Names is a list of names that, unlike a slice, leaves a [Column] comparable. It is the text of a JSON array.
type Names string

// NamesOf returns the list of some names.
func NamesOf(names ...string) Names {
	if len(names) == 0 {
		return ""
	}
	array, _ := json.Marshal(names) // Strings never fail.
	return Names(array)
}

// All returns the names.
func (n Names) All() (names []string) {
	_ = json.Unmarshal([]byte(n), &names) // Only the empty list fails.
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
