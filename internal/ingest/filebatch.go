package ingest

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// fileBatch is the rows of files that go into one commit.
type fileBatch struct {
	rows []fileRow
	// before counts the rows of earlier batches, and last means that none follows.
	before int
	last   bool

	share         *account.Share
	keeper        account.Keeper
	size, largest int
}

// fileRow is a plain JSON row, and where it comes from.
type fileRow struct {
	text     []byte
	file     *openFile
	position int
}

// eachBatch visits at least one batch. The same files always give the same ones, as an idempotency key needs.
func (l *fileLoad) eachBatch(ctx context.Context, visit func(context.Context, *fileBatch) error) error {
	limit := int(min(loadBatch, l.body.Bytes/4))
	if l.req.overwrites() {
		limit = int(l.body.Bytes)
	}
	b := l.newBatch(0)
	defer func() { b.close() }()
	flush := func() error {
		if err := b.keeper.Arena.Err(); err != nil {
			return err
		}
		return visit(account.With(ctx, b.share), b)
	}
	for _, file := range l.files {
		var failure error
		err := file.Rows(ctx, func(text []byte, position int) error {
			if b.size >= limit || len(b.rows) == l.maxRecords {
				if l.req.overwrites() {
					return tooLarge("an overwrite is one commit, of at most %d rows and %s as JSON: raise LAKE_MEMORY, or overwrite with a part and upsert the rest",
						l.maxRecords, humanize.IBytes(uint64(limit)))
				}
				if failure = flush(); failure != nil {
					return failure
				}
				b.close()
				b = l.newBatch(b.before + len(b.rows))
			}
			b.add(fileRow{text, file, position})
			return nil
		})
		switch {
		case failure != nil:
			return failure // It names its own file, which may be an earlier one.
		case err != nil:
			return fmt.Errorf("%s: %w", file.name, err)
		}
	}
	b.last = true
	return flush()
}

func (l *fileLoad) newBatch(before int) *fileBatch {
	share := l.lake.Account().Open(account.Receiving)
	return &fileBatch{before: before, share: share, keeper: account.Keeper{Arena: account.NewArena(share)}}
}

func (b *fileBatch) close() {
	b.keeper.Arena.Close()
	b.share.Close()
}

// add copies a row.
func (b *fileBatch) add(row fileRow) {
	row.text = b.keeper.Keep(row.text)
	before := cap(b.rows)
	b.rows, b.size, b.largest = append(b.rows, row), b.size+len(row.text), max(b.largest, len(row.text))
	if grown := cap(b.rows) - before; grown > 0 {
		b.share.Count(int64(grown) * int64(unsafe.Sizeof(row)))
	}
}

func (b *fileBatch) input(f form) input {
	return input{count: len(b.rows), largest: b.largest, read: func(d *decoder, i int) {
		row := &b.rows[i]
		a := d.begin(row.text, f, lakefmt.Place{Record: b.before + i + 1})
		v, err := parse(&d.outer, row.text)
		a.input.Value, a.input.Columns = v, row.file.columns
		d.finish(err)
		paging.Touch(len(row.text))
	}}
}

func (b *fileBatch) digest() uint64 {
	hash := xxhash.New()
	for _, row := range b.rows {
		_, _ = hash.Write(row.text) // It never fails.
		paging.Touch(len(row.text))
	}
	return hash.Sum64()
}
