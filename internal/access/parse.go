package access

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A slip can put a token anywhere in the text, even where a name belongs. So no error here quotes any of it.

const example = `support: {token: "…", read: [orders], hide: {orders: [card]}}`

var (
	tokenName    = regexp.MustCompile(`^[A-Za-z0-9_.@-]{1,64}$`)
	tablePattern = regexp.MustCompile(`^[A-Za-z0-9_*-]{1,200}$`)
	bearerToken  = regexp.MustCompile(`^[!-+\--~]+$`)
)

// Entry is one name in LAKE_ACCESS.
type Entry struct {
	*Grant
	// Tokens has several while one is being rotated.
	Tokens []string
}

func problem(line int, format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, "LAKE_ACCESS, line %d: %s", line, fmt.Sprintf(format, args...))
}

// Parse reads the YAML of LAKE_ACCESS. taken holds the tokens of the other settings.
func Parse(text string, taken []string) ([]Entry, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	root, err := decode(text)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	taken = slices.Clone(taken)
	err = eachMember(root, "write a line for each token, such as "+example+", or {} for none. For a file, set LAKE_ACCESS_FILE", func(key, value *yaml.Node) error {
		if !tokenName.MatchString(key.Value) || strings.HasPrefix(key.Value, "LAKE_") {
			return problem(key.Line, "a token's name has 1 to 64 letters, digits, _, -, . or @, and does not start with LAKE_: choose another")
		}
		entry, err := readEntry(key, value)
		for _, token := range entry.Tokens {
			if err == nil && (slices.Contains(taken, token) || token == key.Value) {
				err = problem(key.Line, "the token is also another's, or is its own name: make a new one, as with openssl rand -hex 32")
			}
			taken = append(taken, token)
		}
		entries = append(entries, entry)
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func decode(text string) (*yaml.Node, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, problem(1, "there are only comments: write a line such as %s, or {} for no tokens", example)
	}
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) {
			return document.Content[0], nil
		}
	}
	if err == nil {
		return nil, problem(second.Line, "a second document begins: remove the ---")
	}
	return nil, problem(faultyLine(text), `this is not YAML: close each bracket and quote, and put tokens and patterns such as "*" in quotes, as in %s`, example)
}

// faultyLine finds the line after the longest beginning that is YAML. The parser itself names none for some faults, and a neighbour for others.
func faultyLine(text string) int {
	lines := strings.SplitAfter(text, "\n")
	for n := len(lines) - 1; n > 0; n-- {
		if yaml.Unmarshal([]byte(strings.Join(lines[:n], "")), new(yaml.Node)) == nil {
			return n + 1
		}
	}
	return 1
}

func readEntry(name, node *yaml.Node) (Entry, error) {
	e := Entry{Grant: &Grant{Name: name.Value}}
	err := eachMember(node, "give the name its settings, as in "+example, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "token":
			e.Tokens, err = readList(value, bearerToken, "a token is ASCII text with no space or comma: make one with openssl rand -hex 32, and put it in quotes")
		case "read":
			e.read, err = readPatterns(value)
		case "write":
			e.write, err = readPatterns(value)
		case "hide":
			e.hide, err = readHide(value)
		default:
			err = problem(key.Line, "a setting is unknown: use token, read, write and hide, each with a space after its colon")
		}
		return err
	})
	switch {
	case err != nil:
		return e, err
	case len(e.Tokens) == 0:
		return e, problem(name.Line, `the name has no token: add token: "…"`)
	case len(e.read)+len(e.write) == 0:
		return e, problem(name.Line, "the token may do nothing: list tables in read or write")
	}
	for _, h := range e.hide {
		if len(e.read) == 0 || h.table != "" && !slices.ContainsFunc(e.read, func(p *regexp.Regexp) bool { return anyCase(p).MatchString(h.table) }) {
			return e, problem(h.line, "hide names a table that the token does not read: correct the name, or add the table to read")
		}
	}
	return e, nil
}

func anyCase(p *regexp.Regexp) *regexp.Regexp { return regexp.MustCompile("(?i)" + p.String()) }

const patternRemedy = `write tables as a list of their names in the lake, with * for any characters, such as [orders, "ticket*"]`

func readPatterns(node *yaml.Node) (patterns []*regexp.Regexp, _ error) {
	texts, err := readList(node, tablePattern, patternRemedy)
	for _, text := range texts {
		patterns = append(patterns, wildcard("", text))
	}
	return patterns, err
}

var columnName = regexp.MustCompile(`^[^*]+$`)

func readHide(node *yaml.Node) (hide []hiding, _ error) {
	const remedy = "hide takes a list of whole column names for each table, such as hide: {orders: [card]}"
	err := eachMember(node, remedy, func(key, value *yaml.Node) error {
		columns, err := readList(value, columnName, remedy)
		if err != nil || len(columns) == 0 || !tablePattern.MatchString(key.Value) {
			return problem(key.Line, remedy)
		}
		// On some file systems, a name in another case opens the same table.
		h := hiding{tables: wildcard("(?i)", key.Value), columns: columns, line: key.Line}
		if !strings.Contains(key.Value, "*") {
			h.table = key.Value
		}
		hide = append(hide, h)
		return nil
	})
	return hide, err
}

// readList takes one value for a list of one.
func readList(node *yaml.Node, valid *regexp.Regexp, remedy string) (texts []string, _ error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	for _, item := range items {
		value := resolve(item)
		if value.Kind != yaml.ScalarNode || value.ShortTag() == "!!null" || !valid.MatchString(value.Value) {
			return nil, problem(item.Line, "%s", remedy)
		}
		texts = append(texts, value.Value)
	}
	return texts, nil
}

func eachMember(node *yaml.Node, remedy string, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return problem(node.Line, "%s", remedy)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolve(pair[0])
		if seen[key.Value] {
			return problem(pair[0].Line, "a name comes twice: keep one, or join them")
		}
		seen[key.Value] = true
		if err := visit(key, resolve(pair[1])); err != nil {
			return err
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
