package tables

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// mask adds to the masks so far, so that a table's entry adds to the defaults.
func mask(node *yaml.Node) (func(*config), error) {
	if node.Kind != yaml.MappingNode {
		return nil, errors.New("give each column its mask, as in {ssn: drop, email: hash}")
	}
	masks := lakefmt.Masks{}
	err := eachMember(node, func(column string, value *yaml.Node) error {
		text, err := choice[string](value)
		m := lakefmt.Mask(strings.Join(strings.Fields(text), ""))
		switch column = strings.TrimSpace(column); {
		case err != nil || !m.IsValid():
			return fmt.Errorf("setting mask.%s is %.40q%s: write drop, blank, hash, keep_last(N) with N from 1, or none",
				column, text, nearmatch.Hint(text, []string{"drop", "blank", "hash", "keep_last(4)", "none"}))
		case masks.Of(column) != "":
			return fmt.Errorf("setting mask names %q twice: keep one. Case does not count", column)
		}
		masks[column] = m
		return nil
	})
	return func(c *config) { c.Mask = c.Mask.With(masks) }, err
}

// masks returns those that the settings give, or nil if they do not mention any.
func (e edits) masks() lakefmt.Masks {
	if len(e) == 0 {
		return nil
	}
	var c config
	e.apply(&c)
	return c.Mask
}

// Masks returns a table's masks. Its stored ones stay, unless its own entry has the setting.
func (s *Set) Masks(name string, stored *lakefmt.Config) lakefmt.Masks {
	var had lakefmt.Masks
	if stored != nil {
		had = stored.Mask
	}
	defaults := s.defaults.masks()
	if stored != nil && stored.Source == ViewSource {
		defaults = nil
	}
	masks := had.Tightened(defaults)
	if own := s.listed[name].masks(); own != nil {
		masks = defaults.With(own)
	}
	if len(masks) > 0 || len(had) > 0 {
		return masks
	}
	return nil
}

// HasMasks reports whether the file masks a column of any table.
func (s *Set) HasMasks() bool {
	for _, entry := range s.listed {
		if len(entry.masks().Hidden()) > 0 {
			return true
		}
	}
	return len(s.defaults.masks().Hidden()) > 0
}
