//go:build e2e

package deploy

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

type service struct {
	Image string
	Build struct {
		Dockerfile string
		Args       map[string]string
	}
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source string }
}

// readCompose has Compose itself check and resolve the file.
func readCompose(t *testing.T) map[string]service {
	part, err := testbed.Part("compose")
	check(t, err)
	cmd := testbed.Command(nil, filepath.Join(part, "bin", "docker-compose"), "config", "--format=json")
	cmd.Dir, cmd.Stderr = root, t.Output()
	out, err := cmd.Output()
	check(t, err)
	var project struct{ Services map[string]service }
	check(t, json.Unmarshal(out, &project))
	return project.Services
}

var pinned = regexp.MustCompile(`:(RELEASE\.)?\d+[.-]\d+`)

func TestComposeIsPinnedCheckedAndOnLoopback(t *testing.T) {
	services := readCompose(t)
	for name, s := range services {
		images := []string{s.Image}
		if s.Build.Dockerfile != "" {
			args := readDockerfile(t, s.Build.Dockerfile).variables("ARG", nil)
			images = []string{args["GO_IMAGE"], args["BASE_IMAGE"], cmp.Or(args["WATCHDOG_IMAGE"], args["BASE_IMAGE"])}
		}
		if slices.ContainsFunc(images, func(image string) bool { return !pinned.MatchString(image) }) {
			t.Errorf("%s is not pinned: %q", name, images)
		}
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s has a port on %q", name, port.HostIP)
			}
		}
		for _, volume := range s.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for other, need := range s.DependsOn {
			if need.Condition == "service_healthy" && !services[other].checked(t) {
				t.Errorf("%s waits for %s, which has no health check", name, other)
			}
		}
	}
}

func (s service) checked(t *testing.T) bool {
	return len(s.Healthcheck.Test) > 0 || s.Build.Dockerfile != "" && len(readDockerfile(t, s.Build.Dockerfile)["HEALTHCHECK"]) > 0
}

func TestComposeBuildsTheStacksFunctions(t *testing.T) {
	services := readCompose(t)
	for name, f := range readStack(t, nil).Functions {
		s := services[name]
		f.BuildArgs["SOURCE"] = "."
		if s.Build.Dockerfile != "template/"+f.Lang+"/Dockerfile" || !maps.Equal(s.Build.Args, f.BuildArgs) {
			t.Fatalf("%s is built with %+v", name, s.Build)
		}
		checkEnvironment(t, readDockerfile(t, s.Build.Dockerfile).variables("ENV", s.Environment))
	}
}
