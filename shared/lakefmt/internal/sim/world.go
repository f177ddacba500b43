package sim

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const (
	tableName = "t"
	lease     = 30 * time.Second
)

// world is one table and all that acts on it. It must live inside a synctest bubble.
type world struct {
	// rng belongs to the scheduler and to the actor that it has just woken.
	rng *rand.Rand
	// bucket is the store beneath the scheduler, and folder the table's part of it.
	bucket  *memory.Store
	folder  storage.Store
	options lake.Options

	// fault picks what happens to a call, and stall the time at which a stalled one resumes.
	fault func(*call) fault
	stall func() time.Time
	// garble, if set, changes each batch behind the model's back.
	garble func(*lakefmt.Batch)
	// mixed means that replicas of both formats are at work, so that a refusal is no fault.
	mixed bool
	// root is the folder of the lake. If it is set, changed hears of each write and delete in the ledger's place.
	root    string
	changed func(key string) error
	// lateness is how long after its deadline a create may land.
	lateness time.Duration
	// rewrites means that an operator changes the table's types, key and partitioning.
	rewrites bool
	// log, if set, hears of each call.
	log func(format string, args ...any)

	queue    []*call
	replicas []*replica
	ledger   *ledger
	deleted  map[string]bool
	// trimmed is the highest journal entry that has been deleted.
	trimmed lakefmt.Version
	// trace sums the calls: their keys, bodies and times.
	trace uint64

	// mu guards what actors touch while others may be running.
	mu       sync.Mutex
	arrivals []*call
	arrived  chan struct{}
	running  int
	attempts []*attempt
	counts   map[string]int
	failure  error
}

// newWorld returns a world with no faults.
func newWorld(seed uint64, options lake.Options) *world {
	w := &world{
		rng: rand.New(rand.NewPCG(seed, 0)), bucket: memory.New(time.Now), options: options, lateness: lease,
		fault: func(*call) fault { return noFault }, stall: func() time.Time { return time.Now().Add(10 * lease) },
		deleted: map[string]bool{}, arrived: make(chan struct{}, 1), counts: map[string]int{},
	}
	w.folder = storage.Sub(w.bucket, tableName+"/")
	w.ledger = newLedger(w.coldTable())
	return w
}

// coldTable opens the table with empty caches, past the scheduler and its faults.
func (w *world) coldTable() *lake.Table {
	options := w.options
	options.Background = false
	_, table := w.open(w.bucket, options)
	return table
}

func (w *world) open(store storage.Store, options lake.Options) (*lake.Lake, *lake.Table) {
	options.Lease = lease
	if w.root != "" {
		store = storage.Sub(store, w.root)
	}
	l := lake.Open(store, options)
	table, err := l.Table(tableName)
	w.check(err)
	return l, table
}

// check keeps the first failure, which ends the run.
func (w *world) check(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && w.failure == nil {
		w.failure = fmt.Errorf("at %s: %w", time.Now().UTC().Format(clockLayout), err)
	}
}

const clockLayout = "Jan 2 15:04:05.000"

func (w *world) failed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure != nil
}

// count notes that a path was reached.
func (w *world) count(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[what]++
}
