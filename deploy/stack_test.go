package deploy

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/internal/ingest/tables"
)

func TestTheStackHasEveryFunction(t *testing.T) {
	folders, err := os.ReadDir(filepath.Join(root, "functions"))
	check(t, err)
	functions := readStack(t, nil).Functions
	for _, folder := range folders {
		name := folder.Name()
		if f := functions[name]; f.Handler != "./functions/"+name || f.BuildArgs["FUNCTION"] != name || !strings.Contains(f.Image, "/"+name+":") {
			t.Errorf("%s has the handler %q, the image %q and the arguments %v", name, f.Handler, f.Image, f.BuildArgs)
		}
	}
	if len(functions) != len(folders) {
		t.Errorf("the stack has %v", slices.Sorted(maps.Keys(functions)))
	}
}

func TestFunctionsAreConfinedAndFitCommunityEdition(t *testing.T) {
	for name, f := range readStack(t, nil).Functions {
		t.Run(name, func(t *testing.T) {
			image := readDockerfile(t, "template", f.Lang, "Dockerfile")
			// Kubernetes can tell that a user is not root only from a number.
			if user, _, _ := strings.Cut(strings.Join(image["USER"], ""), ":"); !inRange(user, 1, 65534) || !f.ReadOnly || f.Limits.Memory == "" {
				t.Errorf("user %q, read-only %v, memory limit %q", user, f.ReadOnly, f.Limits.Memory)
			}
			if !inRange(f.Labels["com.openfaas.scale.min"], 1, 5) || !inRange(f.Labels["com.openfaas.scale.max"], 1, 5) {
				t.Errorf("scale labels %v", f.Labels)
			}
			if strings.Contains(f.Annotations["topic"], ",") {
				t.Errorf("several topics: %s", f.Annotations["topic"])
			}
			if !slices.Contains(f.Secrets, "lake-read-token") {
				t.Errorf("Prometheus scrapes with the read token, but the secrets are %v", f.Secrets)
			}
			if !slices.Contains(f.Secrets, "lake-access") {
				t.Errorf("it would not know the named tokens, since the secrets are %v", f.Secrets)
			}
			checkEnvironment(t, image.variables("ENV", f.Environment))
		})
	}
}

func inRange(text string, low, high int) bool {
	n, err := strconv.Atoi(text)
	return err == nil && low <= n && n <= high
}

// checkEnvironment holds a function's settings and its watchdog's to each other.
func checkEnvironment(t *testing.T, env map[string]string) {
	t.Helper()
	s, err := settings.Load(settings.Env{Variables: env})
	check(t, err)
	watchdog := func(name string) time.Duration {
		d, err := time.ParseDuration(env[name])
		check(t, err)
		return d
	}
	const gateway = time.Minute
	exec, read, write := watchdog("exec_timeout"), watchdog("read_timeout"), watchdog("write_timeout")
	if s.TimeBudget >= exec || exec >= min(read, write) || max(read, write) >= gateway {
		t.Errorf("timeouts must rise: budget %v, exec %v, read %v and write %v, gateway %v", s.TimeBudget, exec, read, write, gateway)
	}
	if s.Linger != watchdog("healthcheck_interval") || env["upstream_url"] != "http://"+s.Listen {
		t.Errorf("the handler listens at %s and lingers %v, but the watchdog has %v", s.Listen, s.Linger, env)
	}
	if env["max_inflight"] != "" {
		t.Error("max_inflight drops Kafka records and leaks slots")
	}
}

func TestTheAnnotatedTopicHasItsTable(t *testing.T) {
	ingestor := readStack(t, nil).Functions["cdc-ingestor"]
	for _, text := range []string{ingestor.Environment["LAKE_TABLES"], read(t, "deploy/compose/tables.yml")} {
		set, err := tables.Load(text)
		check(t, err)
		if got := set.Route(ingestor.Annotations["topic"]); got != "orders" {
			t.Errorf("the topic goes to %q under\n%s", got, text)
		}
	}
}

// The cron connector skips a schedule that it cannot parse, in silence.
func TestComposeRunsTheStacksSchedules(t *testing.T) {
	crontab, functions := read(t, "deploy/compose/crontab"), readStack(t, nil).Functions
	for _, name := range []string{"compactor", "cleaner", "cdc-sql", "cdc-sync"} {
		topic, schedule := functions[name].Annotations["topic"], functions[name].Annotations["schedule"]
		line := fmt.Sprintf("\n%s wget -qO- --post-data= http://gateway:8080/function/%s\n", schedule, name)
		if topic != "cron-function" || len(strings.Fields(schedule)) != 5 || !strings.Contains("\n"+crontab, line) {
			t.Errorf("%s has the topic %q and the schedule %q, and Compose has\n%s", name, topic, schedule, crontab)
		}
	}
}
