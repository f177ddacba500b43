package pgcheck

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	// A table's lock is held for one range, and a snapshot for about snapshotTime.
	rangeRows    = 50_000
	snapshotTime = 3 * time.Second
	// suspectBytes is about what a suspect takes beside its rows.
	suspectBytes = 512
)

// sift reads both sides once, and tries the suspects in batches that fit in memory.
func (t *table) sift(ctx context.Context, view *lake.View) error {
	// The lake's caches make room for the two spills, a batch, and the candidates for the next.
	limit, share := t.Memory/32, t.Lake.Account().OpenLasting(account.Reading)
	defer share.Close()
	share.Count(2*spillBytes + 3*limit)
	source, stored := &spill{}, &spill{}
	defer source.close()
	defer stored.close()
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() error {
		return t.readLake(reading, view, nil, func(d digest, row schema.Row) error { return stored.add(d, len(row)) })
	})
	group.Go(func() error {
		return t.scanSource(reading, func(d digest, row schema.Row, _ []byte) error {
			t.report.Rows++
			return source.add(d, len(row))
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	batch, size := suspects{}, int64(0)
	err := unequal(source, stored, limit/suspectBytes+1, func(c *candidate) error {
		batch[c.id] = &suspect{key: c.key}
		size += suspectBytes + 3*c.size
		if size < limit {
			return nil
		}
		full := batch
		batch, size = suspects{}, 0
		return t.settle(ctx, full)
	})
	if err != nil {
		return err
	}
	return t.settle(ctx, batch)
}

// readLake visits the rows of some keys, or with nil all.
func (t *table) readLake(ctx context.Context, view *lake.View, keys [][]string, visit func(digest, schema.Row) error) error {
	h := hasher{plan: t.plan}
	for record, err := range view.Rows(ctx, lakefmt.RowQuery{AsOf: view.Instant(), Keys: keys, NoCopy: true}) {
		var d digest
		if err == nil {
			d, err = h.ofLake(record.Row)
		}
		if err == nil {
			err = visit(d, record.Row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sourceVisitor takes a row of the database, and the ID of the transaction that wrote it. Both are valid until the next.
type sourceVisitor func(d digest, row schema.Row, xmin []byte) error

// snapshot also returns the table as it is in that, which must have the plan's columns.
func (t *table) snapshot(ctx context.Context) (*postgres.Snapshot, *postgres.Table, error) {
	snapshot, err := t.db.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	now := snapshot.Table(t.source.Path())
	if now == nil || !sameColumns(t.source, now) {
		snapshot.Close(ctx)
		return nil, nil, postgres.ErrAltered
	}
	return snapshot, now, nil
}

func (t *table) readSource(ctx context.Context, snapshot *postgres.Snapshot, now *postgres.Table, rows postgres.Selection, visit sourceVisitor) error {
	const xminNumber = -2
	versioned, h := *now, hasher{plan: t.plan}
	versioned.Columns = append(slices.Clip(now.Columns), postgres.Column{Number: xminNumber, Name: "xmin"})
	var decoded schema.Row
	mask := t.maskRows()
	return snapshot.Read(ctx, &versioned, rows, func(tuple [][]byte) error {
		decoded, _ = t.decoder.Append(decoded[:0], tuple) // A feeder stores a null for a value that does not fit, too.
		row, err := mask(decoded)
		if err != nil {
			return err
		}
		d, err := h.ofSource(row)
		if err != nil {
			return err
		}
		return visit(d, row, tuple[len(tuple)-1])
	})
}

// scanSource visits all rows. A table with a key is read in ranges, under one snapshot after another.
func (t *table) scanSource(ctx context.Context, visit sourceVisitor) error {
	var rows postgres.Selection
	for {
		snapshot, now, err := t.snapshot(ctx)
		if err != nil {
			return err
		}
		for began := time.Now(); err == nil && time.Since(began) < snapshotTime; {
			if len(now.Key) > 0 {
				rows.After = rows.Through
				rows.Through, err = snapshot.Skip(ctx, now, rows.After, rangeRows)
			}
			if err == nil {
				err = t.readSource(ctx, snapshot, now, rows, visit)
			}
			if rows.Through == nil {
				break
			}
		}
		snapshot.Close(ctx)
		if err != nil || rows.Through == nil {
			return err
		}
	}
}

// lookUp visits the rows of some keys. The lake may have a key that the database's type cannot even spell, and so has not.
func (t *table) lookUp(ctx context.Context, snapshot *postgres.Snapshot, now *postgres.Table, keys []postgres.Key, visit sourceVisitor) error {
	if len(keys) == 0 {
		return nil
	}
	err := t.readSource(ctx, snapshot, now, postgres.Selection{Keys: keys}, visit)
	switch {
	case !postgres.Is(err, "22", "23"):
		return err
	case len(keys) == 1:
		return nil
	}
	if err := t.lookUp(ctx, snapshot, now, keys[:len(keys)/2], visit); err != nil {
		return err
	}
	return t.lookUp(ctx, snapshot, now, keys[len(keys)/2:], visit)
}
