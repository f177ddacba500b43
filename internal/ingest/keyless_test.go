package ingest_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/internal/ingest"
)

// keylessSource is a database table with no key, and the connector that reads its log into a topic.
type keylessSource struct {
	*rand.Rand
	// With gtids, up to three statements are one transaction.
	mysql, gtids bool
	// rows is the model: a multiset.
	rows []string
	// log holds the streamed changes since the last snapshot, each up to the connector's clock.
	log      []string
	position int
	micros   int64
	topic    [][]ingest.Record
}

func (s *keylessSource) row() string {
	return fmt.Sprintf(`{"a":%d,"b":%s}`, s.IntN(3), []string{`"x"`, `"y"`, "null"}[s.IntN(3)])
}

func (s *keylessSource) event(op, before, after, snapshot string, row int) string {
	position := fmt.Sprintf(`"connector":"postgresql","schema":"public","lsn":%d`, s.position)
	if s.mysql {
		position = fmt.Sprintf(`"connector":"mysql","server_id":1,"file":"binlog.000001","pos":%d,"row":%d`, s.position, row)
	}
	time := s.position
	if s.gtids {
		time = s.position / 300
		position += fmt.Sprintf(`,"gtid":"3e11fa47-71ca-11e1-9e33-c80aa9429562:%d"`, time+1)
	}
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"name":"shop","db":"app","table":"t","ts_ms":%d,"snapshot":%q,%s}`,
		op, cmp.Or(before, "null"), cmp.Or(after, "null"), 1700000000000+time, snapshot, position)
}

func (s *keylessSource) emit(event string) {
	s.micros += 40
	p := s.IntN(len(s.topic))
	value := fmt.Appendf(nil, `%s,"ts_us":%d}`, event, s.micros)
	s.topic[p] = append(s.topic[p], ingest.Record{Topic: "t", Partition: int32(p), Offset: int64(len(s.topic[p])), Value: value})
}

func (s *keylessSource) change(op, before, after string, row int) {
	s.log = append(s.log, s.event(op, before, after, "false", row))
	s.emit(s.log[len(s.log)-1])
}

func (s *keylessSource) snapshot() {
	s.log = nil
	for i, row := range s.rows {
		s.emit(s.event("r", "", row, map[bool]string{true: "last", false: "true"}[i == len(s.rows)-1], 0))
	}
}

// step runs one statement, or has the connector restart. Partitions keep no order between them, so only one gets all kinds.
func (s *keylessSource) step() {
	s.position += 100
	switch roll, single := s.IntN(20), len(s.topic) == 1; {
	case roll < 8 || len(s.rows) == 0:
		for row := range 1 + s.IntN(5) {
			s.rows = append(s.rows, s.row())
			s.change("c", "", s.rows[len(s.rows)-1], row)
		}
	case roll < 12:
		i, after := s.IntN(len(s.rows)), s.row()
		s.change("u", s.rows[i], after, 0)
		s.rows[i] = after
	case roll < 16:
		i := s.IntN(len(s.rows))
		s.change("d", s.rows[i], "", 0)
		s.rows = slices.Delete(s.rows, i, i+1)
	case roll < 18 && len(s.log) > 0:
		s.micros += 10e6
		for _, event := range s.log[s.IntN(len(s.log)):] {
			s.emit(event)
		}
	case roll == 18 && single:
		s.position += 300
		s.change("t", "", "", 0)
		s.rows, s.position = nil, s.position+300
	case roll == 19 && single:
		s.position += 300
		s.snapshot()
		s.position += 300
	}
}

func TestAKeylessTableIsItsSourcesMultiset(t *testing.T) {
	for seed := range uint64(36) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &keylessSource{Rand: rand.New(rand.NewPCG(seed, 0)), mysql: seed%2 == 1, gtids: seed%4 == 3, position: 50, micros: 1700000000e6}
			s.topic = make([][]ingest.Record, []int{1, 1, 3}[seed%3])
			for range s.IntN(12) {
				s.rows = append(s.rows, s.row())
			}
			s.snapshot()
			for range 40 {
				s.step()
			}
			settings := fmt.Sprintf("tables: {t: {keyless: true, columns: {a: int, b: string}, partition: %s, cdc: %s}}",
				[]string{"[]", "[b]"}[s.IntN(2)], []string{"data_before_after", "op_key_only"}[s.IntN(2)])
			f := newFixture(t, settings, ingest.Options{})
			deliver(f, s, settings)

			if got, want := f.rows("t"), slices.Sorted(slices.Values(s.rows)); !slices.Equal(got, want) {
				t.Errorf("the table has\n%s\nand the source\n%s", got, want)
			}
			if verdict, err := f.table("t").Verify(t.Context()); err != nil || len(verdict.Problems) > 0 {
				t.Errorf("verify gives %v, %v", verdict.Problems, err)
			}
		})
	}
}

// deliver sends the topic in batches of any size. At times it goes back to an earlier offset, starts a new replica, or compacts.
func deliver(f *fixture, s *keylessSource, settings string) {
	next := make([]int, len(s.topic))
	// The last partition comes first, which shows the table that there are several.
	for p, left := len(s.topic)-1, true; left; p = s.IntN(len(s.topic)) {
		if s.IntN(6) == 0 {
			next[p] = max(next[p]-s.IntN(10), 0)
		}
		batch := s.topic[p][next[p]:min(next[p]+1+s.IntN(1<<s.IntN(6)), len(s.topic[p]))]
		next[p] += len(batch)
		answer, err := f.Records(f.Context(), ingest.Request{Table: "t"}, batch)
		f.check(err)
		if answer.DeadLettered > 0 {
			f.Fatalf("a record of partition %d before offset %d was set aside", p, next[p])
		}
		switch roll := s.IntN(12); {
		case roll == 0:
			f.restart(settings)
		case roll == 1 && len(answer.Commits) > 0:
			f.upkeep("t")
		}
		left = false
		for p := range next {
			left = left || next[p] < len(s.topic[p])
		}
	}
}
