//go:build e2e

package sync

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/testbed"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(console|sql)\n(.*?)^```")
	prompt    = regexp.MustCompile(`(?m)^\$ `)
)

// reader follows a page of the manual, in a folder and a database of their own.
type reader struct {
	*rig
	dir, address string
	// ours holds pairs of the page's text and what this reader has in its place.
	ours []string
	sync *testbed.Process
}

// newReader takes the binary that the pages' commands run.
func newReader(t *testing.T, binary string) *reader {
	r := &reader{rig: newRig(t, shared["postgres"]), dir: t.TempDir()}
	var err error
	r.address, err = testbed.FreeAddress()
	r.check(err)
	r.lake = filepath.Join(r.dir, "lake")
	r.ours = []string{"127.0.0.1:8080", r.address}
	programs := strings.Join([]string{filepath.Dir(binary), filepath.Dir(r.server.Client("psql").Path), os.Getenv("PATH")}, ":")
	r.env = []string{"PATH=" + programs, "HOME=" + r.dir, "DB=" + r.url}
	return r
}

func page(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(testbed.Root(), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (r *reader) shell(line string) *exec.Cmd {
	// The pages show what a terminal gets.
	cmd := testbed.Command(r.env, "sh", "-c", strings.Replace(line, "cdclake ", "cdclake -o table ", 1))
	cmd.Dir = r.dir
	return cmd
}

// read runs the commands of the console blocks, and gives the SQL blocks to DuckDB.
func (r *reader) read(text string) {
	r.Helper()
	blocks := codeBlock.FindAllStringSubmatch(text, -1)
	if len(blocks) == 0 {
		r.Fatalf("there are no commands in:\n%s", text)
	}
	for _, block := range blocks {
		if block[1] == "sql" {
			r.askDuckDB(block[2])
			continue
		}
		for _, step := range prompt.Split(block[2], -1)[1:] {
			line, shown, _ := strings.Cut(strings.NewReplacer(r.ours...).Replace(step), "\n")
			r.enter(line, shown)
		}
	}
}

func (r *reader) enter(line, shown string) {
	r.Helper()
	switch {
	case strings.HasPrefix(line, "export DB="): // It is set already, to this test's database.
	case strings.Contains(line, "--listen"):
		r.sync = r.start(r.shell("exec " + line))
		r.check(r.sync.Await(testbed.Answers("http://" + r.address + "/healthz")))
		r.awaitCut("customers", "orders")
	case strings.HasSuffix(line, "<<EOF"):
		r.run(r.shell(line + "\n" + shown))
	case strings.HasSuffix(line, "--remove"):
		r.stopSync()
		r.run(r.shell(line))
	case shown == "":
		r.run(r.shell(line))
	default:
		r.expect(line, shown)
	}
}

// expect repeats a command until it prints what the page shows, since the lake follows the database with a delay.
func (r *reader) expect(line, shown string) {
	r.Helper()
	words := regexp.QuoteMeta(strings.Join(strings.Fields(shown), " "))
	if strings.Contains(shown, "…") {
		words = strings.NewReplacer("… ", "…", " …", "…").Replace(words)
	}
	want := regexp.MustCompile(`(^| )` + strings.ReplaceAll(words, "…", ".*") + `( |$)`)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		out, err := r.shell(line).CombinedOutput()
		if err == nil && want.MatchString(strings.Join(strings.Fields(string(out)), " ")) {
			return
		}
		if time.Now().After(deadline) {
			r.Fatalf("%s: %v\n%s\nThe page shows:\n%s", line, err, out, shown)
		}
	}
}

func (r *reader) stopSync() {
	r.sync.Stop()
	r.awaitRelease()
}

func (r *reader) askDuckDB(code string) {
	r.Helper()
	store, err := testbed.StartMinIO(r.TempDir()) // The reader sets up a bucket's keys as it starts.
	r.check(err)
	defer store.Kill()
	duckdb, err := testbed.StartViewReader(testbed.DuckDB, r.dir, store)
	r.check(err)
	defer duckdb.Kill()
	var rows []row
	r.check(duckdb.Call(&rows, "snippet", map[string]string{"code": code}))
	if got := fmt.Sprint(rows); got != "[map[name:Grace spent:57.50] map[name:Ada spent:30.00] map[name:Edsger spent:8.00]]" {
		r.Errorf("%s gives %s", code, got)
	}
}

func TestTheTutorial(t *testing.T) {
	tutorial := page(t, "tutorial.md")
	installed := install(t, tutorial) // Compiling beside the other tests would starve their servers.
	t.Parallel()
	r := newReader(t, installed)
	r.read(tutorial)
	if r.value("SELECT count(*) "+ourSlots) != "0" {
		t.Error("a slot is left")
	}
}

// TestTheRecipes adds to each recipe the trouble that it starts from, or an outcome that the page does not show.
func TestTheRecipes(t *testing.T) {
	t.Parallel()
	recipes := map[string]func(r *reader, text string){
		"Undo a bad UPDATE in the database": func(r *reader, text string) {
			mistake, remedy, _ := strings.Cut(text, "The feed still has")
			r.read(mistake)
			r.ours = append(r.ours, "742", r.value("SELECT xmin FROM orders LIMIT 1"))
			r.read(remedy)
			if total := r.value("SELECT sum(total) FROM orders"); total != "95.50" {
				r.Errorf("the database's orders come to %s", total)
			}
		},
		"Undo a bad UPDATE in the lake": (*reader).read,
		"Recover from a lost slot or a failover": func(r *reader, text string) {
			r.stopSync()
			r.dropSlot()
			r.exec("DELETE FROM orders WHERE id = 101; UPDATE customers SET city = 'Paris' WHERE id = 1")
			r.fails(r.url, "--resync")
			r.read(text)
			r.expect("cdclake changes orders --key 101", "…insert…delete…")
		},
		"Erase a person": func(r *reader, text string) {
			r.read(text)
			if feed := string(r.cdclake("changes", "customers")); strings.Contains(feed, "Edsger") || !strings.Contains(feed, "Grace") {
				r.Errorf("the feed has:\n%s", feed)
			}
		},
		"Back up the lake": func(r *reader, text string) {
			r.read(text)
			r.cdclake("verify", "orders", "--lake", filepath.Join(r.dir, "backup"))
		},
		"Control the bill": func(r *reader, text string) {
			r.stopSync()
			r.read(text)
			r.expect("cdclake status orders -o json", `…"publish_every_seconds":600,…`)
		},
	}
	setup, _, _ := strings.Cut(page(t, "tutorial.md"), "\n## 3.")
	sections := strings.Split(page(t, "recipes.md"), "\n## ")[1:]
	for _, section := range sections {
		heading, text, _ := strings.Cut(section, "\n")
		follow, ok := recipes[heading]
		if !ok || len(sections) != len(recipes) {
			t.Fatalf("%q is one of %d recipes, and this test knows %d by their headings", heading, len(sections), len(recipes))
		}
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			r := newReader(t, binary)
			if strings.Contains(text, "cdclake erase") {
				r.env = append(r.env, "LAKE_LEASE=2s") // An erasure waits for four leases.
			}
			r.read(setup)
			follow(r, text)
		})
	}
}
