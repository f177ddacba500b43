package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const (
	opCreate = "create"
	opDelete = "delete"
)

// The hazards of a store with no locks. Each is counted when a run comes face to face with it.
const (
	hazardTrimmedRead   = "hazard: a sleeper is told that a deleted journal entry does not exist"
	hazardTrimmedCreate = "hazard: a sleeper tries to create a deleted journal entry"
	hazardRevival       = "hazard: a stalled publisher tries to bring back a cleaned file or an archived instant"
	hazardFloor         = "hazard: a sleeper tries to bring back a deleted checkpoint"
	hazardUnconditional = "hazard: a store that ignores the condition is refused"
)

// gate is a replica's way to the bucket, through the scheduler.
type gate struct {
	w *world
	r *replica
}

func pass[T any](ctx context.Context, g gate, op, key string, detail int64, effect func(context.Context) (T, error)) (answer T, _ error) {
	if g.r.dead() {
		return answer, errInjected
	}
	var got T
	err := g.w.submit(&call{ctx: ctx, replica: g.r, op: op, key: inTable(key), detail: detail, effect: func(ctx context.Context) (err error) {
		got, err = effect(ctx)
		return err
	}})
	if err != nil {
		return answer, err
	}
	return got, nil
}

func inTable(key string) string { return strings.TrimPrefix(key, tableName+"/") }

func isEntry(key string) bool   { return strings.HasPrefix(key, journal.EntryFolder) }
func isPrivate(key string) bool { return strings.HasPrefix(key, blob.Private) }

func (g gate) Get(ctx context.Context, key string) ([]byte, error) {
	return pass(ctx, g, "get", key, 0, func(ctx context.Context) ([]byte, error) {
		body, err := g.w.bucket.Get(ctx, key)
		if errors.Is(err, storage.ErrNotFound) && g.w.deleted[key] && isEntry(inTable(key)) {
			g.w.count(hazardTrimmedRead)
		}
		return body, err
	})
}

func (g gate) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	return pass(ctx, g, "range", key, offset<<32+length, func(ctx context.Context) ([]byte, error) {
		return g.w.bucket.GetRange(ctx, key, offset, length)
	})
}

func (g gate) Stat(ctx context.Context, key string) (storage.Object, error) {
	return pass(ctx, g, "stat", key, 0, func(ctx context.Context) (storage.Object, error) { return g.w.bucket.Stat(ctx, key) })
}

func (g gate) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	return pass(ctx, g, "list", q.Folder, int64(crc32.ChecksumIEEE([]byte(q.After))), func(ctx context.Context) ([]storage.Object, error) {
		return g.w.bucket.List(ctx, q)
	})
}

func (g gate) Create(ctx context.Context, key string, body []byte) error {
	if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > lease {
		g.w.check(fmt.Errorf("the create of %s may take longer than a lease", key))
	}
	body = append([]byte{}, body...) // The write may land after the caller has reused its bytes.
	return g.write(ctx, opCreate, key, body, func(ctx context.Context) error {
		w, name := g.w, inTable(key)
		if w.root != "" {
			return w.announce(key, w.bucket.Create(ctx, key, body))
		}
		if hazard := revival(name); w.deleted[key] && hazard != "" {
			w.count(hazard)
			// A checkpoint may come back for as long as the entries above it are all there.
			if ctx.Err() == nil && hazard != hazardFloor {
				w.check(fmt.Errorf("%s was deleted, and is created again", name))
			}
		}
		if g.r.ignoresDeadlines {
			ctx = context.WithoutCancel(ctx)
		}
		if g.r.unconditional != nil && g.r.unconditional(name) {
			_ = w.bucket.Delete(ctx, key) // If ctx is done, Create says so.
		}
		err := w.bucket.Create(ctx, key, body)
		if err == nil {
			w.check(w.checkFloor(name))
			w.check(w.ledger.created(name, body))
			w.check(w.ledger.followViews(name, body))
		}
		return err
	})
}

func (g gate) Delete(ctx context.Context, key string) error {
	return g.write(ctx, opDelete, key, nil, func(ctx context.Context) error {
		if g.w.root != "" {
			return g.w.announce(key, g.w.bucket.Delete(ctx, key))
		}
		_, missing := g.w.bucket.Stat(ctx, key)
		err := g.w.bucket.Delete(ctx, key)
		if err == nil && missing == nil {
			g.w.deleted[key] = true
			if v, ok := journal.ParseEntryKey(inTable(key)); ok {
				g.w.trimmed = max(g.w.trimmed, v)
			}
			g.w.check(g.w.checkFloor(inTable(key)))
			g.w.check(g.w.ledger.removed(inTable(key)))
			g.w.check(g.w.ledger.followViews(inTable(key), nil))
		}
		return err
	})
}

func (g gate) write(ctx context.Context, op, key string, body []byte, effect func(context.Context) error) error {
	detail := int64(crc32.ChecksumIEEE(body))
	if strings.HasSuffix(key, ".avro") {
		detail = int64(len(body)) // The header of Iceberg's manifests is a map, which is encoded in any order.
	}
	_, err := pass(ctx, g, op, key, detail, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, effect(ctx)
	})
	return err
}

// announce passes on the outcome of a write or a delete in a world with a root.
func (w *world) announce(key string, outcome error) error {
	if outcome == nil {
		w.check(w.changed(key))
	}
	return outcome
}

// checkFloor follows a change of the journal's objects. No entry may be missing from any checkpoint on.
func (w *world) checkFloor(changed string) error {
	if w.trimmed == 0 || !isEntry(changed) && !strings.HasPrefix(changed, journal.CheckpointFolder) {
		return nil
	}
	checkpoints, err := w.folder.List(context.Background(), storage.Listing{Folder: journal.CheckpointFolder})
	for _, checkpoint := range checkpoints {
		if v, ok := journal.ParseCheckpointKey(checkpoint.Key); ok && v <= w.trimmed {
			return fmt.Errorf("after a change of %s, checkpoint %d stands though entry %d is deleted", changed, v, w.trimmed)
		}
	}
	return err
}

// revival names the hazard of creating a key again after it was deleted, if there is one.
func revival(key string) string {
	_, isData := groupfile.ParseDataFile(key)
	switch _, isInstant := timeline.ParseTimelineFile(key); {
	case isEntry(key):
		return hazardTrimmedCreate
	case strings.HasPrefix(key, journal.CheckpointFolder):
		return hazardFloor
	case isData, isInstant:
		return hazardRevival
	}
	return ""
}

var errOvertaken = errors.New("another update came between")

// Update is a read and a conditional write, as it is on S3.
func (g gate) Update(ctx context.Context, key string, change func([]byte) []byte) error {
	for {
		read, err := g.Get(ctx, key)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		body := change(read)
		if body == nil {
			return nil
		}
		err = g.write(ctx, opCreate, key, body, func(ctx context.Context) error { return g.swap(ctx, key, read, body) })
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

func (g gate) swap(ctx context.Context, key string, read, body []byte) error {
	outcome := errOvertaken
	err := g.w.bucket.Update(ctx, key, func(present []byte) []byte {
		if !bytes.Equal(present, read) && !g.r.blindUpdates {
			return nil
		}
		outcome = nil
		return body
	})
	if err == nil && outcome == nil && g.w.root == "" {
		if inTable(key) == timeline.PropertiesKey {
			g.w.check(g.w.ledger.created(inTable(key), body))
		}
		g.w.check(g.w.ledger.followViews(inTable(key), body))
	}
	return cmp.Or(err, outcome)
}
