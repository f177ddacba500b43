package lakefmt

import (
	"errors"
	"slices"
)

// ErrForbidden means that the caller may not do this to the table. Nothing was written.
var ErrForbidden = errors.New("forbidden")

// Exposed names the columns that cannot be hidden from a reader, since cursors and the names of folders tell of their values.
func (c *Config) Exposed() []string {
	names := slices.Clone(c.Key)
	for _, field := range c.Partition {
		names = append(names, field.Name)
		if field.Source != "" {
			names = append(names, field.Source)
		}
	}
	return names
}
