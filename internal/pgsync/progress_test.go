package pgsync

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func randomLog(random *rand.Rand) (log []origin) {
	for commit := postgres.LSN(1); commit <= 12; commit++ {
		for ordinal := range uint64(1 + random.IntN(4)) {
			log = append(log, origin{place: place{commit, ordinal + 1}})
		}
	}
	return log
}

// Rounds take any transactions and any first part of what they take, and the stream starts again at any moment.
func TestEveryChangeIsTakenOnceWhateverIsHeldBack(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		log := randomLog(random)
		taken, stored, cursor := map[place]int{}, []byte("{}"), uint64(1)
		for len(taken) < len(log) {
			tb := &table{}
			if err := json.Unmarshal(stored, &tb.progress); err != nil {
				t.Fatal(err)
			}
			s := &session{source: &cut.Source{Cursor: cursor}, tables: map[string]*table{"": tb}}
			for _, change := range log[:1+random.IntN(len(log))] {
				s.position = change.Commit
				if uint64(change.Commit) >= cursor && !tb.has(change.place) {
					tb.queue.events, tb.queue.origin = append(tb.queue.events, lakefmt.Event{}), append(tb.queue.origin, change)
				}
			}
			unseen := random.Uint64() & random.Uint64()
			q, from := tb.split(cursor, func(o *origin) bool { return unseen>>o.Commit&1 == 0 })
			part := random.IntN(len(q.origin) + 1)
			for _, change := range q.origin[:part] {
				taken[change.place]++
			}
			if part > 0 {
				stored, _ = json.Marshal(from.after(q.origin[:part]))
			}
			if part == len(q.origin) {
				cursor = uint64(s.cursor())
			}
			for _, change := range log {
				if n := taken[change.place]; n > 1 || n == 0 && uint64(change.Commit) < cursor {
					t.Fatalf("seed %d: change %v was taken %d times, and the cursor is %d", seed, change.place, n, cursor)
				}
			}
		}
	}
}
