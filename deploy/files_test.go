// Package deploy holds the files for running cdclake, and checks them as far as can be done with no container engine.
package deploy

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const root = ".."

// stack has only keys that faas-cli knows, so that a misspelt one fails here. faas-cli would ignore it.
type stack struct {
	Version       string
	Provider      struct{ Name, Gateway string }
	Configuration struct{ Copy []string }
	Functions     map[string]function
}

type function struct {
	Lang, Handler, Image             string
	BuildArgs                        map[string]string `yaml:"build_args"`
	Annotations, Labels, Environment map[string]string
	Secrets                          []string
	Requests, Limits                 struct{ Memory, CPU string }
	ReadOnly                         bool `yaml:"readonly_root_filesystem"`
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, filepath.Join(path...)))
	check(t, err)
	return string(text)
}

var variable = regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}`)

// readStack expands variables as faas-cli does.
func readStack(t *testing.T, variables map[string]string) (s stack) {
	decoder := yaml.NewDecoder(strings.NewReader(variable.ReplaceAllStringFunc(read(t, "stack.yml"), func(use string) string {
		parts := variable.FindStringSubmatch(use)
		return cmp.Or(variables[parts[1]], parts[2])
	})))
	decoder.KnownFields(true)
	check(t, decoder.Decode(&s))
	return s
}

// dockerfile holds the words after each kind of instruction, in order.
type dockerfile map[string][]string

func readDockerfile(t *testing.T, path ...string) dockerfile {
	d := dockerfile{}
	for line := range strings.Lines(strings.ReplaceAll(read(t, path...), "\\\n", " ")) {
		if words := strings.Fields(line); len(words) > 0 {
			d[words[0]] = append(d[words[0]], words[1:]...)
		}
	}
	return d
}

// variables returns those of an ARG or ENV, with others laid over them.
func (d dockerfile) variables(instruction string, over map[string]string) map[string]string {
	variables := map[string]string{}
	for _, word := range d[instruction] {
		name, value, _ := strings.Cut(word, "=")
		variables[name] = value
	}
	maps.Copy(variables, over)
	return variables
}
