// Package lake opens the tables under one store and acts on them.
package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/background"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Options tunes one replica. The zero value is ready for use.
type Options struct {
	// Memory is the process's budget in bytes. Work and caches share about half of it: see [Lake.Account]. Default 1 GiB.
	Memory int64
	// Elsewhere holds tables that live outside the lake, each in a store rooted at its folder.
	Elsewhere map[string]storage.Store
	// Lease is the deadline of every write to the store. Nothing is deleted until it has been
	// unneeded for four leases, so all replicas of a lake must agree on it. Default 30 s.
	Lease time.Duration
	// Scratch is the folder for sorts and files that outgrow memory, and for DiskCache. Default: the system's temporary folder.
	Scratch string
	// DiskCache is how many bytes of written rows a replica keeps there once they outgrow memory. Default none.
	DiskCache int64
	// MaskKey is the secret with which the mask hash works. All writers of a table that has one need the same.
	MaskKey string
	// Now is the wall clock. It may be skewed and may jump. Default time.Now.
	Now func() time.Time
	// Random must be safe for concurrent use. Default math/rand/v2's Uint64.
	Random func() uint64
	// Background moves publications that fall due, checkpoints and index merges to goroutines, which Close
	// waits for. Without it a Write does what is due before it returns, and the compactor does the rest.
	Background bool
	// Log hears of failures in such work, which no caller is told of. Default none.
	Log *slog.Logger
	// Tuning is for this module's own tests.
	Tuning tuning.Limits
}

// Lake is one replica's handle on the tables of a store. It is safe for concurrent use.
// It needs closing only if it has Background, or was written to with PublishLater.
type Lake struct {
	store     storage.Store
	elsewhere map[string]storage.Store
	replica   *table.Replica
	clock     upkeep.StoreClock

	// mu guards the handles. Those in tables count for counted bytes, and for pinned when last none could be let go.
	mu              sync.Mutex
	tables          map[string]*Table
	released        map[string]weak.Pointer[Table]
	counted, pinned int64
	// leaving is what Leaving returns, and has the same guard.
	leaving []string
}

// Open makes no request. Table T lives in the folder T of store.
func Open(store storage.Store, opts Options) *Lake {
	memory := cmp.Or(opts.Memory, 1<<30)
	rows := memory / 4
	if opts.DiskCache >= memory {
		rows /= 2 // A row on the disk comes back so fast that the memory is worth more to large batches.
	}
	limits := opts.Tuning.OrDefaults(memory)
	held := account.New(account.Options{Total: accountable(memory), Window: int64(limits.SortBytes), Scratch: opts.Scratch})
	replica := &table.Replica{
		Memory: memory, Account: held, Lease: cmp.Or(opts.Lease, 30*time.Second), Scratch: opts.Scratch, Now: opts.Now, Random: opts.Random,
		Limits: limits, Masking: &table.Masking{Key: mask.Secret(opts.MaskKey)},
		// Under pressure, caches give way in the order in which they are made.
		Rows:       cache.NewRows(held, rows, opts.DiskCache, opts.Scratch),
		Caches:     blob.Caches{Sections: cache.NewObjects(held, memory/16), Objects: cache.NewObjects(held, memory/6)},
		Background: background.New(opts.Background, held), Log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
	}
	if replica.Now == nil {
		replica.Now = time.Now
	}
	if replica.Random == nil {
		replica.Random = rand.Uint64
	}
	return &Lake{store: store, elsewhere: opts.Elsewhere, replica: replica, tables: map[string]*Table{}, released: map[string]weak.Pointer[Table]{}}
}

// accountable leaves room for the program itself, and for the garbage that Go collects only now and then.
func accountable(memory int64) int64 {
	const program = 32 << 20
	return (memory - min(program, memory/4)) / 8 * 5
}

// Account returns the account of memory that the lake's work draws on. Others in the process may do so too.
func (l *Lake) Account() *account.Memory { return l.replica.Account }

// Close publishes what this replica has committed with PublishLater, and waits for its background work.
// The lake stays usable, as if Background were not set.
func (l *Lake) Close(ctx context.Context) error {
	return l.replica.Background.Close(ctx, func() error {
		l.mu.Lock()
		tables := slices.Collect(maps.Values(l.tables))
		l.mu.Unlock()
		// One table's failure must not keep the others unpublished.
		failures := make([]error, len(tables))
		err := stream.Parallel(ctx, len(tables), blob.Requests, func(ctx context.Context, i int) error {
			err := errors.Join(tables[i].publisher.Flush(ctx), tables[i].publisher.Views.Flush(ctx))
			// A table that has left its name has nothing to publish there.
			if head := tables[i].table.Journal.Known(); err != nil && head.Seal == nil && !errors.Is(err, lakefmt.ErrNoTable) {
				failures[i] = fmt.Errorf("table %s: %w", tables[i].Name(), tables[i].table.Explain(ctx, err))
			}
			return nil
		})
		return cmp.Or(errors.Join(failures...), err)
	})
}

// Store returns the lake's store. Names that start with a dot are never tables,
// so others may keep their objects under ".cdclake/".
func (l *Lake) Store() storage.Store { return l.store }

func (l *Lake) folder(name string) storage.Store {
	if store, ok := l.elsewhere[name]; ok {
		return store
	}
	return storage.Sub(l.store, name+"/")
}

// A look into a folder is one tiny listing, so many go at once, and a few that hang leave room for the rest.
const probesAtOnce, probeTime = 128, 2 * time.Second

// Tables lists the names of the tables, sorted. Folders that are not our tables are left out.
func (l *Lake) Tables(ctx context.Context) ([]string, error) {
	folders, err := l.store.List(ctx, storage.Listing{Shallow: true})
	if err != nil {
		return nil, fmt.Errorf("list the lake: %w", err)
	}
	names := slices.AppendSeq([]string{}, maps.Keys(l.elsewhere))
	for _, folder := range folders {
		if name, ok := strings.CutSuffix(folder.Key, "/"); ok && tableName.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = l.withoutSealed(ctx, readable(ctx, slices.Compact(names)), folders)
	err = stream.Parallel(ctx, len(names), probesAtOnce, func(ctx context.Context, i int) error {
		if _, elsewhere := l.elsewhere[names[i]]; !elsewhere && l.knows(names[i]) {
			return nil
		}
		// A folder that cannot be listed in time is named, so that its failure is reported with it and stops no other.
		probe, cancel := context.WithTimeout(ctx, probeTime)
		defer cancel()
		entries, err := l.folder(names[i]).List(probe, storage.Listing{Folder: journal.EntryFolder, Limit: 1})
		if err == nil && len(entries) == 0 {
			names[i] = ""
		}
		return ctx.Err()
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}
