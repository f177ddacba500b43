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

// Take waits for a database, which the caller must return.
func (p *Pool) Take(ctx context.Context) (*DB, error) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, lakefmt.Errorf(lakefmt.ErrRetry, "the replica was busy with other SQL: send the request again (%w)", ctx.Err())
	}
	for {
		select {
		case db := <-p.idle:
			if db.expiry.Stop() {
				return db, nil
			}
		default:
			db, err := Open(p.limits)
			if err != nil {
				<-p.slots
			}
			return db, err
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
