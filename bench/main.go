// Command bench measures cdclake beside DuckLake, delta-rs and Spark with Hudi. docs/performance.md gives the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/internal/testbed"
)

var suites = []struct {
	name string
	run  func(*bench) ([]figure, error)
}{
	{"folder", inFolder((*bench).course)},
	{"minio", onMinIO((*bench).course)},
	{"arrow", inFolder((*bench).arrow)},
	{"arrow-minio", onMinIO((*bench).arrow)},
	{"sustained", inFolder((*bench).sustained)},
	{"sustained-minio", onMinIO((*bench).sustained)},
	{"latency", (*bench).latency},
	{"replicas", (*bench).replicas},
	{"memory", (*bench).memory},
	{"awkward", (*bench).awkward},
	{"tables", (*bench).tables},
	{"modes", (*bench).modes},
	{"iceberg", (*bench).iceberg},
	{"zorder", (*bench).zorder},
	{"erase", (*bench).erase},
	{"storage", (*bench).storage},
	{"tpch", (*bench).tpch},
	{"views", (*bench).views},
	{"nexmark", (*bench).nexmark},
	{"sync-copy", (*bench).syncCopy},
	{"sync-backlog", (*bench).syncBacklog},
	{"sync-latency", (*bench).syncLatency},
	{"cost", costSuite("TestCostOfOneTable")},
	{"cost-merge-on-read", costSuite("TestCostOfMergeOnRead")},
	{"cost-copy-on-write", costSuite("TestCostOfCopyOnWrite")},
	{"cost-tables", costSuite("TestCostOfFiftyTables")},
	{"cost-idle", costSuite("TestCostOfAnIdleTable")},
	{"cost-followers", costSuite("TestCostOfFollowers")},
}

// A bench is what the suites share.
type bench struct {
	scale    float64
	peers    []string
	variants []string
	queries  []string
	kinds    []string
	// shapes, budgets in MiB and times choose the runs of the awkward suite.
	shapes         []string
	budgets, times []int
	binary         string
	// baseline is another build of cdclake to compare with, or empty.
	baseline string
	// dir is emptied after each suite.
	dir string
}

func main() {
	log.SetFlags(log.Ltime)
	var names []string
	for _, suite := range suites {
		names = append(names, suite.name)
	}
	var b bench
	only := listFlag("only", "the suites to run", names)
	peers := listFlag("peers", "the peers to run", allPeers)
	variants := listFlag("variants", "the workloads of the memory suite", []string{"standard", "uuid", "even", "schemas", "no-disk"})
	queries := listFlag("queries", "the queries of the nexmark suite", nexmarkNames())
	kinds := listFlag("kinds", "the views of the views suite", viewNames())
	var shapeNames []string
	for _, s := range shapes {
		shapeNames = append(shapeNames, s.name)
	}
	picked := listFlag("shapes", "the inputs of the awkward suite", shapeNames)
	b.budgets, b.times = []int{128, 512}, []int{1, 10}
	numbersFlag(&b.budgets, "budgets", "its values of LAKE_MEMORY, in MiB")
	numbersFlag(&b.times, "times", "its sizes, as multiples of each input")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the number of rows and the size of large batches")
	flag.StringVar(&b.baseline, "baseline", "", "path of another cdclake binary, such as the last release, to run beside this one")
	out := flag.String("out", filepath.Join("build", "bench"), "folder for results.json and chart.svg; suites that are not run keep their results")
	scratch := flag.String("scratch", os.TempDir(), "folder for the tables, on the disk to be measured")
	flag.Parse()
	if b.scale <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	b.peers, b.variants, b.shapes, b.queries, b.kinds = *peers, *variants, *picked, *queries, *kinds
	if err := b.run(*only, *scratch, *out); err != nil {
		log.Fatal(err)
	}
}

// listFlag defines a flag that picks some of the choices, and by default all.
func listFlag(name, usage string, choices []string) *[]string {
	picked := choices
	flag.Func(name, fmt.Sprintf("%s (default %s)", usage, strings.Join(choices, ",")), func(text string) error {
		picked = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		for _, word := range picked {
			if !slices.Contains(choices, word) {
				return fmt.Errorf("%s is not among %s", word, strings.Join(choices, ", "))
			}
		}
		return nil
	})
	return &picked
}

// numbersFlag defines a flag that replaces a list of numbers.
func numbersFlag(list *[]int, name, usage string) {
	flag.Func(name, fmt.Sprintf("%s (default %v)", usage, *list), func(text string) error {
		*list = nil
		for word := range strings.SplitSeq(text, ",") {
			n, err := strconv.Atoi(word)
			if err != nil || n < 1 {
				return fmt.Errorf("%q is not a whole number above zero", word)
			}
			*list = append(*list, n)
		}
		return nil
	})
}

func (b *bench) run(only []string, scratch, out string) error {
	scratch, err := os.MkdirTemp(scratch, "cdclake-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if scratch, err = filepath.Abs(scratch); err != nil {
		return err
	}
	// On ext4 with no journal, creating a file walks past every inode that was lately freed near it, so the first system
	// would pay for the run before. This flag has each suite's folder placed afresh. Other file systems refuse it, and need none.
	_ = exec.Command("chattr", "+T", scratch).Run()
	if b.binary, err = testbed.Build(scratch); err != nil {
		return err
	}
	for _, suite := range suites {
		if !slices.Contains(only, suite.name) {
			continue
		}
		if b.dir, err = os.MkdirTemp(scratch, suite.name); err != nil {
			return err
		}
		figures, err := suite.run(b)
		if err != nil {
			return fmt.Errorf("%s: %w", suite.name, err)
		}
		result := result{Machine: machine(), Scale: b.scale, Figures: figures}
		result.print(os.Stdout, suite.name)
		if err := save(out, suite.name, result); err != nil {
			return err
		}
		log.Printf("saved in %s", filepath.Join(out, "results.json"))
		if err := os.RemoveAll(b.dir); err != nil {
			return err
		}
	}
	return nil
}

// The workload at full size.
const (
	tableRows    = 1_000_000
	loadBatch    = 50_000
	largeBatch   = 10_000
	largeCommits = 10
	smallBatch   = 100
	smallCommits = 20

	// The long runs leave ten commits and two above their 99th percentiles.
	longSmallCommits = 1000
	longLargeCommits = 200
)

func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), min(n, smallBatch)) }
