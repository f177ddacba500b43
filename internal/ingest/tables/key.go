package tables

import (
	"errors"

	"go.yaml.in/yaml/v3"
)

// The settings key and keyless each undo the other, so that a table's entry can override the defaults.

func key(node *yaml.Node) (func(*config), error) {
	columns, err := list(node)
	return func(c *config) { c.Key, c.Keyless = columns, false }, err
}

func keyless(node *yaml.Node) (func(*config), error) {
	var on bool
	if node.Decode(&on) != nil {
		return nil, errors.New("expected true or false")
	}
	if on {
		return dropKey, nil
	}
	return func(c *config) { c.Keyless = false }, nil
}

func dropKey(c *config) { c.Key, c.Precombine, c.Keyless = nil, "", true }

// checkKeyless refuses an entry that has keyless beside a setting which that would undo.
func (e edits) checkKeyless() error {
	var keyed, keyless bool
	for _, edit := range e {
		var c config
		edit(&c)
		keyed, keyless = keyed || c.Key != nil || c.Precombine != "", keyless || c.Keyless
	}
	if keyed && keyless {
		return errors.New("setting keyless cannot go with key or precombine: keep one")
	}
	return nil
}
