package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/testbed"
)

// The systems' names.
const (
	ours = "cdclake"
	// later is cdclake with publish=later, and baseline another build of it that publishes at once.
	later    = "later"
	baseline = "baseline"
	duckLake = "ducklake"
	deltaRS  = "delta-rs"
	spark    = "spark"
)

var allPeers = []string{duckLake, deltaRS, spark}

// A script runs in the Python of a part that scripts/install-parts knows.
type script struct{ part, path string }

var peerScripts = map[string]script{
	duckLake: {"duckdb", "bench/peers/ducklake.py"},
	deltaRS:  {"python", "bench/peers/delta_rs.py"},
	spark:    {"python", "bench/peers/spark_hudi.py"},
}

// A peer is a script in the peers folder. It times itself, so that handing it the bytes costs it nothing.
type peer struct {
	*testbed.Python
	script        script
	scratch, lake string
	bucket        *testbed.MinIO
}

func (p *peer) start() (err error) {
	p.Python, err = testbed.StartPythonOf(p.script.part, p.scratch, p.bucket, p.script.path)
	return err
}

func (p *peer) stop() {
	if p.Python != nil {
		p.Stop()
	}
}

func (p *peer) path(table string) string { return p.lake + "/" + table }

// measure calls a function that is wrapped in the scripts' timed.
func (p *peer) measure(function string, args map[string]string) (count int, took time.Duration, err error) {
	var answer struct {
		Seconds float64
		Count   int
	}
	err = p.Call(&answer, function, args)
	return answer.Count, time.Duration(answer.Seconds * float64(time.Second)), err
}

func (p *peer) write(function, table string, events []byte) (time.Duration, error) {
	file := filepath.Join(p.scratch, "events.json")
	if err := os.WriteFile(file, events, 0o600); err != nil {
		return 0, err
	}
	_, took, err := p.measure(function, map[string]string{"path": p.path(table), "events": file})
	return took, err
}

func (p *peer) load(table string, snapshot []byte) (time.Duration, error) {
	return p.write("load", table, snapshot)
}

func (p *peer) commit(table string, changes []byte) (time.Duration, error) {
	return p.write("commit", table, changes)
}

// publish has nothing to do: a peer's readers see each commit.
func (p *peer) publish(string) (time.Duration, error) { return 0, nil }

func (p *peer) position(table string) (position string, err error) {
	err = p.Call(&position, "position", map[string]string{"path": p.path(table)})
	return position, err
}

func (p *peer) changes(table, after string) (int, time.Duration, error) {
	return p.measure("changes", map[string]string{"path": p.path(table), "after": after})
}

func (p *peer) compact(table string) (time.Duration, error) {
	_, took, err := p.measure("compact", map[string]string{"path": p.path(table)})
	return took, err
}

func (p *peer) digest(table string) (digest workload.Digest, err error) {
	err = p.Call(&digest, "digest", map[string]string{"path": p.path(table)})
	return digest, err
}
