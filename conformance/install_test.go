//go:build conformance

package conformance

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

// The workspace hides a go.mod that would fail anyone who installs from the repository's URL.
func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	const module = "github.com/cdclake/cdclake"
	dir := t.TempDir()
	var env []string
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := testbed.Command(env, program, args...)
		var complaint strings.Builder
		cmd.Dir, cmd.Stderr = dir, &complaint
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, &complaint)
		}
		return strings.TrimSpace(string(out))
	}

	repository := filepath.Join(dir, "cdclake.git")
	run("git", "init", "--bare", "--initial-branch=main", repository)
	git := []string{"-C", testbed.Root(), "--git-dir=" + repository, "--work-tree=.", "-c", "user.name=cdclake", "-c", "user.email=", "-c", "commit.gpgsign=false"}
	run("git", append(git, "add", "--all")...)
	run("git", append(git, "commit", "--message=The checkout as it stands")...)

	// A module cache of its own keeps this version out of the user's, which serves the dependencies.
	env = []string{
		"GOPROXY=file://" + run("go", "env", "GOMODCACHE") + "/cache/download," + run("go", "env", "GOPROXY"),
		"GOMODCACHE=" + filepath.Join(dir, "modules"), "GOFLAGS=-modcacherw", "GOBIN=" + dir, "CGO_ENABLED=0",
		"GOPRIVATE=" + module, "GONOPROXY=" + module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	// With trimmed paths it reuses what the images' builds have compiled.
	run("go", "install", "-trimpath", module+"/cmd/cdclake@latest")

	env = []string{"LAKE_TABLES=" + ordersTable}
	installed := filepath.Join(dir, "cdclake")
	run(installed, "ingest", "orders", capturePath("orders"))
	rows := parseRows(t, strings.Split(run(installed, "rows", "orders"), "\n")...)
	check(t, difference(sorted(rows), sorted(expectedOrders(t))))
	if changes := strings.Count(run(installed, "changes", "orders", "--from", "earliest"), "\n"); changes < len(rows) {
		t.Errorf("%d changes cannot make %d rows", changes, len(rows))
	}
}
