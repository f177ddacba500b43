//go:build conformance

package conformance

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

// All tests share these, because a JVM is slow to start and slower to warm up.
var (
	binary  string
	bucket  *testbed.MinIO
	readers []*testbed.Reader
	// viewReaders read Iceberg and Delta.
	viewReaders = map[testbed.Engine]*testbed.ViewReader{}
)

// With -short there is one release of Hudi, and a sample of the tests, so that a change is checked in minutes.
func TestMain(m *testing.M) {
	flag.Parse()
	if err := withParts(m.Run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withParts(run func() int) error {
	scratch, err := os.MkdirTemp("", "cdclake-conformance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if bucket, err = testbed.StartMinIO(filepath.Join(scratch, "minio")); err != nil {
		return err
	}
	defer bucket.Kill()
	engines := []testbed.Engine{testbed.Spark102, testbed.Spark120, testbed.HudiRS}
	if testing.Short() {
		engines = engines[1:]
	}
	for _, engine := range engines {
		reader, err := testbed.StartReader(engine, scratch, bucket)
		if err != nil {
			return err
		}
		defer reader.Stop()
		readers = append(readers, reader)
	}
	for engine := range testbed.Routes {
		if viewReaders[engine], err = testbed.StartViewReader(engine, scratch, bucket); err != nil {
			return err
		}
		defer viewReaders[engine].Stop()
	}
	if binary, err = testbed.Build(scratch); err != nil {
		return err
	}
	run() // The testing package exits with its result.
	return nil
}

// outsideSample skips a test under -short.
func outsideSample(t *testing.T) {
	if testing.Short() {
		t.Skip("it is not in the sample")
	}
}

// sample returns the cases, or under -short the first.
func sample[T any](cases ...T) []T {
	if testing.Short() {
		return cases[:1]
	}
	return cases
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
