//go:build e2e

package deploy

import (
	"cmp"
	"debug/elf"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/internal/testbed"
)

const (
	event = `{"topic":"postgres.public.orders","partition":0,"offset":0,"key":{"order_id":7},` +
		`"value":{"op":"c","after":{"order_id":7,"status":"new"},"source":{"connector":"postgresql","lsn":10}}}`
	secret = "not-so-secret"
)

// TestEachFunctionBuildsAndAnswers takes one row through the functions, in the order of this list.
func TestEachFunctionBuildsAndAnswers(t *testing.T) {
	s, modules := readStack(t, map[string]string{"LAKE_URL": t.TempDir()}), t.TempDir()
	for _, c := range []struct{ name, method, path, body, want string }{
		{"cdc-ingestor", http.MethodPost, "/", event, `"inserted":1`},
		{"compactor", http.MethodPost, "/?force=true", "", `"orders"`},
		{"cleaner", http.MethodPost, "/", "", `"orders"`},
		{"cdc-query", http.MethodGet, "/rows?table=orders", "", `"status":"new"`},
		{"cdc-sql", http.MethodPost, "/", "SELECT sum(order_id) * 6 AS answer FROM orders", `"answer":42`},
		// Its secret is no URL, which shows that it reads that, and does not repeat it.
		{"cdc-sync", http.MethodPost, "/", "", `"the source's URL cannot be read`},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := s.Functions[c.name]
			image := readDockerfile(t, "template", f.Lang, "Dockerfile")
			source := filepath.Join(shrinkwrap(t, s, f), image.variables("ARG", f.BuildArgs)["SOURCE"])
			if f.BuildArgs["CGO_ENABLED"] == "" {
				buildWithoutDuckDB(t, image, f.BuildArgs, source, modules)
			} else {
				// With whole paths it reuses what the other tests have compiled.
				image["RUN"] = slices.DeleteFunc(image["RUN"], func(word string) bool { return word == "-trimpath" })
				build(t, image, f.BuildArgs, source)
			}
			process, url := launch(t, image, f, source)
			check(t, process.Await(testbed.Answers(url+image.variables("ENV", nil)["ready_path"])))
			if status, _ := call(t, c.method, url+c.path, cmp.Or(c.body, " "), "wrong"); status != http.StatusUnauthorized {
				t.Errorf("a wrong token got %d", status)
			}

			// The watchdog passes SIGTERM on at once, and goes on passing calls.
			check(t, syscall.Kill(process.Pid(), syscall.SIGTERM))
			check(t, process.Await(func() bool { return !testbed.Answers(url + "/readyz")() }))
			if status, body := call(t, c.method, url+c.path, c.body, "lake-write-token-"+secret); (status == http.StatusOK) == (c.name == "cdc-sync") || !strings.Contains(body, c.want) {
				t.Errorf("got %d %s, want %s in it", status, body, c.want)
			}
			if strings.Contains(process.Log(), secret) {
				t.Error(process.Errorf("a secret is in the log"))
			}
		})
	}
}

// shrinkwrap lays out a build context as `faas-cli build --shrinkwrap` does: the
// template, and in its handler folder first the handler's files and then the stack's copies.
func shrinkwrap(t *testing.T, s stack, f function) string {
	var template struct {
		Folder string `yaml:"handler_folder"`
	}
	check(t, yaml.Unmarshal([]byte(read(t, "template", f.Lang, "template.yml")), &template))
	context := t.TempDir()
	copyPath(t, filepath.Join("template", f.Lang), context)
	copyPath(t, f.Handler, filepath.Join(context, template.Folder))
	for _, path := range s.Configuration.Copy {
		copyPath(t, path, filepath.Join(context, template.Folder, path))
	}
	return context
}

func copyPath(t *testing.T, path, target string) {
	info, err := os.Stat(filepath.Join(root, path))
	check(t, err)
	if info.IsDir() {
		check(t, os.CopyFS(target, os.DirFS(filepath.Join(root, path))))
	} else {
		check(t, os.WriteFile(target, []byte(read(t, path)), 0o600))
	}
}

func environ(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

// build runs the Dockerfile's own command.
func build(t *testing.T, image dockerfile, args map[string]string, source string, env ...string) {
	words := slices.DeleteFunc(slices.Clone(image["RUN"]), func(word string) bool { return strings.HasPrefix(word, "--mount=") })
	cmd := testbed.Command(append(environ(image.variables("ARG", args)), env...), "sh", "-c", strings.Join(words, " "))
	cmd.Dir = source
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// buildWithoutDuckDB fills a module cache of its own, to see what the build fetches. The usual cache serves as its proxy.
func buildWithoutDuckDB(t *testing.T, image dockerfile, args map[string]string, source, modules string) {
	out, err := exec.Command("go", "env", "GOMODCACHE", "GOPROXY").Output()
	check(t, err)
	cache, proxy, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	build(t, image, args, source, "GOMODCACHE="+modules, "GOPROXY=file://"+cache+"/cache/download,"+proxy, "GOFLAGS=-modcacherw")
	if fetched, _ := filepath.Glob(filepath.Join(modules, "github.com", "duckdb", "*")); len(fetched) > 0 {
		t.Errorf("the build fetched %v", fetched)
	}
	binary, err := elf.Open(filepath.Join(source, "handler"))
	check(t, err)
	defer binary.Close()
	if libraries, _ := binary.ImportedLibraries(); len(libraries) > 0 {
		t.Errorf("the binary needs %v", libraries)
	}
}

// launch starts what the watchdog would, with the image's and the stack's variables and no others.
func launch(t *testing.T, image dockerfile, f function, source string) (*testbed.Process, string) {
	address, err := testbed.FreeAddress()
	check(t, err)
	variables, secrets := image.variables("ENV", f.Environment), t.TempDir()
	variables["LAKE_LISTEN"], variables["LAKE_LINGER"] = address, "1m"
	for _, name := range f.Secrets {
		variables[strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"_FILE"] = filepath.Join(secrets, name)
		text := name + "-" + secret
		if name == "lake-access" {
			text = "support: {token: " + text + ", read: [orders]}"
		}
		check(t, os.WriteFile(filepath.Join(secrets, name), []byte(text+"\n"), 0o600))
	}
	cmd := exec.Command(variables["fprocess"])
	cmd.Dir, cmd.Env = source, environ(variables)
	process, err := testbed.Start(cmd)
	check(t, err)
	t.Cleanup(process.Kill)
	return process, "http://" + address
}

func call(t *testing.T, method, url, body, token string) (int, string) {
	// Behind the watchdog a body has no length.
	request, err := http.NewRequestWithContext(t.Context(), method, url, io.MultiReader(strings.NewReader(body)))
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(answer)
}

func TestTheConnectorsImageBuildsAndTakesItsArguments(t *testing.T) {
	image, source := readDockerfile(t, "deploy", "Dockerfile"), t.TempDir()
	for line := range strings.Lines(read(t, ".dockerignore")) {
		if pattern, kept := strings.CutPrefix(strings.TrimSpace(line), "!"); kept {
			paths, err := fs.Glob(os.DirFS(root), pattern)
			check(t, err)
			for _, path := range paths {
				copyPath(t, path, filepath.Join(source, path))
			}
		}
	}
	build(t, image, nil, source)
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(read(t, "deploy", "connector.yml")), &deployment))
	for _, args := range [][]string{readCompose(t)["connector"].Command, deployment.Spec.Template.Spec.Containers[0].Args} {
		// With --help the flags are parsed, and nothing is dialled.
		out, err := testbed.Command(nil, filepath.Join(source, "cdclake"), append(args, "--help")...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--brokers") {
			t.Errorf("%v: %v\n%s", args, err, out)
		}
	}
}
