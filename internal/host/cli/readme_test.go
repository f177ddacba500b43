//go:build unix

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/cdclake/cdclake/internal/testbed"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```(sh|bash|shell|console)\n(.*?)^```")
	comment    = regexp.MustCompile(`(^|\s+)#.*`)
	ourProgram = regexp.MustCompile(`(\./)?bin/cdclake\b|go run \./cmd/cdclake\b`)
	ourAddress = regexp.MustCompile(`(localhost|127\.0\.0\.1):8080`)
	// Other tests run these programs, as far as that can be done with no network and no containers.
	otherProgram = regexp.MustCompile(`^(git|cd|go|docker|docker-compose|faas-cli) `)
	// A command that needs other servers, or never ends, can only have its flags checked.
	notHere = regexp.MustCompile(`s3a?://|postgres://|cdclake connect|--follow`)
)

// readmeCommands returns the lines of shell blocks, and those after a prompt in console blocks.
func readmeCommands(t *testing.T) (commands []string) {
	t.Helper()
	readme, err := os.ReadFile(filepath.Join(testbed.Root(), "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range shellBlock.FindAllStringSubmatch(strings.ReplaceAll(string(readme), "\\\n", " "), -1) {
		for line := range strings.Lines(block[2]) {
			line, prompted := strings.CutPrefix(line, "$ ")
			line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
			if line != "" && (prompted || block[1] != "console") {
				commands = append(commands, strings.Split(ourProgram.ReplaceAllString(line, "cdclake"), " && ")...)
			}
		}
	}
	return commands
}

// TestTheReadmesCommandsWork runs them in order in an empty folder, with this binary for the one that make builds.
func TestTheReadmesCommandsWork(t *testing.T) {
	dir, ran := t.TempDir(), 0
	address, err := testbed.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	shell := func(line string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", ourAddress.ReplaceAllString(line, address))
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		return cmd
	}
	for _, line := range readmeCommands(t) {
		_, missing := exec.LookPath(strings.Fields(line)[0])
		switch {
		case otherProgram.MatchString(line), missing != nil && strings.HasPrefix(line, "curl "):
			t.Logf("not run: %s", line)
			continue
		case line == "make demo":
			line = "cdclake demo"
		case strings.HasPrefix(line, "make "):
			line += " --dry-run -C " + shellescape.Quote(testbed.Root())
		case notHere.MatchString(line), strings.HasPrefix(line, "cdclake sql") && !hasSQL():
			line += " --help"
		case strings.HasPrefix(line, "cdclake serve"):
			serve(t, shell("exec "+strings.TrimSuffix(line, "&")+" --listen "+address), address)
			continue
		}
		line = strings.Replace(line, "curl ", "curl --fail --silent --show-error ", 1)
		if output, err := shell(line).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", line, err, output)
		}
		ran++
	}
	if ran == 0 {
		t.Error("the README has no commands")
	}
}

func serve(t *testing.T, cmd *exec.Cmd, address string) {
	t.Helper()
	process, err := testbed.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	if err := process.Await(testbed.Answers("http://" + address + "/healthz")); err != nil {
		t.Fatal(err)
	}
}

func hasSQL() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "-tags" && strings.Contains(s.Value, "sql") })
}
