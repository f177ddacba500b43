package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Lags that one process knows and another reports are kept in one small document. The store has no
// overwrite, so each edition takes the next number, which only one writer can create.
const (
	lagsFolder = ".cdclake/lags/"
	lagsFormat = 1
	// flushInterval spaces the writes, and lagLife is how long a lag stands that nobody renews.
	flushInterval = 10 * time.Second
	lagLife       = 24 * time.Hour
	maxLags       = 1000
)

type lagID struct{ kind, name string }

type lagsDocument struct {
	Format int `json:"format"`
	// Checksum is the CRC-32 of Lags as it is stored.
	Checksum uint32          `json:"crc32"`
	Lags     json.RawMessage `json:"lags"`
}

// SetLags records lags that only this process knows. One with no records, age or error withdraws the one before it.
func (m *Monitor) SetLags(lags ...Lag) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unsaved == nil {
		m.unsaved = map[lagID]Lag{}
	}
	for _, lag := range lags {
		if !lag.caughtUp() {
			m.backlog.forget()
		}
		if lag.Table == "" && lag.Kind != StreamLag {
			// The process that reports on the lag may lack the settings that route its topic.
			lag.Table = m.TableOf(lag)
		}
		if _, known := m.unsaved[lag.id()]; known || len(m.unsaved) < maxLags {
			lag.Reported = m.Now().UTC()
			m.unsaved[lag.id()] = lag
		}
	}
}

// Run stores the lags that were set, every few seconds and when ctx is done.
func (m *Monitor) Run(ctx context.Context) {
	for ticks := time.Tick(flushInterval); ctx.Err() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushInterval/2)
		_ = m.Flush(flushing) // the lags stay for the next attempt
		cancel()
	}
}

// Flush stores the lags that were set. It writes only if that changes something.
func (m *Monitor) Flush(ctx context.Context) error {
	unsaved := m.pending()
	if len(unsaved) == 0 {
		return nil
	}
	stored, editions, err := m.readLags(ctx)
	if err != nil {
		return err
	}
	if merged := m.merge(stored, unsaved); !slices.Equal(merged, stored) {
		if err := m.writeLags(ctx, merged, editions); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.unsaved, func(id lagID, lag Lag) bool { return unsaved[id] == lag })
	return nil
}

func (m *Monitor) pending() map[lagID]Lag {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.unsaved)
}

// merge returns the lags that stand, sorted. One that has not changed keeps its time.
func (m *Monitor) merge(stored []Lag, unsaved map[lagID]Lag) []Lag {
	lags := map[lagID]Lag{}
	maps.Copy(lags, unsaved)
	for _, old := range stored {
		lag, renewed := unsaved[old.id()]
		newer := renewed && !lag.Reported.Before(old.Reported)
		lag.Reported = old.Reported
		if m.Now().Sub(old.Reported) < lagLife && (!newer || lag == old) {
			lags[old.id()] = old
		}
	}
	maps.DeleteFunc(lags, func(_ lagID, lag Lag) bool { return lag.caughtUp() })
	sorted := slices.SortedFunc(maps.Values(lags), func(a, b Lag) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return sorted[:min(len(sorted), maxLags)]
}

// readLags takes a damaged edition for an empty one: the next write replaces it.
func (m *Monitor) readLags(ctx context.Context) (lags []Lag, editions []storage.Object, err error) {
	store := m.Lake.Store()
	for range 3 {
		editions, err = store.List(ctx, storage.Listing{Folder: lagsFolder})
		if err != nil || len(editions) == 0 {
			return nil, nil, err
		}
		var body []byte
		body, err = store.Get(ctx, editions[len(editions)-1].Key)
		if errors.Is(err, storage.ErrNotFound) {
			continue // a newer edition has replaced it
		}
		var document lagsDocument
		if json.Unmarshal(body, &document) != nil || document.Format != lagsFormat ||
			document.Checksum != crc32.ChecksumIEEE(document.Lags) || json.Unmarshal(document.Lags, &lags) != nil {
			lags = nil
		}
		break
	}
	return lags, editions, err
}

func (m *Monitor) writeLags(ctx context.Context, lags []Lag, editions []storage.Object) error {
	var number uint64
	if len(editions) > 0 {
		number, _ = strconv.ParseUint(strings.TrimPrefix(editions[len(editions)-1].Key, lagsFolder), 10, 63) // an object with another name is deleted below
	}
	list, err := json.Marshal(lags)
	if err != nil {
		return err
	}
	body, err := json.Marshal(lagsDocument{Format: lagsFormat, Checksum: crc32.ChecksumIEEE(list), Lags: list})
	if err != nil {
		return err
	}
	if err := m.Lake.Store().Create(ctx, fmt.Sprintf("%s%020d", lagsFolder, number+1), body); err != nil {
		return err
	}
	for _, edition := range editions {
		err = errors.Join(err, m.Lake.Store().Delete(ctx, edition.Key))
	}
	return err
}
