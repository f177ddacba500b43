package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

// S3 Standard's list prices in us-east-1, in dollars. A listing costs as much as a write, and a delete nothing.
const (
	writePrice    = 0.005 / 1000
	readPrice     = 0.0004 / 1000
	gibMonthPrice = 0.023

	month   = 30 * 24 * time.Hour
	dollars = "USD"
)

// costSuite runs one of the simulations in cost_test.go at the bench's scale.
// They are tests because only testing/synctest can give unchanged code a simulated clock.
func costSuite(test string) func(*bench) ([]figure, error) {
	return func(b *bench) ([]figure, error) { return b.fromTest("cost", test) }
}

// fromTest runs a test of this package, which takes the flags NAME.scale and NAME.figures.
func (b *bench) fromTest(name, test string, flags ...string) (figures []figure, _ error) {
	file := filepath.Join(b.dir, "figures.json")
	run := exec.Command("go", append([]string{"test", "./bench", "-count=1", "-timeout=30m", "-run=^" + test + "$",
		fmt.Sprintf("-%s.scale=%g", name, b.scale), fmt.Sprintf("-%s.figures=%s", name, file)}, flags...)...)
	run.Dir = testbed.Root()
	if output, err := run.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, output)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &figures)
	return figures, err
}
