package transfer

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// recordFolder holds what a copy's last run found equal. A folder that has a record is a copy's, even before its first checkpoint.
const recordFolder = blob.Private + "copied/"

// stamp changes if either of two equal objects is replaced.
func stamp(source, target storage.Object) uint64 {
	return xxhash.Sum64(fmt.Appendf(nil, "%s %d %d %d %d", target.Key, source.Size, source.Modified.UnixMilli(), target.Size, target.Modified.UnixMilli()))
}

// LoadRecord reads the target's records, and reports whether it has any. A damaged one only costs a comparison of the objects.
func (t *Transfer) LoadRecord(ctx context.Context) (found bool, _ error) {
	records, err := t.Target.List(ctx, storage.Listing{Folder: recordFolder})
	t.recorded = map[uint64]bool{}
	for i := 0; err == nil && i < len(records); i++ {
		var body []byte
		body, err = t.Target.Get(ctx, records[i].Key)
		for stamps, _ := frame.Open(body); len(stamps) >= 8; stamps = stamps[8:] {
			t.recorded[binary.LittleEndian.Uint64(stamps)] = true
		}
	}
	return len(records) > 0, err
}

// SaveRecord stores the stamps of a plan's objects, which may be nil, and returns the record's key.
func (t *Transfer) SaveRecord(ctx context.Context, p *Plan) (string, error) {
	var stamps []byte
	if p != nil {
		for _, key := range p.keys() {
			if from := p.items[key].from; from.Key != "" {
				stamps = binary.LittleEndian.AppendUint64(stamps, stamp(from, t.present[key]))
			}
		}
	}
	key := fmt.Sprintf("%s%016x", recordFolder, xxhash.Sum64(stamps))
	if _, saved := t.present[key]; saved {
		return key, nil
	}
	return key, t.Target.Put(ctx, key, frame.Append(nil, frame.Plain, stamps))
}

// Prune records a plan that is installed, and deletes all else that the target has. It counts the table's objects among those.
func (t *Transfer) Prune(ctx context.Context, p *Plan, formats map[lakefmt.Format]view.Format) (int, error) {
	if err := t.list(ctx); err != nil {
		return 0, err
	}
	record, err := t.SaveRecord(ctx, p)
	if err != nil {
		return 0, err
	}
	stale := maps.Clone(t.present)
	maps.DeleteFunc(stale, func(key string, _ storage.Object) bool {
		return p.items[key] != nil || key == record || key == journal.CheckpointKey(p.State.Version) || key == blob.Private+"proof"
	})
	// The target has written each format's hint itself, and the files of its newest version.
	for name, format := range formats {
		series := p.State.Views.Series[name]
		if len(series.Sequences) == 0 {
			continue
		}
		all := slices.Collect(maps.Values(stale))
		older, own := keysOf(format.Remains(series.Last-1, all)), keysOf(format.Remains(series.Last, all))
		hints := keysOf(format.Remains(0, all))
		maps.DeleteFunc(stale, func(key string, _ storage.Object) bool { return hints[key] || own[key] && !older[key] })
	}
	keys := slices.Sorted(maps.Keys(stale))
	maps.DeleteFunc(stale, func(key string, _ storage.Object) bool { return strings.HasPrefix(key, recordFolder) })
	// Hudi would take the files of an instant that has lost its marker for committed ones. A journal's floor goes before its entries.
	return len(stale), DeleteInOrder(ctx, t.Target, keys,
		func(key string) bool { return !strings.HasPrefix(key, ".hoodie/") }, hasPrefix(journal.CheckpointFolder), func(string) bool { return true })
}

func keysOf(g view.Garbage) map[string]bool {
	keys := map[string]bool{}
	for _, object := range slices.Concat(g.InOrder, g.Others) {
		keys[object.Key] = true
	}
	return keys
}

func hasPrefix(prefix string) func(string) bool {
	return func(key string) bool { return strings.HasPrefix(key, prefix) }
}

// IsJournal reports whether a key is of an object by which cdclake's replicas know that a folder is taken.
func IsJournal(key string) bool {
	return slices.ContainsFunc([]string{journal.EntryFolder, journal.CheckpointFolder, identityFolder, recordFolder}, func(folder string) bool {
		return strings.HasPrefix(key, folder)
	})
}

const identityFolder = blob.Private + "id/"

// Clear deletes a folder's objects. It ends with the checkpoint of a version, so that the name is taken until all else is gone.
// Unless whole is set, it leaves those for which IsJournal holds.
func Clear(ctx context.Context, folder storage.Store, last lakefmt.Version, whole bool) (deleted int, _ error) {
	objects, err := folder.List(ctx, storage.Listing{})
	if err != nil {
		return 0, fmt.Errorf("list the table's folder: %w", err)
	}
	var keys []string
	for _, object := range objects {
		if whole || !IsJournal(object.Key) {
			keys = append(keys, object.Key)
		}
	}
	final := journal.CheckpointKey(last)
	// Other engines must lose the table before they lose any of its rows.
	return len(keys), DeleteInOrder(ctx, folder, keys,
		func(key string) bool {
			return key == hudi.PropertiesKey || strings.HasSuffix(key, ".json") || strings.HasPrefix(key, "_delta_log/")
		},
		func(key string) bool { return !IsJournal(key) },
		hasPrefix(identityFolder),
		func(key string) bool { return key != final && strings.HasPrefix(key, journal.CheckpointFolder) },
		func(key string) bool { return key != final },
		func(string) bool { return true })
}

// DeleteInOrder deletes the keys that the first step selects, then those of the next, and so on.
func DeleteInOrder(ctx context.Context, store storage.Store, keys []string, steps ...func(key string) bool) error {
	for _, selects := range steps {
		now := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !selects(key) })
		keys = slices.DeleteFunc(keys, selects)
		err := stream.Parallel(ctx, len(now), blob.Requests, func(ctx context.Context, i int) error {
			if err := store.Delete(ctx, now[i]); err != nil && !errors.Is(err, storage.ErrNotFound) {
				return fmt.Errorf("delete %s: %w", now[i], err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
