package ingest_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

var shardSeeds = flag.Uint64("shard-seeds", 120, "how many histories of shards to play")

// shard is one database and its connector. It writes the lines that testdata/logs/README.md describes.
type shard struct {
	name string
	rows map[int]string
	// server numbers the primary, and transaction its last GTID.
	server, transaction, position int
	// resendable holds the lines since the last snapshot or failover.
	resendable, topic []string
	// missing means that the connector has lost its place, and sends nothing until its next snapshot.
	missing bool
}

// cluster is two shards with one clock. A row is in one of them, but for the moment in which it is copied.
type cluster struct {
	*rand.Rand
	connector string
	keyless   bool
	shards    [2]*shard
	time      int
}

func (c *cluster) line(s *shard, event string) string {
	line := fmt.Sprintf("%s name=%s topic=%[2]s t=%d", event, s.name, c.time)
	switch snapshot := event[0] == 'r'; {
	case c.connector == "pg" && snapshot:
		return fmt.Sprintf("%s lsn=%d", line, s.position)
	case c.connector == "pg":
		return fmt.Sprintf("%s lsn=%d after=%d", line, s.position, s.position-50)
	case snapshot:
		return fmt.Sprintf("%s at=1:%d server_id=0", line, s.position)
	}
	return fmt.Sprintf("%s at=1:%d server_id=%d gtid=%s%[3]d:%[5]d", line, s.position, s.server, s.name, s.transaction)
}

func (c *cluster) change(s *shard, format string, args ...any) {
	s.position, s.transaction = s.position+100, s.transaction+1
	if !s.missing {
		line := c.line(s, fmt.Sprintf(format, args...))
		s.topic, s.resendable = append(s.topic, fmt.Sprintf("%s read=%d", line, c.time)), append(s.resendable, line)
	}
}

func (c *cluster) insert(s *shard, id int, value string) {
	s.rows[id] = value
	c.change(s, "c %d %s", id, value)
}

func (c *cluster) delete(s *shard, id int) {
	c.change(s, "d %d %s", id, s.rows[id])
	delete(s.rows, id)
	if !s.missing && !c.keyless {
		line := fmt.Sprintf("x %d topic=%s", id, s.name)
		s.topic, s.resendable = append(s.topic, line), append(s.resendable, line)
	}
}

// snapshot gives the shard a row of its own first, since the snapshot of an empty table sends nothing.
func (c *cluster) snapshot(s *shard) {
	s.missing = true
	if id := 100 + slices.Index(c.shards[:], s); s.rows[id] == "" {
		c.insert(s, id, "a")
	}
	c.time += 100
	s.position, s.missing, s.resendable = s.position+100, false, nil
	for i, id := range slices.Sorted(maps.Keys(s.rows)) {
		place := map[bool]string{true: "last", false: "true"}[i == len(s.rows)-1]
		s.topic = append(s.topic, c.line(s, fmt.Sprintf("r %d %s snapshot=%s", id, s.rows[id], place)))
	}
}

func (c *cluster) step() {
	c.time += 1 + c.IntN(3)
	id, value, at := c.IntN(4), string(rune('a'+c.IntN(26))), c.IntN(2)
	if c.shards[1-at].rows[id] != "" {
		at = 1 - at
	}
	s, other := c.shards[at], c.shards[1-at]
	switch roll := c.IntN(40); {
	case roll < 2:
		c.change(s, "t")
		clear(s.rows)
	case roll < 4:
		// The next log starts a little lower or higher, or anywhere.
		c.time += 30
		s.position = []int{max(s.position-1000+c.IntN(2000), 1000), 1000 + c.IntN(1<<32)}[c.IntN(2)]
		s.server, s.transaction, s.resendable = s.server+1, 0, nil
	case roll < 7:
		c.time += 5
		for _, line := range s.resendable[c.IntN(len(s.resendable)+1):] {
			s.topic = append(s.topic, fmt.Sprintf("%s read=%d", line, c.time))
		}
	case roll < 8:
		s.missing = true
	case roll < 11 && s.missing:
		c.snapshot(s)
	case s.rows[id] == "":
		c.insert(s, id, value)
	case roll < 24:
		c.change(s, "u %d %s was=%s", id, value, s.rows[id])
		s.rows[id] = value
	case roll < 30:
		c.delete(s, id)
	case roll < 35:
		value = s.rows[id]
		c.delete(s, id)
		c.insert(other, id, value)
	default:
		c.insert(other, id, s.rows[id])
		c.time++
		c.delete(s, id)
	}
}

// history interleaves the shards' topics, of which either may lag far behind.
func (c *cluster) history() string {
	lines := []string{c.connector}
	for stretch := 1 << c.IntN(5); len(c.shards[0].topic)+len(c.shards[1].topic) > 0; {
		s := c.shards[c.IntN(2)]
		n := min(1+c.IntN(stretch), len(s.topic))
		lines, s.topic = append(lines, s.topic[:n]...), s.topic[n:]
	}
	return strings.Join(lines, "\n")
}

// Rows move between two shards, each of which fails over, is truncated, resends, and loses changes that a snapshot makes good.
func TestATableOfShardsEndsEqualToThem(t *testing.T) {
	for seed := range *shardSeeds {
		c := &cluster{Rand: rand.New(rand.NewPCG(seed, 0)), connector: []string{"pg", "mysql"}[seed%2], keyless: seed%3 == 2}
		for i, name := range []string{"east", "west"} {
			c.shards[i] = &shard{name: name, rows: map[int]string{}, server: 1, position: 1000 + c.IntN(1<<32)}
		}
		for range 5 + c.IntN(50) {
			c.step()
		}
		var want []string
		for _, s := range c.shards {
			if s.missing || len(s.topic) == 0 {
				c.snapshot(s)
			}
			for id, value := range s.rows {
				want = append(want, fmt.Sprintf(`{"id":%d,"v":%q}`, id, value))
			}
		}
		slices.Sort(want)

		key := map[bool]string{true: "keyless: true", false: "key: [id]"}[c.keyless]
		f := newFixture(t, "tables: {t: {topics: ['*'], columns: {id: int, v: string}, "+key+"}}\n", ingest.Options{})
		history := c.history()
		f.postInBatches(writeHistory(history), 1<<c.IntN(7))
		_, err := f.table("t").FinishSnapshots(t.Context(), lakefmt.FinishOptions{Force: true})
		f.check(err)
		if got := f.rows("t"); !slices.Equal(got, want) {
			t.Errorf("seed %d, %s: the table has\n%s\nand the shards\n%s\nafter\n%s", seed, key, got, want, history)
		}
		for _, notice := range f.view("t").Status().Notices {
			// Some histories have three failovers within minutes.
			if notice.Urgent && notice.Code != "logs-interleaved" {
				t.Errorf("seed %d has a warning, though the table is right: %s", seed, notice.Message)
			}
		}
	}
}
