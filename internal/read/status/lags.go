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
	notesFolder = ".cdclake/lags/"
	notesFormat = 1
	// noteInterval spaces the writes, and noteLife is how long a lag stands that nobody renews.
	noteInterval = 10 * time.Second
	noteLife     = 24 * time.Hour
	maxNotes     = 1000
)

type lagID struct{ kind, name string }

type notesDocument struct {
	Format int `json:"format"`
	// Checksum is the CRC-32 of Lags as it is stored.
	Checksum uint32          `json:"crc32"`
	Lags     json.RawMessage `json:"lags"`
}

// Note records lags that only this process knows. A lag of nothing withdraws the one before it.
func (m *Monitor) Note(lags ...Lag) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.noted == nil {
		m.noted = map[lagID]Lag{}
	}
	for _, lag := range lags {
		if _, known := m.noted[lag.id()]; known || len(m.noted) < maxNotes {
			lag.Reported = m.Now().UTC()
			m.noted[lag.id()] = lag
		}
	}
}

// Run stores what is noted, every few seconds and when ctx is done.
func (m *Monitor) Run(ctx context.Context) {
	for ticks := time.Tick(noteInterval); ctx.Err() == nil; {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteInterval/2)
		_ = m.Flush(flushing) // the notes stay for the next attempt
		cancel()
	}
}

// Flush stores what is noted. It writes only if that changes something.
func (m *Monitor) Flush(ctx context.Context) error {
	noted := m.pending()
	if len(noted) == 0 {
		return nil
	}
	stored, editions, err := m.readNotes(ctx)
	if err != nil {
		return err
	}
	if merged := m.merge(stored, noted); !slices.Equal(merged, stored) {
		if err := m.writeNotes(ctx, merged, editions); err != nil {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.noted, func(id lagID, lag Lag) bool { return noted[id] == lag })
	return nil
}

func (m *Monitor) pending() map[lagID]Lag {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.noted)
}

// merge returns the lags that stand, sorted. One that has not changed keeps its time.
func (m *Monitor) merge(stored []Lag, noted map[lagID]Lag) []Lag {
	lags := map[lagID]Lag{}
	maps.Copy(lags, noted)
	for _, old := range stored {
		lag, renewed := noted[old.id()]
		newer := renewed && !lag.Reported.Before(old.Reported)
		lag.Reported = old.Reported
		if m.Now().Sub(old.Reported) < noteLife && (!newer || lag == old) {
			lags[old.id()] = old
		}
	}
	maps.DeleteFunc(lags, func(_ lagID, lag Lag) bool { return lag.Records == 0 && lag.Seconds == 0 && lag.Error == "" })
	sorted := slices.SortedFunc(maps.Values(lags), func(a, b Lag) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return sorted[:min(len(sorted), maxNotes)]
}

// readNotes takes a damaged edition for an empty one: the next note replaces it.
func (m *Monitor) readNotes(ctx context.Context) (lags []Lag, editions []storage.Object, err error) {
	store := m.Lake.Store()
	for range 3 {
		if editions, err = store.List(ctx, storage.Listing{Folder: notesFolder}); err != nil || len(editions) == 0 {
			return nil, nil, err
		}
		var body []byte
		if body, err = store.Get(ctx, editions[len(editions)-1].Key); errors.Is(err, storage.ErrNotFound) {
			continue // a newer edition has replaced it
		}
		var document notesDocument
		if json.Unmarshal(body, &document) != nil || document.Format != notesFormat ||
			document.Checksum != crc32.ChecksumIEEE(document.Lags) || json.Unmarshal(document.Lags, &lags) != nil {
			lags = nil
		}
		break
	}
	return lags, editions, err
}

func (m *Monitor) writeNotes(ctx context.Context, lags []Lag, editions []storage.Object) error {
	var number uint64
	if len(editions) > 0 {
		number, _ = strconv.ParseUint(strings.TrimPrefix(editions[len(editions)-1].Key, notesFolder), 10, 63) // a stray is deleted below
	}
	list, err := json.Marshal(lags)
	if err != nil {
		return err
	}
	body, err := json.Marshal(notesDocument{Format: notesFormat, Checksum: crc32.ChecksumIEEE(list), Lags: list})
	if err != nil {
		return err
	}
	if err := m.Lake.Store().Create(ctx, fmt.Sprintf("%s%020d", notesFolder, number+1), body); err != nil {
		return err
	}
	for _, edition := range editions {
		err = errors.Join(err, m.Lake.Store().Delete(ctx, edition.Key))
	}
	return err
}
