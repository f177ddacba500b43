package settings

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Env is where settings come from. An empty variable counts as unset.
type Env struct {
	Variables map[string]string
	// Secrets is the folder of secrets that are named in the style s3-access-key, or "".
	Secrets string
}

// Environ returns the process's variables, and the folder where OpenFaaS mounts secrets.
func Environ() Env {
	env := Env{Variables: map[string]string{}, Secrets: "/var/openfaas/secrets"}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env.Variables[name] = value
	}
	return env
}

// Secret is a value that prints as stars. Convert it to a string where it is used.
type Secret string

func (Secret) String() string { return "***" }

// MarshalText keeps the value out of JSON, and so out of logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// reader collects every problem, so that one failed start reports them all.
type reader struct {
	env      Env
	known    []string
	problems []error
}

func (r *reader) failf(format string, args ...any) {
	r.problems = append(r.problems, lakefmt.Errorf(lakefmt.ErrInvalid, format, args...))
}

// text returns the first of the variables that is set.
func (r *reader) text(names ...string) string {
	r.known = append(r.known, names...)
	for _, name := range names {
		if value := r.env.Variables[name]; strings.TrimSpace(value) != "" {
			return value
		}
	}
	return ""
}

// secret reads NAME, the file that NAME_FILE names, or the mounted secret, in that order.
func (r *reader) secret(name string) Secret { return Secret(strings.TrimSpace(r.secretText(name))) }

// secretText keeps the white space, for a secret that has lines.
func (r *reader) secretText(name string) string {
	value, path := r.text(name), r.text(name+"_FILE")
	switch {
	case value != "" && path != "":
		r.failf("%s and %s_FILE are both set: keep one", name, name)
	case path != "":
		value = r.file(name+"_FILE", path)
	case value == "" && r.env.Secrets != "":
		path = filepath.Join(r.env.Secrets, strings.ReplaceAll(strings.ToLower(name), "_", "-"))
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			value = r.file(name, path)
		}
	}
	return value
}

func (r *reader) file(name, path string) string {
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	text := string(content)
	if err != nil {
		r.failf("%s cannot be read: %w", name, err)
	} else if strings.TrimSpace(text) == "" {
		r.failf("%s names the empty file %s: write the secret into it", name, path)
	}
	return text
}

// list reads values that are separated by commas or white space.
func (r *reader) list(name string) []string { return split(r.text(name)) }

func split(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// oneOf returns one of the choices, by default the first.
func (r *reader) oneOf(name string, choices ...string) string {
	return parse(r, name, choices[0], "one of "+strings.Join(choices, ", "), func(text string) (string, bool) {
		return strings.ToLower(text), slices.Contains(choices, strings.ToLower(text))
	})
}

func (r *reader) flag(name string) bool {
	return parse(r, name, false, "true or false", func(text string) (bool, bool) {
		value, err := strconv.ParseBool(text)
		return value, err == nil
	})
}

func (r *reader) count(name string, fallback int) int {
	return parse(r, name, fallback, "a whole number above zero", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && n > 0
	})
}

func (r *reader) duration(name string, fallback, low time.Duration) time.Duration {
	return parse(r, name, fallback, "a duration such as 30s, of at least "+low.String(), func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= low
	})
}

func (r *reader) size(name string, fallback, low int64) int64 {
	return parse(r, name, fallback, "a size such as 512MiB, of at least "+humanize.IBytes(uint64(low)), func(text string) (int64, bool) {
		n, err := humanize.ParseBytes(text)
		return int64(n), err == nil && n >= uint64(low) && n <= math.MaxInt64
	})
}

func parse[T any](r *reader, name string, fallback T, want string, convert func(string) (T, bool)) T {
	text := strings.TrimSpace(r.text(name))
	if text == "" {
		return fallback
	}
	value, ok := convert(text)
	if !ok {
		r.failf("%s is %.100q: write %s", name, text, want)
		return fallback
	}
	return value
}

// refuseTypos reports variables that are nearly ours and were meant to set something that is unset.
// Others with our prefixes pass, because Kubernetes makes some for every service, such as LAKE_PORT.
func (r *reader) refuseTypos() {
	const shortest = 5 // any two shorter words are near each other
	for _, prefix := range []string{"LAKE_", "HUDI_", "S3_"} {
		var ours []string
		for _, name := range r.known {
			if rest, ok := strings.CutPrefix(name, prefix); ok {
				ours = append(ours, rest)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(r.env.Variables)) {
			rest, ok := strings.CutPrefix(name, prefix)
			if !ok || len(rest) < shortest || slices.Contains(ours, rest) {
				continue
			}
			if meant, ok := nearmatch.Closest(rest, ours); ok && r.env.Variables[prefix+meant] == "" {
				r.failf("unknown setting %s (did you mean %s?): rename or unset it", name, prefix+meant)
			}
		}
	}
}
