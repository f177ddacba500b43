package tables

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Load reads the tables file at a path, or from its YAML text. An empty source gives an empty set.
func Load(source string) (*Set, error) {
	text, name := []byte(source), "tables file"
	isPath := strings.TrimSpace(source) != "" && !strings.ContainsAny(source, "\n{") && !strings.Contains(source, ": ")
	if isPath {
		var err error
		if text, err = os.ReadFile(source); err != nil {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "read the tables file: %w", err)
		}
		name = source
	}
	set, err := parse(text)
	if err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "%s: %w", name, err)
	}
	return set, nil
}

func parse(text []byte) (*Set, error) {
	set := &Set{listed: map[string]edits{}}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return set, set.validate()
		} else if err != nil {
			return nil, fmt.Errorf("not YAML (indent with spaces, use no tab or no-break space, and quote a value that starts with *): %w", err)
		}
		if err := eachMember(document.Content[0], set.readSection); err != nil {
			return nil, err
		}
	}
}

func (s *Set) readSection(name string, value *yaml.Node) error {
	switch name {
	case "defaults":
		return eachMember(value, s.defaults.reader(""))
	case "tables":
		return eachMember(value, s.readTable)
	}
	return fmt.Errorf("unknown setting %q%s: the file has the sections defaults and tables",
		name, nearmatch.Hint(name, []string{"defaults", "tables"}))
}

func (s *Set) readTable(table string, node *yaml.Node) error {
	if err := CheckName(table); err != nil {
		return err
	}
	if _, twice := s.listed[table]; twice {
		return fmt.Errorf("table %s is listed twice", table)
	}
	var entry edits
	err := eachMember(node, func(name string, value *yaml.Node) error {
		if name == "topics" {
			return s.readTopics(table, value)
		}
		return entry.reader("")(name, value)
	})
	s.listed[table] = entry
	return cmp.Or(err, entry.checkKeyless())
}

func (s *Set) readTopics(table string, node *yaml.Node) error {
	topics, err := list(node)
	if err != nil {
		return fmt.Errorf("setting topics: %w", err)
	}
	for _, topic := range topics {
		if i := slices.IndexFunc(s.routes, func(r route) bool { return r.topic == topic && r.table != table }); i >= 0 {
			return fmt.Errorf("topic %s goes to both %s and %s: keep one", topic, s.routes[i].table, table)
		}
		s.routes = append(s.routes, newRoute(topic, table))
	}
	return nil
}

// validate checks the settings as a whole. The key may still come from the records.
func (s *Set) validate() error {
	for _, name := range append([]string{""}, s.Names()...) {
		config := s.Config(name, nil)
		if config.LacksKey() {
			config.Key = []string{"\x00"} // No setting names this column.
		}
		if err := config.Validate(); err != nil {
			if name == "" {
				return fmt.Errorf("defaults: %w", err)
			}
			return fmt.Errorf("table %s: %w", name, err)
		}
	}
	return nil
}

// lineError gives an error the line of the innermost setting that it concerns.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }

// eachMember visits a mapping in order, with those that it merges in first.
func eachMember(node *yaml.Node, visit func(name string, value *yaml.Node) error) error {
	node = resolve(node)
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return &lineError{node.Line, errors.New(`expected lines of the form "name: value"`)}
	}
	// The library's own decoding refuses repeated names, and aliases that loop or explode.
	if err := node.Decode(new(map[string]any)); err != nil {
		return &lineError{node.Line, err}
	}
	for _, merging := range []bool{true, false} {
		for pair := range slices.Chunk(node.Content, 2) {
			name, value := pair[0], resolve(pair[1])
			if merging != (name.Tag == "!!merge") {
				continue
			}
			var err error
			if merging {
				err = eachMember(value, visit)
			} else {
				err = visit(name.Value, value)
			}
			if located, ok := errors.AsType[*lineError](err); ok {
				return located
			} else if err != nil {
				return &lineError{name.Line, err}
			}
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
