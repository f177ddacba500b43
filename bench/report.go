package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	seconds   = "s"
	perSecond = "events/s"
	mebibytes = "MiB"
)

// A result is one run of one suite.
type result struct {
	Machine string   `json:"machine"`
	Scale   float64  `json:"scale"`
	Figures []figure `json:"figures"`
}

// A figure is one measure of cdclake, and of the peers that have it.
type figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Later is the same with publish=later, where that was measured.
	Later float64            `json:"later,omitempty"`
	Unit  string             `json:"unit,omitempty"`
	Peers map[string]float64 `json:"peers,omitempty"`
	Goal  *goal              `json:"goal,omitempty"`
	// Phases are those of an awkward shape, whose highest peak is the value.
	Phases    []phase `json:"phases,omitempty"`
	LaterGoal *goal   `json:"later_goal,omitempty"`
}

// A goal bounds a figure or, if it names a peer, how many times faster than that peer we are.
type goal struct {
	Peer    string  `json:"peer,omitempty"`
	AtLeast float64 `json:"at_least,omitempty"`
	AtMost  float64 `json:"at_most,omitempty"`
}

func faster(times float64, peer string) *goal { return &goal{Peer: peer, AtLeast: times} }

func rate(name string, events int, took time.Duration) figure {
	return figure{Name: name, Value: float64(events) / took.Seconds(), Unit: perSecond}
}

// set stores the named system's value.
func (f *figure) set(system string, value float64) {
	switch {
	case system == ours:
		f.Value, f.Peers = value, map[string]float64{}
	case system == later:
		f.Later = value
	case value > 0:
		f.Peers[system] = value
	}
}

// lead says how many times faster than a peer a value of ours is.
func (f figure) lead(value float64, peer string) float64 {
	if f.Unit == perSecond {
		return value / f.Peers[peer]
	}
	return f.Peers[peer] / value
}

func (f figure) verdicts() string {
	var all []string
	if f.Goal != nil {
		all = append(all, f.verdict(f.Value, f.Goal))
	}
	if f.LaterGoal != nil {
		all = append(all, later+", "+f.verdict(f.Later, f.LaterGoal))
	}
	return strings.Join(all, "; ")
}

func (f figure) verdict(value float64, g *goal) string {
	met, text := value >= g.AtLeast, "at least "+quantity(g.AtLeast, f.Unit)
	switch _, ran := f.Peers[g.Peer]; {
	case ran:
		met, text = f.lead(value, g.Peer) >= g.AtLeast, fmt.Sprintf("%g× %s", g.AtLeast, g.Peer)
	case g.Peer != "":
		return fmt.Sprintf("%g× %s, which was not run", g.AtLeast, g.Peer)
	case g.AtMost > 0:
		met, text = value <= g.AtMost, "at most "+quantity(g.AtMost, f.Unit)
	}
	if met {
		return text + ": met"
	}
	return text + ": **missed**"
}

// print writes a Markdown table.
func (r result) print(w io.Writer, suite string) {
	first, heads := r.Figures[0], []string{"", ours}
	if first.Later > 0 {
		heads = append(heads, later)
	}
	var peers []string
	for _, name := range append([]string{baseline, duckDB}, allPeers...) {
		if _, ran := first.Peers[name]; ran {
			peers = append(peers, name)
		}
	}
	heads = append(append(heads, peers...), "target")
	line := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintf(w, "\n%s, at scale %g, on %s\n\n", suite, r.Scale, r.Machine)
	line(heads...)
	fmt.Fprintln(w, strings.Repeat("|---", len(heads))+"|")
	for _, f := range r.Figures {
		cells := []string{f.Name, quantity(f.Value, f.Unit)}
		if len(f.Phases) > 0 {
			cells[1] += ": " + f.describePhases()
		}
		if first.Later > 0 {
			cells = append(cells, quantity(f.Later, f.Unit))
		}
		for _, name := range peers {
			cells = append(cells, f.beside(name))
		}
		line(append(cells, f.verdicts())...)
	}
}

// beside gives a peer's value, and how many times faster we are: publishing at once, and later.
func (f figure) beside(peer string) string {
	value, ran := f.Peers[peer]
	if !ran {
		return ""
	}
	leads := quantity(f.lead(f.Value, peer), "") + "×"
	if f.Later > 0 {
		leads += ", " + quantity(f.lead(f.Later, peer), "") + "×"
	}
	return fmt.Sprintf("%s (%s)", quantity(value, f.Unit), leads)
}

// quantity rounds to three digits.
func quantity(value float64, unit string) string {
	if unit == seconds && value < 1 {
		value, unit = value*1000, "ms"
	}
	text := fmt.Sprintf("%.3g", value)
	if value >= 999.5 {
		step := math.Pow10(int(math.Log10(value)) - 2)
		text = number(int(math.Round(value/step) * step))
	}
	return strings.TrimSpace(text + " " + unit)
}

func number(n int) string { return humanize.Comma(int64(n)) }

func machine() string {
	model := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if _, rest, found := strings.Cut(string(info), "model name\t: "); found {
			model, _, _ = strings.Cut(rest, "\n")
		}
	}
	return fmt.Sprintf("%d cores of %s, %s, %s", runtime.NumCPU(), model, runtime.GOOS, runtime.Version())
}

// save puts a suite's result among the others in dir, and draws the comparison in a folder.
func save(dir, suite string, r result) error {
	file, all := filepath.Join(dir, "results.json"), map[string]result{}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", file, err)
	}
	all[suite] = r
	if text, err = json.MarshalIndent(all, "", "  "); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if suite == "folder" {
		err = os.WriteFile(filepath.Join(dir, "chart.svg"), r.chart(), 0o666)
	}
	return errors.Join(err, os.WriteFile(file, append(text, '\n'), 0o666))
}
