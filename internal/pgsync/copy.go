package pgsync

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

const (
	// readers is how many ranges are read at once. They commit in order, so one key says how far the copy has come.
	readers = 2
	// firstRange is the rows of a range, until their size is known.
	firstRange = 2000
)

// copier copies one table for one wave. It has a ledger of its own, which the table takes back.
type copier struct {
	ledger
	wave    *wave
	source  *postgres.Table
	decoder *postgres.Decoder
	// key names the lake's key columns, unless they are hashed.
	key []string
	// rows counts those of the whole copy, for the status.
	rows, rangeRows atomic.Int64

	copied int64
	err    error
}

// piece is some rows of a range, for one commit.
type piece struct {
	events []lakefmt.Event
	slab   slab
	unfit  unfit
	size   int64
	// last is the key that it goes up to. ends means that the range has no later row, and final that the table has none.
	last        postgres.Key
	ends, final bool
}

var piecePool = sync.Pool{New: func() any { return new(piece) }}

func newPiece() *piece {
	p, _ := piecePool.Get().(*piece)
	return p
}

// free is for a piece that has been written.
func (p *piece) free() {
	p.slab.reset(false)
	clear(p.events) // They point to large rows, which are not in the slab.
	*p = piece{events: p.events[:0], slab: p.slab}
	piecePool.Put(p)
}

var errHurried = errors.New("the wave is over")

// run commits under ctx, and reads under a context that may end sooner. A commit that was cut short would leave the mark unknown.
func (c *copier) run(ctx, reading context.Context) {
	share := c.sync.Lake.Account().OpenLasting(account.Receiving)
	defer share.Close()
	steps := []func(ctx, reading context.Context, share *account.Share) error{c.copyWanted, c.copyRanges, c.sweep}
	if len(c.key) == 0 {
		steps = steps[1:2]
	}
	for i := 0; i < len(steps) && c.err == nil; i++ {
		c.err = steps[i](ctx, reading, share)
	}
	if c.err == nil {
		next := c.progress
		next.Copy = nil
		c.err = c.commit(ctx, &lakefmt.Batch{}, next)
	}
	if errors.Is(c.err, errHurried) || errors.Is(c.err, context.Canceled) && ctx.Err() == nil {
		c.err = nil
	}
}

// write commits a piece. Only its last part moves the copy on: a row that is written twice changes nothing.
func (c *copier) write(ctx context.Context, batch lakefmt.Batch, edit func(*copying)) error {
	before, after := c.progress, c.progress
	after.Copy = new(*after.Copy)
	edit(after.Copy)
	return c.commitInHalves(ctx, batch, func(n int) progress {
		if n < len(batch.Events) {
			return before
		}
		return after
	})
}

func (p *piece) batch() lakefmt.Batch {
	return lakefmt.Batch{Events: p.events, Notices: p.unfit.notices()}
}

// read passes on some rows in pieces, of which the last may be empty.
func (c *copier) read(ctx context.Context, rows postgres.Selection, emit func(*piece) error) error {
	now, limit := time.Now().UnixMilli(), c.sync.batchBytes()
	p := newPiece()
	err := c.wave.Read(ctx, c.source, rows, func(tuple [][]byte) error {
		p.events = append(p.events, lakefmt.Event{
			Shape: c.decoder.Shape, Row: p.unfit.row(&p.slab, c.decoder, tuple), Raw: letter,
			Position: lakefmt.Position{Snapshot: true, Time: now}, Place: lakefmt.Place{Record: len(p.events) + 1},
		})
		p.size += weight(&p.events[len(p.events)-1])
		if p.size < limit {
			return nil
		}
		for _, name := range c.source.KeyNames() {
			if len(c.key) > 0 {
				p.last = append(p.last, string(tuple[c.decoder.Source(name)]))
			}
		}
		full := p
		p = newPiece()
		return emit(full)
	})
	if err != nil {
		return err
	}
	p.last, p.ends, p.final = rows.Through, true, rows.Through == nil
	return emit(p)
}

func (c *copier) copyWanted(ctx, reading context.Context, _ *account.Share) error {
	if len(c.Copy.Wanted) == 0 {
		return nil
	}
	return c.read(reading, postgres.Selection{Keys: c.Copy.Wanted}, func(p *piece) error {
		return c.write(ctx, p.batch(), func(next *copying) {
			if p.final {
				next.Wanted = nil
			}
		})
	})
}

// copyRanges goes on from the last key. A table with no key is one range, which no later snapshot could go on with.
func (c *copier) copyRanges(ctx, reading context.Context, share *account.Share) error {
	keyless := len(c.key) == 0
	if c.Copy.Read && !keyless {
		return nil
	}
	var operation lakefmt.Operation
	if keyless && c.instant != lakefmt.Beginning {
		operation = lakefmt.OpInsertOverwriteTable
		c.rows.Store(0)
	}
	c.rangeRows.Store(firstRange)
	group, reading := errgroup.WithContext(reading)
	ranges, after := make(chan chan *piece, readers-1), c.Copy.After
	group.Go(func() error { return c.divide(reading, group, after, ranges, share) })
	group.Go(func() error {
		for pieces := range ranges {
			for more := true; more; operation = "" {
				var p *piece
				select {
				case p = <-pieces:
				case <-reading.Done():
					return reading.Err()
				}
				if err := c.writePiece(ctx, p, operation); err != nil {
					return err
				}
				share.Drop(p.size)
				more = !p.ends
				if !p.final && !keyless && c.wave.hurry.Load() {
					return errHurried
				}
				p.free()
			}
		}
		return nil
	})
	return group.Wait()
}

func (c *copier) writePiece(ctx context.Context, p *piece, operation lakefmt.Operation) error {
	batch, count := p.batch(), int64(len(p.events))
	batch.Operation = operation
	err := c.write(ctx, batch, func(next *copying) { next.After, next.Read, next.Rows = p.last, p.final, c.rows.Load()+count })
	if err == nil {
		c.copied += count
		c.rows.Add(count)
	}
	return err
}

// divide starts a reader for each range, and lists their pieces in order.
func (c *copier) divide(ctx context.Context, group *errgroup.Group, after postgres.Key, ranges chan<- chan *piece, share *account.Share) (err error) {
	defer close(ranges)
	for more := true; more; {
		rows, pieces := postgres.Selection{After: after}, make(chan *piece)
		if len(c.key) > 0 {
			if rows.Through, err = c.wave.Skip(ctx, c.source, after, int(c.rangeRows.Load())); err != nil {
				return err
			}
		}
		if err := send(ctx, ranges, pieces); err != nil {
			return err
		}
		group.Go(func() error { return c.readRange(ctx, rows, pieces, share) })
		after, more = rows.Through, rows.Through != nil
	}
	return nil
}

func (c *copier) readRange(ctx context.Context, rows postgres.Selection, pieces chan<- *piece, share *account.Share) error {
	return c.read(ctx, rows, func(p *piece) error {
		// A range should be a little less than a piece, so that it is one commit and its query ends before that.
		if count := int64(len(p.events)); count > 0 {
			c.rangeRows.Store(max(c.sync.batchBytes()/10*9/(p.size/count), 1))
		}
		share.Count(p.size)
		return send(ctx, pieces, p)
	})
}

func send[T any](ctx context.Context, to chan<- T, item T) error {
	select {
	case to <- item:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
