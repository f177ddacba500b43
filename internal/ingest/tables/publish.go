package tables

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// interval is a duration whose zero differs from its absence.
func interval(node *yaml.Node) (*time.Duration, error) {
	d, err := duration(node)
	return &d, err
}

func formats(node *yaml.Node) ([]lakefmt.Format, error) {
	names, err := list(node)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(names) == 0 {
		return nil, errors.New("the list is empty, and Hudi cannot be turned off: write [hudi]")
	}
	known := []string{string(lakefmt.Hudi), string(lakefmt.Iceberg), string(lakefmt.Delta)}
	for i, name := range names {
		if names[i] = strings.ToLower(name); !slices.Contains(known, names[i]) {
			return nil, fmt.Errorf("unknown format %q%s: use some of %s", name, nearmatch.Hint(name, known), strings.Join(known, ", "))
		}
	}
	// One order for all spellings, so that none looks like a change of settings.
	var chosen []lakefmt.Format
	for _, name := range known {
		if slices.Contains(names, name) {
			chosen = append(chosen, lakefmt.Format(name))
		}
	}
	return chosen, nil
}

func toggle(node *yaml.Node) (*bool, error) {
	var on bool
	if node.Decode(&on) != nil {
		return nil, fmt.Errorf("%q is neither true nor false", node.Value)
	}
	return &on, nil
}
