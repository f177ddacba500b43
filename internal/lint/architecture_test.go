package lint

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var rootedPath = regexp.MustCompile("`((?:internal|shared|functions|cmd)/[\\w/.-]+)`")

func TestTheArchitectureMapsTheTree(t *testing.T) {
	text, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range rootedPath.FindAllSubmatch(text, -1) {
		if _, err := os.Stat("../../" + string(match[1])); err != nil {
			t.Errorf("docs/architecture.md names %s, which does not exist", match[1])
		}
	}
	_, tree, _ := strings.Cut(string(text), "\n## The tree\n")
	tree, _, _ = strings.Cut(tree, "\n## ")
	named := map[string]bool{}
	for i, part := range strings.Split(tree, "`") {
		if isCode := i%2 == 1; isCode {
			named[path.Base(part)] = true
		}
	}
	eachGoFile(t, func(name string, _ []byte) {
		folder := path.Dir(name)
		if top, _, _ := strings.Cut(folder, "/"); slices.Contains([]string{"bench", "deploy", "e2e"}, top) {
			folder = top
		}
		if !named[path.Base(folder)] {
			named[path.Base(folder)] = true
			t.Errorf("the tree in docs/architecture.md lacks %s", folder)
		}
	})
}
