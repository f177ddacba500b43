//go:build sql

package duck

import (
	"context"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// idleTimeout is how long an unused database waits for the next statement before it frees its memory.
const idleTimeout = 3 * time.Second

// Pool limits how many databases are open. It is safe for concurrent use, and needs no closing.
type Pool struct {
	limits Limits
	slots  chan struct{}
	idle   chan *DB
}

// NewPool allows that many databases at once, each with those limits.
func NewPool(size int, limits Limits) *Pool {
	return &Pool{limits: limits, slots: make(chan struct{}, size), idle: make(chan *DB, size)}
}

// Take waits for a database, which the caller must return. It can read the files of one folder, or with "" none.
func (p *Pool) Take(ctx context.Context, folder string) (*DB, error) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, lakefmt.Errorf(lakefmt.ErrRetry, "the replica was busy with other SQL: send the request again (%w)", ctx.Err())
	}
	if db := p.reuse(folder); db != nil {
		return db, nil
	}
	limits := p.limits
	limits.Folder = folder
	if folder == "" {
		limits.Spill = 0
	}
	db, err := Open(limits)
	if err != nil {
		<-p.slots
	}
	return db, err
}

// reuse returns an idle database of a folder, or nil. It closes those of other folders that it meets, to make room.
func (p *Pool) reuse(folder string) *DB {
	for {
		select {
		case db := <-p.idle:
			if !db.expiry.Stop() {
				continue
			}
			if db.limits.Folder == folder {
				return db
			}
			db.Close()
		default:
			return nil
		}
	}
}

// Return gives a database back.
func (p *Pool) Return(db *DB) {
	if !db.closed() {
		db.expiry = time.AfterFunc(idleTimeout, db.Close)
		p.idle <- db
	}
	<-p.slots
}
