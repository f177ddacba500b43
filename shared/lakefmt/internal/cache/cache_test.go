package cache

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func TestObjectsDropTheLeastRecent(t *testing.T) {
	c := NewObjects(nil, 4*(objectOverhead+100))
	for part := range int64(5) {
		c.Put(Key{Part: part}, part, 100)
		c.Get(Key{Part: 0})
	}
	c.Put(Key{Part: 9}, "too large", 101)
	for part, want := range map[int64]any{0: int64(0), 1: nil, 4: int64(4), 9: nil} {
		if got := c.Get(Key{Part: part}); got != want {
			t.Errorf("part %d: got %v, want %v", part, got, want)
		}
	}
}

// rowsOf returns a commit's rows, many of which share a hash.
func rowsOf(commit int) (rows []Row) {
	for i := range 1 + commit*7%40 {
		rows = append(rows, Row{Hash: uint64(i/2) * 0x9e3779b97f4a7c15, Key: fmt.Append(nil, i), Row: fmt.Appendf(nil, "%*d", 10+5*i, commit)})
	}
	return rows
}

func fill(c *Rows, from, to int) {
	for commit := from; commit < to; commit++ {
		rows := rowsOf(commit)
		c.Put(Commit{Instant: int64(commit)}, commit%3, len(rows), slices.Values(rows))
		c.Trim()
	}
}

// kept counts the commits whose rows all come back, and fails on a wrong one.
func kept(t *testing.T, c *Rows, commits int) (whole int) {
	t.Helper()
	for commit := range commits {
		rows := rowsOf(commit)
		if !slices.ContainsFunc(rows, func(r Row) bool {
			got, version := c.Get(Commit{Instant: int64(commit)}, r.Hash, r.Key)
			if got != nil && (!bytes.Equal(got, r.Row) || version != commit%3) {
				t.Errorf("key %s of commit %d gets %q in version %d", r.Key, commit, got, version)
			}
			return got == nil
		}) {
			whole++
		}
	}
	return whole
}

func TestRowsAnswerOnlyForTheSameCommitAndKey(t *testing.T) {
	c := NewRows(nil, 1<<20, 0, "")
	fill(c, 0, 3)
	if kept(t, c, 4) != 3 {
		t.Error("it does not hold exactly what it was given")
	}
	r := rowsOf(1)[0]
	if row, _ := c.Get(Commit{Table: 9, Instant: 1}, r.Hash, r.Key); row != nil {
		t.Errorf("another table gets %q", row)
	}
	if row, _ := c.Get(Commit{Instant: 1}, r.Hash, []byte("collides")); row != nil {
		t.Errorf("another key gets %q", row)
	}
}

func TestRowsKeepToTheirBudgets(t *testing.T) {
	const memory, commits = 64 << 10, 1000 // A commit has about 1,700 bytes.
	for _, test := range []struct {
		name        string
		disk        int64
		folder      string
		least, most int
	}{
		{"no disk", 0, "", 25, 38},
		{"small disk", 128 << 10, t.TempDir(), 80, 115},
		{"disk larger than memory can index", 1 << 30, t.TempDir(), 140, 180},
		{"broken disk", 1 << 30, filepath.Join(t.TempDir(), "missing"), 25, 38},
	} {
		c := NewRows(nil, memory, test.disk, test.folder)
		fill(c, 0, commits)
		var held, stored int64
		for _, b := range c.byCommit {
			held += b.footprint() + int64(len(b.buckets))
		}
		for _, file := range c.disk.files {
			info, err := file.Stat()
			if err != nil {
				t.Fatal(err)
			}
			stored += info.Size()
		}
		left, _ := filepath.Glob(filepath.Join(test.folder, "cdclake-*"))
		if n := kept(t, c, commits); n < test.least || n > test.most || held > memory || stored > test.disk || len(left) > 0 {
			t.Errorf("%s: %d commits in %d bytes of memory and %d of disk, in the files %v", test.name, n, held, stored, left)
		}
	}
}

func TestDamageOnTheDiskIsAMiss(t *testing.T) {
	c := NewRows(nil, 16<<10, 1<<30, t.TempDir())
	fill(c, 0, 20)
	file := c.disk.files[0]
	for at := int64(5); at < file.size; at += 10 {
		if _, err := file.WriteAt([]byte("!"), at); err != nil {
			t.Fatal(err)
		}
	}
	if n := kept(t, c, 20); n != len(c.inMemory) {
		t.Errorf("%d commits come back whole, and %d are in memory", n, len(c.inMemory))
	}
}

func TestRowsCanBeReadWhileTheyMove(t *testing.T) {
	c := NewRows(nil, 32<<10, 64<<10, t.TempDir())
	var running sync.WaitGroup
	for writer := range 2 {
		running.Go(func() { fill(c, 200*writer, 200*writer+200) })
		running.Go(func() {
			for range 10 {
				kept(t, c, 400)
			}
		})
	}
	running.Wait()
	if kept(t, c, 400) < 10 {
		t.Error("too little is kept")
	}
}

func TestAStalledDiskHoldsUpNobodyElse(t *testing.T) {
	const budget = 64 << 10
	c := NewRows(nil, budget, 1<<30, t.TempDir())
	c.spilling.Lock()
	fill(c, 0, 1000)
	if c.held > budget*5/4 || kept(t, c, 1000) < 25 {
		t.Errorf("it holds %d commits in %d bytes", kept(t, c, 1000), c.held)
	}
}
