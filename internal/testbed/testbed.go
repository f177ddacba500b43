// Package testbed runs real programs on loopback for the conformance suite,
// the end-to-end tests and the benchmark: cdclake itself, MinIO, PostgreSQL, Kafka and other engines.
package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// installed caches the results of Part, so that a timed restart does not include a run of the installer.
var installed sync.Map

// Part returns the folder of a part that scripts/install-parts knows, and installs it if need be.
func Part(name string) (string, error) {
	if folder, ok := installed.Load(name); ok {
		return folder.(string), nil
	}
	cmd := exec.Command(filepath.Join(Root(), "scripts", "install-parts"), name)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	folder := filepath.Join(strings.TrimSpace(string(out)), name)
	installed.Store(name, folder)
	return folder, nil
}

// Build compiles cdclake into dir and returns the binary's path. It has SQL only if that is among the tags.
func Build(dir string, tags ...string) (string, error) {
	binary := filepath.Join(dir, "cdclake")
	cmd := exec.Command("go", "build", "-tags", strings.Join(tags, ","), "-o", binary, "./cmd/cdclake")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build cdclake: %w\n%s", err, out)
	}
	return binary, nil
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Command is exec.Command with env added, and with the caller's own lake and cloud
// settings left out, so that a test can never reach a real bucket.
func Command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		family, _, _ := strings.Cut(variable, "_")
		return slices.Contains([]string{"LAKE", "HUDI", "S3", "AWS", "KAFKA", "MINIO"}, family)
	})
	cmd.Env = append(append(cmd.Env, "AWS_EC2_METADATA_DISABLED=true"), env...)
	return cmd
}
