//go:build e2e

package sync

import (
	"debug/buildinfo"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

const module = "github.com/cdclake/cdclake"

var installLine = regexp.MustCompile(`(?m)^go install [^#\n]*[^#\s]`)

// install runs a page's go install, and returns the binary. A repository with one commit of the checkout's files stands in for GitHub.
func install(t *testing.T, text string) string {
	line := installLine.FindString(text)
	if inReadme := installLine.FindString(page(t, "../README.md")); line == "" || line != inReadme {
		t.Fatalf("the page installs with %q, and the README with %q", line, inReadme)
	}
	bin, repository := t.TempDir(), t.TempDir()
	// The fixed date gives the same files the same version, so that Go's caches serve the next run.
	const date = "2000-01-01T00:00:00Z"
	env := []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date,
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	run := func(program string, args ...string) string {
		cmd := testbed.Command(env, program, args...)
		cmd.Dir = repository
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	run("git", "init", "--initial-branch=main")
	run("git", "--work-tree="+testbed.Root(), "add", "--all")
	run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=Snapshot")
	run("sh", "-c", line)

	// go.mod names no version of the engine's module, so Go chooses one by itself.
	binary, commit := filepath.Join(bin, "cdclake"), run("git", "rev-parse", "--short=12", "HEAD")
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range append(info.Deps, &info.Main) {
		if strings.HasPrefix(m.Path, module) && !strings.HasSuffix(m.Version, commit) {
			t.Fatalf("%s is of version %s, and not from commit %s", m.Path, m.Version, commit)
		}
	}
	return binary
}
