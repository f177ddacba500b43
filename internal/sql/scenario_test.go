//go:build sql

package sql_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/httpapi"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

// TestScenarios runs the files in testdata. Each holds blocks of SQL, a line of dashes, and the last
// statement's rows or the error. The clock starts at 2026-03-01 12:00 and gains a minute after each block.
func TestScenarios(t *testing.T) {
	const divider = "\n----\n"
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no scenarios", err)
	}
	// The second time, even the smallest table is scanned as files.
	for i, file := range slices.Concat(files, files) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			r, blocks := newRig(t, withDisk), strings.Split(strings.TrimSpace(string(text)), "\n\n")
			if i >= len(files) {
				r.engine.FileRows = 0
			}
			for i, block := range blocks {
				script, want, _ := strings.Cut(block, divider)
				got, err := r.try(script)
				if err != nil {
					got = fmt.Sprintf("error %d: %v", httpapi.Classify(err).Status, err)
				} else if got == "" {
					got = "no rows"
				}
				blocks[i] = script + divider + got
				if got != want && !*update {
					t.Errorf("%s\n got %s\nwant %s", script, got, want)
				}
				r.clock.advance(time.Minute)
			}
			if *update && r.engine.FileRows > 0 {
				if err := os.WriteFile(file, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
