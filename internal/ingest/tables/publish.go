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
	for _, name := range names {
		switch strings.ToLower(name) {
		case string(lakefmt.Hudi):
		case "iceberg", "delta":
			return nil, fmt.Errorf("this release cannot publish %s: write [hudi]", name)
		default:
			return nil, fmt.Errorf("unknown format %q%s: write [hudi]", name, nearmatch.Hint(name, []string{string(lakefmt.Hudi)}))
		}
	}
	return []lakefmt.Format{lakefmt.Hudi}, nil
}

func deltaFeed(node *yaml.Node) (func(*config), error) {
	var on bool
	if node.Decode(&on) != nil {
		return nil, fmt.Errorf("%q is neither true nor false", node.Value)
	}
	if on {
		return nil, errors.New("this release cannot publish Delta, and so no feed of it: write false, or leave it out")
	}
	return func(*config) {}, nil
}
